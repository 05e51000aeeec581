//! Commits asked for by id, in full and in short.

use std::collections::HashMap;
use std::fs;

use cas_testkit::{GitServer, Reply, Repo};

use crate::transports::ssh_world;
use crate::{
    assert_gets, both_versions, change, checked_get, fsck, in_bare, pkt_line, source, wants_pack,
    world,
};

/// Makes five commits, and returns one that is behind the tip of a side branch.
fn side_commit(repo: &Repo) -> String {
    change(repo, "root");
    change(repo.branch("side"), "side 1");
    let wanted = change(repo, "side 2");
    change(repo, "side 3");
    change(repo.switch("main"), "main");
    wanted
}

fn commits_kept(world: &cas_testkit::World) -> String {
    fsck(world);
    in_bare(world, &["rev-list", "--all", "--count"])
}

#[test]
fn a_full_id_comes_alone_if_the_server_allows() {
    for (server, allows, kept) in [
        (GitServer::http(), "false", "1"),
        (GitServer::v0(), "true", "1"),
        (GitServer::v0(), "false", "5"),
    ] {
        let (world, repo) = (world(), server.repo("r"));
        let wanted = side_commit(repo.config("uploadpack.allowReachableSHA1InWant", allows));
        assert_gets(&world, &source(&server, &wanted.to_uppercase()), &repo, &wanted);
        assert_eq!((&*commits_kept(&world), server.fetches()), (kept, 1));
    }
}

#[test]
fn a_refusal_leads_to_the_full_history() {
    for refusal in [
        || Reply::ok(pkt_line("ERR want not valid")),
        || Reply::ok(["packfile\n", "\x02counting", "\x01", "\x03no"].map(pkt_line).concat()),
        || Reply::ok(""),
        || Reply::status(400),
        || Reply::status(403),
        || Reply::status(500),
        Reply::hang_up,
    ] {
        let server = GitServer::wrapped(None, move |backend, request| {
            let is_shallow = String::from_utf8_lossy(&request.body).contains("deepen 1\n");
            if wants_pack(request) && is_shallow { refusal() } else { backend.handle(request) }
        });
        let (world, repo) = (world(), server.repo("r"));
        let wanted = side_commit(&repo);
        assert_gets(&world, &source(&server, &wanted), &repo, &wanted);
        assert_eq!(commits_kept(&world), "5");
    }
}

#[test]
fn a_hang_up_over_ssh_leads_to_the_full_history() {
    // The first connection ends with the advertisement.
    let world = ssh_world(
        r#"[ -e seen ] || { touch seen; git upload-pack --advertise-refs r; head -c 4 >/dev/null; exit 1; }"#,
    );
    let repo = Repo::init(world.path("r"));
    let wanted = side_commit(&repo);
    assert_gets(&world, &format!("git@alias:r?ref={wanted}"), &repo, &wanted);
    assert_eq!(commits_kept(&world), "5");
}

#[test]
fn history_stores_only_the_files_of_the_wanted_commit() {
    let (world, server) = (world(), GitServer::v0());
    let repo = server.repo("r");
    change(&repo, "before");
    let wanted = change(&repo, "wanted");
    change(&repo, "after");
    assert_gets(&world, &source(&server, &wanted), &repo, &wanted);
    let holding = |text| cas_testkit::files_containing(world.store().join("blobs"), text).len();
    assert_eq!((holding("wanted"), holding("before"), holding("after")), (1, 0, 0));
}

#[test]
fn a_tag_objects_id_gives_its_commit() {
    for server in both_versions() {
        let (world, repo) = (world(), server.repo("r"));
        let commit = change(&repo, "one");
        let tag = repo.annotated_tag("v1", "HEAD").rev_parse("v1");
        world.get(&source(&server, &tag), "out").success();
        world.snapshot("out").assert_eq(&crate::cloned(&repo, &commit));
        assert_gets(&world, &source(&server, &tag[..10]), &repo, &commit);
    }
}

#[test]
fn a_short_id_is_fetched_once() {
    for server in both_versions() {
        let (world, repo) = (world(), server.repo("r"));
        let wanted = side_commit(&repo);
        assert_gets(&world, &source(&server, "main"), &repo, &repo.rev_parse("main"));
        for cache in ["miss", "hit"] {
            assert_eq!(
                checked_get(&world, &source(&server, &wanted[..7]), &repo, &wanted).json()["cache"],
                cache
            );
        }
        assert_eq!((&*commits_kept(&world), server.fetches()), ("5", 2));
    }
}

#[test]
fn an_ambiguous_or_absent_id_is_an_error() {
    for server in both_versions() {
        let (world, repo) = (world(), server.repo("r"));
        // Enough commits for two to share four digits.
        let commit = "commit refs/heads/main\ncommitter T <t@example.com> 0 +0000\ndata 0\n";
        repo.git_with_input(&["fast-import"], commit.repeat(1500).as_bytes());
        let commits = repo.git(&["rev-list", "main"]);
        let mut seen = HashMap::new();
        let twin =
            commits.lines().find(|id| seen.insert(&id[..4], id.to_owned()).is_some()).unwrap();

        world.get(&source(&server, &twin[..4]), "out").failure(1).stderr_has("is ambiguous");
        world
            .get(&source(&server, "0123456789"), "out")
            .failure(1)
            .stderr_has("no branch, tag or commit");
        world
            .get(&source(&server, &"1".repeat(40)), "out")
            .failure(1)
            .stderr_has("has no commit 1111");
        world
            .get(&source(&server, &"1".repeat(64)), "out")
            .failure(1)
            .stderr_has("ids have 40 digits");
        assert_eq!(world.get(&source(&server, &twin[..12]), "out").json()["revision"], twin);
    }
}

#[test]
fn a_pinned_commit_needs_no_server_once_the_repository_has_it() {
    let (world, server) = (world(), GitServer::http());
    let repo = server.repo("r");
    let commits = ["one", "two", "three", "four"].map(|text| change(&repo, text));
    world.get_with(&source(&server, "main"), "tip", &["--clone-depth=3"]).success();
    assert_eq!(commits_kept(&world), "3");
    let connections = server.connections();

    assert_gets(&world, &source(&server, &commits[3]), &repo, &commits[3]);
    assert_gets(&world, &source(&server, &commits[2]), &repo, &commits[2]);
    for (name, text) in [(&*commits[1], "two"), ("main", "four")] {
        world.get_with(&source(&server, name), "out", &["--offline"]).success();
        assert_eq!(world.read("out/file"), text);
    }
    world.get_with(&source(&server, &commits[0]), "out", &["--offline"]).failure(3);
    assert_eq!(server.connections(), connections);
}

#[test]
fn a_locked_commit_is_fetched_after_its_branch_has_moved() {
    for server in both_versions() {
        let (world, repo) = (world(), server.repo("r"));
        change(&repo, "locked");
        world.write("cas.toml", format!("[sources]\nout = \"{}\"\n", source(&server, "main")));
        world.run(["sync"]).success();
        change(&repo, "moved");
        for directory in ["store", "out"] {
            fs::remove_dir_all(world.path(directory)).unwrap();
        }
        world.run(["sync", "--locked"]).success();
        assert_eq!(world.read("out/file"), "locked");
    }
}
