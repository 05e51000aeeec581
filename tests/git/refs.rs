//! Names, and what they resolve to.

use cas_testkit::{Gate, GitServer, Outcome, Snapshot};

use crate::{
    assert_gets, both_versions, change, checked_get, cloned, sample, source, wants_pack, world,
};

#[test]
fn each_kind_of_name_gives_its_commit() {
    for server in both_versions() {
        let (world, repo) = (world(), server.repo("r"));
        let main = change(&repo, "main");
        let slashed = change(repo.branch("a/main"), "a/main");
        let feature = change(repo.branch("feat/x+y"), "feature");
        let pull = change(repo.branch("gone"), "pull");
        repo.git(&["update-ref", "refs/pull/1/head", &pull]);
        let trunk = change(repo.switch("main").branch("trunk"), "trunk");
        repo.git(&["branch", "-D", "gone"]);
        repo.annotated_tag("inner", &slashed).annotated_tag("outer", "inner");
        // A tag that reads as the short id of another commit.
        repo.git(&["tag", &feature[..8], &main]);

        for (name, commit) in [
            ("", &trunk),
            ("HEAD", &trunk),
            ("main", &main),
            ("refs/heads/main", &main),
            ("heads/main", &main),
            ("outer", &slashed),
            ("a/main", &slashed),
            ("feat/x+y", &feature),
            ("feat%2Fx%2By", &feature),
            ("refs/pull/1/head", &pull),
            ("pull/1/head", &pull),
            (&feature[..8], &main),
        ] {
            assert_gets(&world, &source(&server, name), &repo, commit);
        }
        assert_eq!(server.fetches(), 5, "one for each commit");
        world.get(&source(&server, "x+y"), "none").failure(1).stderr_has("no branch or tag `x+y`");
    }
}

#[test]
fn a_remote_tracking_name_gives_what_it_would_in_a_clone() {
    for server in both_versions() {
        let (world, repo) = (world(), server.repo("r"));
        change(&repo, "main");
        change(repo.branch("feat/x"), "feature");
        repo.switch("main").git(&["clone", ".", "../clone"]);
        for name in [
            "origin/main",
            "origin/feat/x",
            "remotes/origin/feat/x",
            "refs/remotes/origin/feat/x",
            "origin/HEAD",
            "origin",
        ] {
            let commit = repo.git(&["-C", "../clone", "rev-parse", name]);
            assert_gets(&world, &source(&server, name), &repo, &commit);
        }
        let namesake = change(repo.branch("origin/main"), "a branch of that very name");
        assert_gets(&world, &source(&server, "origin/main"), &repo, &namesake);
    }
}

#[test]
fn the_same_commit_is_a_hit_by_any_name_or_remote() {
    let (world, server, mirror) = (world(), GitServer::http(), GitServer::v0());
    let repo = server.repo("r");
    let commit = sample(&repo);
    repo.annotated_tag("v1", "HEAD");
    repo.git(&["clone", "--mirror", ".", mirror.root().join("r").to_str().unwrap()]);

    let first = world.get(&source(&server, "v1"), "first").json();
    for (n, source) in [source(&server, &commit), source(&server, "main"), source(&mirror, "v1")]
        .iter()
        .enumerate()
    {
        let again = world.get(source, &n.to_string()).json();
        assert_eq!((&again["cache"], &again["tree"]), (&"hit".into(), &first["tree"]));
    }
    assert_eq!((server.fetches(), mirror.fetches()), (1, 0));
}

#[test]
fn a_branch_comes_before_a_tag_of_its_name() {
    for server in both_versions() {
        let (world, repo) = (world(), server.repo("r"));
        let tagged = change(&repo, "tag");
        let branch = change(repo.tag("v1.2.3").branch("v1.2.3"), "branch");
        checked_get(&world, &source(&server, "v1.2.3"), &repo, &branch)
            .stderr_has("both a branch and a tag");
        let moved = change(&repo, "moved");
        checked_get(&world, &source(&server, "v1.2.3"), &repo, &moved).stderr_has("warning: ");

        repo.git(&["branch", "tags/v1.2.3", &moved]);
        for name in ["refs/tags/v1.2.3", "tags/v1.2.3"] {
            assert_gets(&world, &source(&server, name), &repo, &tagged);
        }
    }
}

#[test]
fn only_a_version_tag_is_trusted_without_a_probe() {
    let (world, server) = (world(), GitServer::http());
    let repo = server.repo("r");
    change(&repo, "one");
    let trusted = ["v1.2.3", "1.2.3", "v1.2.3-rc.1", "v1.2.3+build.5", "refs/tags/v1.2.3"];
    let probed = ["v1.2", "v1", "latest", "v1.2.3.4", "release/v1.2.3", "v9.9.9", "main"];
    for name in trusted[..4].iter().chain(&probed[..5]) {
        repo.tag(name);
    }
    repo.branch("v9.9.9");

    for (names, probes) in [(&trusted[..], 0), (&probed[..], 1)] {
        for name in names {
            world.get(&source(&server, name), "out").success();
            let before = server.probes();
            world.get(&source(&server, name), "out").success();
            assert_eq!(server.probes() - before, probes, "{name}");
        }
    }
    let moved = change(&repo, "two");
    repo.tag("v1.2.3");
    assert_eq!(
        world.get_with(&source(&server, "v1.2.3"), "out", &["--refresh"]).json()["revision"],
        *moved
    );
}

