//! A getter that was compiled against `cas:getter@0.1.0`, as `cas plugin add` left it.
//! `fixtures/getter.rs` is its source.

use std::fs;

use cas_testkit::{Node, Reply, Server, World};
use ring::digest::{SHA256, digest};
use serde_json::json;

use crate::{copy, fixture, frozen_getter, world};

fn with_getter() -> World {
    let world = world();
    copy(&world, fixture("getters"), "home/.local/share/cas/getters");
    world
}

#[track_caller]
fn assert_holds(world: &World, dest: &str, body: &str) {
    let tree = world.snapshot(dest).0;
    for (path, node) in [
        ("body", Node::File(body.into())),
        ("sha256", Node::Executable(digest(&SHA256, body.as_bytes()).as_ref().into())),
        ("link", Node::Symlink("body".into())),
        ("empty", Node::EmptyDirectory),
    ] {
        assert_eq!(tree.get(std::path::Path::new(path)), Some(&node), "{path}");
    }
}

#[test]
fn its_record_is_listed_and_can_be_removed() {
    let world = with_getter();
    let listed = || {
        let getters = world.run(["plugin", "list", "--json"]).success().json_lines();
        getters.into_iter().find(|getter| getter["name"] == "frozen")
    };
    let getter = listed().unwrap();
    let hash = blake3::hash(&fs::read(frozen_getter()).unwrap());
    assert_eq!(getter["digest"], format!("blake3:{hash}"));
    assert_eq!(
        [&getter["schemes"], &getter["services"]],
        [&json!(["frozen"]), &json!(["read-file"])]
    );
    world.run(["plugin", "remove", "frozen"]).success();
    assert_eq!(listed(), None);
}

#[test]
fn it_can_use_all_that_the_host_offered() {
    let inner = Server::http(|_| Reply::ok("inner"));
    let inner_url = inner.url("/inner.txt");
    let server = Server::http(move |request| match request.path() {
        "/nesting" => Reply::ok("outer").header("x-nested", &inner_url),
        "/moved" => Reply::ok("").header("x-redirect", &inner_url),
        "/tagged" => Reply::ok("tagged").header("etag", "\"7\""),
        _ => Reply::not_found(),
    });
    let world = with_getter();
    let get = |path: &str| world.get(&format!("frozen::{}", server.url(path)), &path[1..]);

    let first = get("/tagged").json();
    assert_eq!(
        [&first["getter"], &first["revision"], &first["cache"]],
        ["frozen", "\"7\"", "miss"]
    );
    assert_holds(&world, "tagged", "tagged");
    assert_eq!(get("/tagged").json()["cache"], "hit");

    // With no revision it is fetched each time, and the second fetch finds the first one's state.
    get("/nesting").success().never_says("still stored");
    get("/nesting").success().stderr_has("the earlier body is still stored");
    assert_eq!(world.read("nesting/nested/inner.txt"), "inner");

    get("/moved").success();
    assert_eq!(world.read("moved/inner.txt"), "inner");
    get("/absent").failure(1).stderr_has("404");

    world.write("local.txt", "piped");
    world.get("frozen::./local.txt", "local").success();
    assert_holds(&world, "local", "piped");
}
