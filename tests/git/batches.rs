//! Many sources of one remote share a probe and a download.

use std::fs;

use cas_testkit::{GitServer, Reply, Repo, World, basic_auth};

use crate::transports::ssh_world;
use crate::{both_versions, change, fsck, wants_pack, world};

/// More than the default number of jobs.
const TAGS: usize = 12;

/// Tags `t0` and up, every second one annotated. Each has its own name in `file`.
fn tag(repo: &Repo) -> Vec<String> {
    let tag = |index| {
        let name = format!("t{index}");
        change(repo, &name);
        if index % 2 == 0 {
            repo.annotated_tag(&name, "HEAD")
        } else {
            repo.tag(&name)
        };
        name
    };
    (0..TAGS).map(tag).collect()
}

/// A project with a target in `out` for each ref.
pub fn project(world: &World, remote: &str, refs: &[String]) {
    let line = |name| format!("'out/{name}' = 'git::{remote}?ref={name}'\n");
    world.write("cas.toml", format!("[sources]\n{}", String::from_iter(refs.iter().map(line))));
}

#[track_caller]
fn assert_placed(world: &World, tags: &[String]) {
    tags.iter().for_each(|name| assert_eq!(world.read(format!("out/{name}/file")), *name));
}

/// Leaves `cas.toml` and `cas.lock`, as a fresh clone in CI has them.
pub fn wipe(world: &World) {
    for directory in ["store", "out", "home/.local"] {
        fs::remove_dir_all(world.path(directory)).unwrap();
    }
}

#[test]
fn many_tags_cost_the_requests_of_one() {
    for (server, listings) in both_versions().into_iter().zip([1, 0]) {
        let (world, tags) = (world(), tag(&server.repo("r")));
        project(&world, &server.url("/r"), &tags);
        let requests = |arguments: &[&str]| {
            world.run(arguments).success().never_says("warning");
            assert_placed(&world, &tags);
            server.take_requests().len()
        };
        assert_eq!(requests(&["sync"]), 2 + listings);
        fsck(&world);
        assert_eq!(requests(&["update"]), 1 + listings);
        assert_eq!(requests(&["outdated"]), 1 + listings);
        wipe(&world);
        assert_eq!(requests(&["sync", "--locked", "--jobs=1"]), 2);
    }
}

#[test]
fn many_tags_cost_the_logins_of_one() {
    for prelude in ["", "unset GIT_PROTOCOL"] {
        let world = ssh_world(&format!("echo >> logins; {prelude}"));
        let tags = tag(&Repo::init(world.path("r")));
        project(&world, &format!("ssh://git@127.0.0.1{}", world.path("r").display()), &tags);
        let logins = |arguments: &[&str]| {
            world.write("logins", "");
            world.run(arguments).success().never_says("warning");
            assert_placed(&world, &tags);
            world.read("logins").len()
        };
        assert_eq!([logins(&["sync"]), logins(&["update"])], [2, 1]);
        wipe(&world);
        assert_eq!(logins(&["sync", "--locked"]), 1);
    }
}

#[test]
fn names_ids_and_constraints_share_one_download() {
    let (world, server) = (world(), GitServer::http());
    let repo = server.repo("r");
    let id = change(&repo, "id");
    change(&repo, "version");
    repo.tag("v1.0.0");
    change(&repo, "branch");
    let queries = [("id", &*format!("ref={id}")), ("version", "version=~> 1.0"), ("branch", "")]
        .map(|(name, query)| format!("'out/{name}' = 'git::{}?{query}'\n", server.url("/r")));
    world.write("cas.toml", format!("[sources]\n{}", queries.concat()));
    world.run(["sync"]).success();
    assert_placed(&world, &["id", "version", "branch"].map(String::from));
    assert_eq!((server.probes(), server.fetches()), (1, 1));
}

#[test]
fn a_bad_ref_fails_alone() {
    for server in both_versions() {
        let (world, tags) = (world(), tag(&server.repo("r")));
        let bad = ["t1x".to_owned(), "1".repeat(40)];
        project(&world, &server.url("/r"), &[&tags[..], &bad].concat());
        let outcome = world.run(["sync"]);
        outcome.failure(1).stderr_has("no branch or tag `t1x`").stderr_has("has no commit 1111");
        assert_placed(&world, &tags);
        assert!(server.fetches() <= 2, "the tags, and the search for the id");
    }
}

#[test]
fn if_the_server_refuses_the_batch_each_source_goes_alone() {
    let server = GitServer::wrapped(None, |backend, request| {
        let body = String::from_utf8_lossy(&request.body);
        match body.matches("want ").count() > 1 || body.matches("refs/tags/t").count() > 1 {
            true => Reply::status(413),
            false => backend.handle(request),
        }
    });
    let (world, tags) = (world(), tag(&server.repo("r")));
    project(&world, &server.url("/r"), &tags);
    world.run(["sync"]).success().never_says("warning");
    assert_placed(&world, &tags);
    assert_eq!(server.fetches(), TAGS);
}

#[test]
fn sources_with_different_logins_share_no_request() {
    let server = GitServer::wrapped(None, |backend, request| {
        match request.header("authorization") == Some(&basic_auth("me", "right")) {
            true => backend.handle(request),
            false => Reply::status(401).header("www-authenticate", "Basic realm=\"git\""),
        }
    });
    let world = world();
    tag(&server.repo("r"));
    let line = |(index, password)| {
        let remote = format!("http://me:{password}@{}/r", server.authority());
        format!("'out/t{index}' = 'git::{remote}?ref=t{index}'\n")
    };
    let lines = ["right", "wrong", "right", "wrong"].into_iter().enumerate().map(line);
    world.write("cas.toml", format!("[sources]\n{}", String::from_iter(lines)));
    world.run(["sync"]).failure(1);
    assert_eq!(world.snapshot("out").paths(), ["t0/file", "t2/file"]);
    assert_eq!(server.requests().iter().filter(|request| wants_pack(request)).count(), 1);
}