#[test]
fn parameters_never_reach_the_server_and_depth_is_not_applied() {
    let (world, server) = (world(), GitServer::http());
    let repo = server.repo("r.git");
    change(&repo, "one");
    repo.write("m/main.tf", "m").commit("two");
    repo.tag("v5");
    for (query, cache) in [("depth=9&ref=v5", "miss"), ("ref=v5&depth=1", "hit")] {
        assert_eq!(
            world.get(&format!("{}//m?{query}", server.url("/r.git")), "out").json()["cache"],
            cache
        );
    }
    world.snapshot("out").assert_eq(&Snapshot::from_files(&[("main.tf", "m")]));
    for line in server.take_lines() {
        let expected =
            ["GET /r.git/info/refs?service=git-upload-pack", "POST /r.git/git-upload-pack"];
        assert!(expected.contains(&&*line), "{line}");
    }
    assert_eq!(crate::in_bare(&world, &["rev-list", "--all", "--count"]), "1");
}

#[test]
fn a_wrong_parameter_is_refused_before_any_request() {
    let (world, server) = (world(), GitServer::http());
    for (query, message) in [
        ("rev=v1", "no parameter `rev`"),
        ("v1", "a parameter with no value"),
        ("lfs=no", "neither true nor false"),
        ("ref=", "`ref=` is empty"),
        ("ref=a..b", "not a valid git ref"),
        ("ref=a%0Awant", "not a valid git ref"),
    ] {
        world
            .get(&format!("git::{}?{query}", server.url("/r")), "out")
            .failure(2)
            .stderr_has(message);
    }
    assert_eq!(server.connections(), 0);
}

#[test]
fn a_name_that_leads_nowhere_is_explained() {
    for server in both_versions() {
        let (world, repo) = (world(), server.repo("r"));
        let fails = |name: &str, message: &str| {
            world.get(&source(&server, name), "out").failure(1).stderr_has(message);
            assert!(!world.path("out").exists());
        };
        fails("", "the repository is empty");
        fails("main", "the repository is empty");

        change(&repo, "one");
        repo.tag("v5.21.0").annotated_tag("key", "HEAD:file");
        fails("v5.12.0", "did you mean `v5.21.0`?");
        fails("zzz", "set `?ref=` to one that it has");
        fails("key", "not a commit");
        repo.git(&["symbolic-ref", "HEAD", "refs/heads/unborn"]);
        fails("", "no default branch");
    }
}

#[test]
fn rewritten_history_gives_the_new_content() {
    for server in both_versions() {
        let (world, repo) = (world(), server.repo("r"));
        let base = change(&repo, "base");
        let first = repo.branch("a").write("dropped", "x").commit("first");
        assert_gets(&world, &source(&server, "a"), &repo, &first);

        repo.git(&["reset", "--hard", &base]);
        let forced = change(&repo, "forced");
        repo.git(&["reflog", "expire", "--expire=now", "--all"]);
        repo.git(&["gc", "--prune=now"]);
        assert_gets(&world, &source(&server, "a"), &repo, &forced);

        repo.git(&["branch", "--move", "a", "a/b"]);
        let nested = change(&repo, "nested");
        assert_gets(&world, &source(&server, "a/b"), &repo, &nested);
        world.get(&source(&server, "a"), "out").failure(1).stderr_has("no branch or tag `a`");
        crate::fsck(&world);
    }
}

#[test]
fn a_push_between_probe_and_fetch_never_mixes_commits() {
    for (v0, erases) in [(false, false), (false, true), (true, false), (true, true)] {
        let gate = Gate::new();
        let held = gate.clone();
        let server = GitServer::wrapped(None, move |backend, request| {
            if wants_pack(request) {
                held.pass();
            }
            if v0 { backend.v0().handle(request) } else { backend.handle(request) }
        });
        let (world, repo) = (world(), server.repo("r"));
        let old = change(&repo, "old");
        let old_tree = cloned(&repo, &old);

        let child =
            Outcome::spawn(&mut world.cas(["get", "--json", &source(&server, "main"), "out"]));
        gate.wait_for(1);
        repo.write("file", "new").git(&["commit", "--all", "--amend", "--message=new"]);
        if erases {
            repo.git(&["reflog", "expire", "--expire=now", "--all"]);
            repo.git(&["gc", "--prune=now"]);
        }
        gate.open();

        let got = Outcome::wait(child).json()["revision"].clone();
        let new = repo.rev_parse("main");
        let (commit, tree) =
            if v0 || erases { (&new, cloned(&repo, &new)) } else { (&old, old_tree) };
        assert_eq!(got, **commit);
        world.snapshot("out").assert_eq(&tree);
        assert_gets(&world, &source(&server, "main"), &repo, &new);
    }
}
