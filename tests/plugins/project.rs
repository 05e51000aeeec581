//! Getters that a `cas.toml` names, which have the least rights until the user adds them.

use cas_testkit::{GitServer, basic_auth};

use super::*;

fn project(world: &World, name: &str, location: &str, wasm: &[u8], source: &str) {
    let getter = format!("{name} = {{ source = '{location}', digest = '{}' }}", digest(wasm));
    world.write("cas.toml", format!("[getters]\n{getter}\n[sources]\nout = '{source}'\n"));
}

fn sync(world: &World, source: &str) -> Outcome {
    project(world, "rogue", "./rogue.wasm", ROGUE, source);
    world.run(["sync", "--json"])
}

fn logins(server: &Server) -> Vec<String> {
    let requests = server.take_requests();
    assert!(!requests.is_empty());
    requests.iter().filter_map(|request| Some(request.header("authorization")?.into())).collect()
}

fn with_netrc() -> World {
    let world = world();
    world.write("home/.netrc", format!("machine 127.0.0.1 login me password {SECRET}"));
    world
}

#[test]
fn it_serves_its_project_alone() {
    let (world, source) = (world(), trick("behave", &[]));
    assert_eq!(sync(&world, &source).json()["getter"], "rogue");
    world.run(["status"]).success();
    world.get(&source, "elsewhere").failure(2);
}

#[test]
fn it_gets_credentials_only_once_it_is_added() {
    let (world, server) = (with_netrc(), Server::http(file));
    let source = |path| trick_at(&server, "get", &[("url", &server.url(path))]);
    sync(&world, &source("/1")).success();
    sync(&world, &source("/2").replace("://", &format!("://me:{SECRET}@"))).success();
    assert!(logins(&server).is_empty());

    add(&world, "rogue.wasm").success();
    sync(&world, &source("/3")).success();
    assert_eq!(logins(&server), [basic_auth("me", SECRET)]);
}

#[test]
fn it_gets_its_listed_origins_and_services_only_once_it_is_added() {
    let (world, own, other) = (world(), Server::http(file), Server::http(file));
    let local = format!("rogue::file://{}?service=read-file", world.write("pipe", "x").display());
    let sources = [trick_at(&own, "get", &[("url", &listed(&other, "/"))]), local];
    for source in &sources {
        sync(&world, source).failure(4).stderr_has("cas plugin add");
    }
    assert_eq!(other.connections(), 0);
    add(&world, "rogue.wasm").success();
    sources.iter().for_each(|source| _ = sync(&world, source).success());
}

#[test]
fn it_gets_no_credentials_by_delegating() {
    let (world, server) = (with_netrc(), GitServer::http());
    server.repo("r").write("file", "content").commit("first");
    for source in [
        trick_at(&server, "redirect", &[("to", &format!("git::{}", server.url("/r")))]),
        trick_at(&server, "nest", &[("getter", "git"), ("url", &server.url("/r"))]),
    ] {
        sync(&world, &source).success();
        assert!(logins(&server).is_empty());
    }
}

#[test]
fn it_gets_no_other_origin_by_delegating() {
    let (world, own, other) = (world(), Server::http(file), Server::http(file));
    let checksum = format!("{}?checksum=file:{}", own.url("/file"), other.url("/sums"));
    for source in [
        trick_at(&own, "redirect", &[("to", &other.url("/file"))]),
        trick_at(&own, "nest", &[("getter", "http"), ("url", &other.url("/file"))]),
        trick_at(&own, "redirect", &[("to", &checksum)]),
    ] {
        sync(&world, &source).failure(4).stderr_has("cas plugin add");
    }
    assert_eq!(other.connections(), 0);
}

#[test]
fn it_gets_no_local_files_by_delegating() {
    let world = world();
    let private = world.write("home/private/secret", SECRET).display().to_string();
    let local = |name: &str, arguments| {
        trick(name, arguments)
            .replace("rogue://", &format!("rogue::file://{}", world.root().display()))
    };
    let url = format!("file://{private}");
    for source in [
        local("redirect", &[("to", private.trim_end_matches("/secret"))]),
        local("nest", &[("getter", "file"), ("url", &url)]),
    ] {
        sync(&world, &source).failure(4).stderr_has("cas plugin add");
    }
    world.assert_not_stored(SECRET, &["home/private"]);
}

#[test]
fn it_takes_over_nothing() {
    let world = world();
    for (name, scheme) in [("git", "other"), ("other", "http")] {
        let wasm = disguised(name, scheme);
        world.write("other.wasm", &wasm);
        project(&world, name, "./other.wasm", &wasm, "./home");
        world.run(["sync"]).failure(4).stderr_has("cas plugin add --replace");
    }
}

#[test]
fn it_must_have_its_digest_and_its_name() {
    let (world, source) = (world(), trick("behave", &[]));
    project(&world, "rogue", "./rogue.wasm", b"another", &source);
    world.run(["sync"]).failure(5).stderr_has(&digest(ROGUE)).stderr_has(&digest(b"another"));
    project(&world, "other", "./rogue.wasm", ROGUE, &source);
    world.run(["sync"]).failure(2).stderr_has("it calls itself `rogue`");
    project(&world, "rogue", "./home", ROGUE, &source);
    world.run(["sync"]).failure(2).stderr_has("./home is not a single file");
    assert!(!world.path("out").exists());
}

#[test]
fn one_named_by_url_is_downloaded_once_and_then_works_offline() {
    let (world, server) = (world(), Server::http(|_| Reply::ok(ROGUE)));
    let url = server.url("/rogue.wasm");
    project(&world, "rogue", &url, b"another", &trick("behave", &[]));
    world.run(["sync", "--offline"]).failure(3);
    world.run(["sync"]).failure(5).stderr_has("is not the file that cas.toml pins");

    server.stop();
    project(&world, "rogue", &url, ROGUE, &trick("behave", &[]));
    world.run(["sync"]).success();
    std::fs::remove_dir_all(world.path("out")).unwrap();
    world.run(["sync", "--offline", "--locked"]).success();
    assert_eq!(world.snapshot("out").paths(), ["first"]);
}

#[test]
fn policy_judges_it_before_it_is_downloaded() {
    let (mut world, server) = (world(), Server::http(|_| Reply::ok(ROGUE)));
    project(&world, "rogue", &server.url("/rogue.wasm"), ROGUE, &trick("behave", &[]));
    for (rules, rule) in [
        ("getters.allow = ['http', 'rogue']", "`getters.allow`"),
        ("sources.allow = ['rogue:///*']", "`sources.allow`"),
    ] {
        set_policy(&mut world, rules);
        world.run(["sync"]).failure(4).stderr_has(rule);
    }
    assert_eq!(server.connections(), 0);
    set_policy(&mut world, &format!("getters.allow = ['http', '{}']", digest(ROGUE)));
    world.run(["sync"]).success();
}
