//! The probe, and what a tree is filed under.

use std::os::unix::fs::MetadataExt;
use std::sync::{Arc, Mutex};

use cas_testkit::tar::tarball;
use cas_testkit::{Reply, Server};

use crate::site::Site;
use crate::{assert_absent, assert_files, world};

const MONDAY: &str = "Mon, 01 Jan 2024 00:00:00 GMT";
const TUESDAY: &str = "Tue, 02 Jan 2024 00:00:00 GMT";

fn refusing_head(refusal: fn() -> Reply) -> Site {
    Site::wrapped(move |request, reply| if request.method == "HEAD" { refusal() } else { reply })
}

#[test]
fn an_unchanged_file_costs_one_head() {
    let (world, site) = (world(), Site::new());
    for (header, old, new) in [("ETag", "\"1\"", "\"2\""), ("Last-Modified", MONDAY, TUESDAY)] {
        let path = format!("/{header}/a.txt");
        let url = site.put_with(&path, "old", &[(header, old)]);
        let cold = world.get(&url, header).json();
        assert_eq!((&cold["cache"], &cold["getter"]), (&"miss".into(), &"http".into()));
        assert_eq!(cold["revision"], format!("{}:{old}", header.to_lowercase()));
        assert_eq!(site.traffic(), ["HEAD 200 0", "GET 200 3"]);

        assert_eq!(world.get(&url, header).json()["cache"], "hit");
        assert_eq!(site.traffic(), ["HEAD 200 0"]);

        site.put_with(&path, "newer", &[(header, new)]);
        assert_eq!(world.get(&url, header).json()["cache"], "miss");
        assert_eq!(site.traffic(), ["HEAD 200 0", "GET 200 5"]);
        assert_files(&world, header, &[("a.txt", "newer")]);
    }
}

#[test]
fn an_etag_comes_before_a_date_in_any_spelling() {
    let (world, site) = (world(), Site::new());
    let url = site.put_with("/a.txt", "a", &[("ETag", "W/\"x\""), ("Last-Modified", MONDAY)]);
    let first = world.get(&url, "out").json();
    for tag in ["\"x\"", "x"] {
        site.put_with("/a.txt", "a", &[("ETag", tag), ("Last-Modified", TUESDAY)]);
        let again = world.get(&url, "out").json();
        assert_eq!((&again["cache"], &again["revision"]), (&"hit".into(), &first["revision"]));
    }
}

#[test]
fn an_etag_that_says_nothing_is_passed_over() {
    let (world, site) = (world(), Site::new());
    for tag in ["\"\"", &"x".repeat(2000)] {
        let url = site.put_with("/a.txt", "a", &[("ETag", tag), ("Last-Modified", MONDAY)]);
        assert_eq!(world.get(&url, "out").json()["revision"], format!("last-modified:{MONDAY}"));
    }
}

#[test]
fn a_validator_is_scoped_to_its_url_and_files_are_not() {
    let (world, site) = (world(), Site::new());
    for name in ["one", "two"] {
        let files = [("own", name), ("shared", "same")];
        let url = site.put_with(&format!("/{name}.tgz"), tarball(&files), &[("ETag", "\"1\"")]);
        world.get(&url, name).success();
        assert_files(&world, name, &files);
    }
    let inode = |path| world.path(path).metadata().unwrap().ino();
    assert_eq!(inode("one/shared"), inode("two/shared"));
}

#[test]
fn a_server_that_refuses_head_is_asked_conditionally() {
    let refusals: [fn() -> Reply; 5] = [
        || Reply::status(403),
        || Reply::status(405),
        || Reply::status(503),
        || Reply::status(200),
        Reply::hang_up,
    ];
    let world = world();
    let validators = [("ETag", "W/\"1\"", "W/\"2\""), ("Last-Modified", MONDAY, TUESDAY)];
    for (refusal, (header, old, new)) in refusals.into_iter().zip(validators.into_iter().cycle()) {
        let site = refusing_head(refusal);
        let url = site.put_with("/a.txt", "old", &[(header, old)]);
        world.get(&url, "out").success();
        assert_eq!(site.traffic()[1..], ["GET 200 3"]);

        assert_eq!(world.get(&url, "out").json()["cache"], "hit");
        assert_eq!(site.traffic()[1..], ["GET 304 0"]);

        site.put_with("/a.txt", "newer", &[(header, new)]);
        world.get(&url, "out").success();
        assert_files(&world, "out", &[("a.txt", "newer")]);
    }
}

