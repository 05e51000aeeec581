//! Addresses whose file is somewhere else.

use cas_testkit::tar::tarball;
use cas_testkit::{Reply, Server};

use crate::site::Site;
use crate::{assert_files, world};

#[test]
fn a_head_that_is_sent_to_a_refused_place_costs_only_the_key() {
    let forbidden = Server::http(|_| Reply::ok("elsewhere"));
    for place in [forbidden.url("/a.txt"), "ftp://127.0.0.1/a.txt".into()] {
        let site = Site::wrapped(move |request, reply| match (&*request.method, request.path()) {
            ("HEAD", _) | (_, "/moved.txt") => Reply::redirect(302, &place),
            _ => reply,
        });
        let world = world().with_env("CAS_POLICY", "policy.toml");
        world.write("policy.toml", format!("network.allow = ['{}']", site.url("")));
        world.get_with(&site.put("/a.txt", "text"), "out", &["--audit-log", "log"]).success();
        assert_files(&world, "out", &[("a.txt", "text")]);
        assert_eq!(world.read("log").matches(r#""decision":"denied""#).count(), 1);
        world.get(&site.url("/moved.txt"), "bad").failure(4);
    }
    assert_eq!(forbidden.connections(), 0);
}

#[test]
fn a_page_on_github_is_its_file_when_that_is_asked_for() {
    let site = Site::wrapped(|request, reply| match &*request.target {
        "/o/r/blob/main/m.tgz?raw=true" => Reply::redirect(302, "/raw"),
        _ => reply,
    });
    site.put("/raw", tarball(&[("a", "1")]));
    let world = world().with_env("CAS_CONFIG", "config.toml");
    world.write("config.toml", format!("mirrors.'https://github.com/' = '{}'", site.url("/")));
    let page = "https://github.com/o/r/blob/main/m.tgz";
    world.get(&format!("{page}?raw=true"), "out").success();
    assert_files(&world, "out", &[("a", "1")]);
    world.get(page, "bad").failure(2).stderr_has("is a web page");
}
