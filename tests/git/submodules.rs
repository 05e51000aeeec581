//! Submodules.

use cas_testkit::{Gate, GitServer, Node, Outcome, Reply, basic_auth};

use crate::{assert_gets, change, sample, source, wants_pack, world};

#[test]
fn nested_submodules_are_fetched_once_each() {
    let (world, server, other) = (world(), GitServer::http(), GitServer::v0());
    let (leaf, middle, repo) = (other.repo("leaf"), server.repo("libs/middle"), server.repo("r"));
    let old_leaf = sample(&leaf);
    change(&leaf, "newer than the pin");
    let pinned = middle.submodule("in/leaf", &other.url("/leaf"), &old_leaf).commit("middle");
    repo.submodule("vendor/a b", "../libs/middle", &pinned).submodule(
        "again",
        "./../libs/middle/",
        &pinned,
    );
    let commit = change(&repo, "one");
    world.get(&source(&server, "main"), "out").success();
    assert_eq!((server.fetches(), other.fetches()), (2, 1));

    other.take_requests();
    change(&repo, "two");
    world.get(&source(&server, "main"), "next").success();
    assert_eq!((server.fetches(), other.take_lines().len()), (3, 0));
    assert_eq!(
        world.get(&format!("git::{}?ref={old_leaf}", other.url("/leaf")), "leaf").json()["cache"],
        "hit"
    );
    world.snapshot("out").assert_eq(&crate::cloned(&repo, &commit));
}

#[test]
fn submodules_are_fetched_side_by_side() {
    let gate = Gate::new();
    let held = gate.clone();
    let server = GitServer::wrapped(None, move |backend, request| {
        let reply = backend.handle(request);
        if wants_pack(request) && request.path().starts_with("/sub") {
            reply.held(&held)
        } else {
            reply
        }
    });
    let (world, repo) = (world(), server.repo("r"));
    for name in ["sub1", "sub2"] {
        repo.submodule(name, &format!("../{name}"), &change(&server.repo(name), name));
    }
    repo.commit("parent");
    let child = Outcome::spawn(&mut world.cas(["get", &source(&server, "main"), "out"]));
    gate.wait_for(2);
    gate.open();
    Outcome::wait(child).success();
    assert_eq!(world.read("out/sub2/file"), "sub2");
}

#[test]
fn a_skipped_or_unlisted_submodule_is_an_empty_directory() {
    let (world, server) = (world(), GitServer::http());
    let (repo, pinned) = (server.repo("r"), change(&server.repo("sub"), "sub"));
    repo.submodule("skipped", "../absent", &"1".repeat(40)).gitlink("stray", &"2".repeat(40));
    repo.git(&["config", "--file=.gitmodules", "submodule.skipped.update", "none"]);
    repo.submodule("sub", "../sub", &pinned).commit("parent");
    let empty = |target: &str| {
        let nodes =
            world.snapshot(target).0.into_iter().filter(|(_, node)| *node == Node::EmptyDirectory);
        nodes.map(|(path, _)| path.display().to_string()).collect::<Vec<_>>()
    };

    world.get(&source(&server, "main&submodules=false"), "without").success();
    assert_eq!(empty("without"), ["skipped", "stray", "sub"]);
    assert!(server.take_lines().iter().all(|line| line.contains(" /r/")));
    world.get(&source(&server, "main"), "with").success();
    assert_eq!(empty("with"), ["skipped", "stray"]);
    assert!(server.take_lines().iter().all(|line| !line.contains("absent")));
}

#[test]
fn a_submodule_may_be_an_older_commit_of_its_parent() {
    let (world, server) = (world(), GitServer::http());
    let repo = server.repo("r");
    let old = change(&repo, "old");
    let commit = change(repo.submodule("previous", "./", &old), "new");
    assert_gets(&world, &source(&server, "main"), &repo, &commit);
}

#[test]
fn nesting_is_bounded() {
    let (world, server) = (world(), GitServer::http());
    let repo = server.repo("r");
    (0..40).fold(change(&repo, "innermost"), |inner, _| {
        repo.gitlink("s", &inner)
            .write(".gitmodules", "[submodule \"s\"]\npath = s\nurl = ./\n")
            .commit("outer")
    });
    world.get(&source(&server, "main"), "out").failure(4);
}

#[test]
fn a_login_goes_only_to_submodules_on_its_origin() {
    let server =
        GitServer::wrapped(None, |backend, request| match request.header("authorization") {
            Some(login) if login == basic_auth("me", "s3cr3t") => backend.handle(request),
            _ => Reply::status(401).header("www-authenticate", "Basic realm=\"git\""),
        });
    let (world, other, repo) = (world(), GitServer::http(), server.repo("r"));
    repo.submodule("near", "../near", &change(&server.repo("near"), "near"));
    repo.submodule("far", &other.url("/far"), &change(&other.repo("far"), "far")).commit("parent");

    world.get(&source(&server, "main").replace("://", "://me:s3cr3t@"), "out").success();
    assert_eq!([world.read("out/near/file"), world.read("out/far/file")], ["near", "far"]);
    assert!(
        other.requests().iter().all(|exchange| exchange.request.header("authorization").is_none())
    );
    world.assert_not_stored("s3cr3t", &[]);
}

#[test]
fn instead_of_applies_to_submodules() {
    let (world, server, old) = (world(), GitServer::http(), GitServer::http());
    let repo = server.repo("r");
    repo.submodule("sub", &old.url("/team/sub"), &change(&server.repo("sub"), "sub"))
        .commit("parent");
    world.write(
        "home/.gitconfig",
        format!("[url \"{}\"]\ninsteadOf = {}\n", server.url("/"), old.url("/team/")),
    );
    world.get(&source(&server, "main"), "out").success();
    assert_eq!((&*world.read("out/sub/file"), old.connections()), ("sub", 0));
}

#[test]
fn a_bad_submodule_fails_the_whole_source() {
    let (world, server) = (world(), GitServer::http());
    let (repo, sub) = (server.repo("r"), server.repo("sub"));
    let pinned = change(&sub, "sub");
    let local = sub.path().to_str().unwrap();
    for (url, commit, code) in [
        (local, &*pinned, 4),
        (&format!("file://{local}"), &pinned, 4),
        ("../absent", &pinned, 1),
        ("../sub", &"1".repeat(40), 1),
    ] {
        repo.submodule("vendor/lib", url, commit).commit("parent");
        world.get(&source(&server, "main"), "out").failure(code).stderr_has("help: ");
        assert!(!world.path("out").exists());
    }
    repo.write(".gitmodules", "[submodule \"open").git(&["update-index", ".gitmodules"]);
    repo.git(&[
        "update-ref",
        "HEAD",
        &repo.git(&["commit-tree", "-m", "broken", &repo.git(&["write-tree"])]),
    ]);
    world.get(&source(&server, "main"), "out").failure(1).stderr_has("`.gitmodules`");
    world.get(&source(&server, "main&submodules=false"), "out").success();
}