#[test]
fn a_head_that_is_never_answered_is_given_up() {
    let (world, site) = (world(), refusing_head(Reply::stall));
    world.get(&site.put("/a.txt", "a"), "out").success();
    assert_eq!(site.traffic(), ["HEAD 0 0", "GET 200 1"]);
}

#[test]
fn a_file_rolled_back_to_an_older_date_is_noticed() {
    let site = Site::wrapped(|request, reply| match request.header("if-modified-since") {
        _ if request.method == "HEAD" => Reply::status(405),
        Some(_) => Reply::status(304).header("Last-Modified", MONDAY),
        None => reply,
    });
    let world = world();
    world.get(&site.put_with("/a.txt", "new", &[("Last-Modified", TUESDAY)]), "out").success();
    world.get(&site.put_with("/a.txt", "old", &[("Last-Modified", MONDAY)]), "out").success();
    assert_files(&world, "out", &[("a.txt", "old")]);
}

#[test]
fn an_older_date_from_the_probe_is_not_answered_with_the_kept_body() {
    let site = Site::wrapped(|request, reply| match request.header("if-modified-since") {
        Some(_) => Reply::status(304),
        None => reply,
    });
    let world = world();
    world.get(&site.put_with("/a.txt", "new", &[("Last-Modified", TUESDAY)]), "out").success();
    world.get(&site.put_with("/a.txt", "old", &[("Last-Modified", MONDAY)]), "out").success();
    assert_files(&world, "out", &[("a.txt", "old")]);
}

#[test]
fn a_redirect_that_moves_is_noticed_though_the_validators_are_equal() {
    let (world, files, latest) = (world(), Site::new(), Arc::new(Mutex::new(String::new())));
    let location = Arc::clone(&latest);
    let front = Server::http(move |_| Reply::redirect(302, location.lock().unwrap()));
    for (version, signature, cache) in [("1", "a", "miss"), ("1", "b", "hit"), ("2", "c", "miss")] {
        let file = files.put_with(&format!("/{version}"), version, &[("Last-Modified", MONDAY)]);
        *latest.lock().unwrap() = format!("{file}?signature={signature}");
        assert_eq!(world.get(&front.url("/latest.txt"), "out").json()["cache"], cache);
        assert_files(&world, "out", &[("latest.txt", version)]);
    }
}

#[test]
fn a_change_after_the_probe_is_filed_under_the_download() {
    let site = refusing_head(|| Reply::status(200).header("ETag", "\"1\""));
    let world = world();
    let url = site.put_with("/a.txt", "second", &[("ETag", "\"2\"")]);
    assert_eq!(world.get(&url, "out").json()["revision"], "etag:\"2\"");

    site.put_with("/a.txt", "first", &[("ETag", "\"1\"")]);
    assert_eq!(world.get(&url, "out").json()["cache"], "miss");
    assert_files(&world, "out", &[("a.txt", "first")]);
}

#[test]
fn a_file_with_no_validator_is_downloaded_each_time() {
    let (world, site) = (world(), Site::new());
    for text in ["one", "two", "two"] {
        let result = world.get(&site.put_with("/a.txt", text, &[]), "out").json();
        assert!(result["revision"].is_null());
        assert_eq!(site.traffic(), ["HEAD 200 0", "GET 200 3"]);
        assert_files(&world, "out", &[("a.txt", text)]);
    }
    world.get_with(&site.url("/a.txt"), "offline", &["--offline"]).success();
    assert_files(&world, "offline", &[("a.txt", "two")]);
}

#[test]
fn probe_moves_no_body() {
    let (world, site) = (world(), Site::new());
    let url = site.put_with("/a.txt", "a", &[("ETag", "\"v1\"")]);
    world.run(["probe", &url]).success().stdout_has("etag:\"v1\"");
    assert_eq!(site.traffic(), ["HEAD 200 0"]);
}

#[test]
fn a_reply_that_is_not_the_file_is_an_error() {
    let world = world();
    for (status, message) in [(404, "not found"), (403, "403"), (206, "a part"), (304, "304")] {
        let site = Site::wrapped(move |_, _| Reply::status(status).body("other"));
        world.get(&site.url("/a.txt"), "out").failure(1).stderr_has(message).stderr_has("help:");
        assert_absent(&world, "out");
    }
}
