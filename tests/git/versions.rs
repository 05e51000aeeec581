//! `version=`: the highest tag that fits.

use cas_testkit::{GitServer, Repo, World};

use crate::{both_versions, change, cloned, source, world};

fn versioned(server: &GitServer, query: &str) -> String {
    format!("git::{}?{query}", server.url("/r"))
}

/// Gives each tag a commit of its own. Every second tag is annotated.
fn release(repo: &Repo, tags: &str) {
    for (index, tag) in tags.split(' ').enumerate() {
        change(repo, tag);
        if index % 2 == 0 {
            repo.annotated_tag(tag, "HEAD")
        } else {
            repo.tag(tag)
        };
    }
}

fn revision(repo: &Repo, tag: &str) -> String {
    format!("{tag}@{}", repo.rev_parse(&format!("refs/tags/{tag}^{{commit}}")))
}

#[track_caller]
fn assert_picks(world: &World, source: &str, repo: &Repo, tag: &str) {
    let outcome = world.get(source, "out");
    assert_eq!(outcome.never_says("warning").json()["revision"], revision(repo, tag), "{source}");
    world.snapshot("out").assert_eq(&cloned(repo, &format!("refs/tags/{tag}")));
}

#[test]
fn the_highest_tag_that_fits_is_taken() {
    for server in both_versions() {
        let (world, repo) = (world(), server.repo("r"));
        release(&repo, "v1.10.0 v1.9.0 1.2.3 v1.2 v1.2.0 v2.0.0 v2.1 v3.0.0-rc.1 v9 20240101 next");
        release(&repo, "dns/v0.1.0 dns/0.2.0 dns/sub/v5.0.0 pkg@4.0.0");
        change(repo.branch("v8.0.0"), "a branch is no release");
        for (query, tag) in [
            ("version=~> 1.2", "v1.10.0"),
            ("version=~%3E+1.2.0", "1.2.3"),
            ("version=1.2", "v1.2.0"),
            ("version=v1.2.3", "1.2.3"),
            ("version=>= 1, < 2, != 1.10.0", "v1.9.0"),
            ("version=>=0", "v2.1"),
            ("version=3.0.0-rc.1", "v3.0.0-rc.1"),
            ("version=>=0&tag-prefix=dns/", "dns/0.2.0"),
            ("tag-prefix=dns%2F&version=< 0.2", "dns/v0.1.0"),
            ("version=~> 4.0&tag-prefix=pkg@", "pkg@4.0.0"),
        ] {
            assert_picks(&world, &versioned(&server, query), &repo, tag);
        }
    }
}

#[test]
fn a_commit_is_downloaded_once_and_each_address_keeps_its_form_of_revision() {
    let (world, server) = (world(), GitServer::http());
    let repo = server.repo("r");
    release(&repo, "v1.0.0");
    let commit = repo.tag("v2.0.0").rev_parse("HEAD");
    assert_picks(&world, &versioned(&server, "version=~> 1.0"), &repo, "v1.0.0");
    assert_picks(&world, &versioned(&server, "version=~> 2.0"), &repo, "v2.0.0");
    for name in ["v1.0.0", &commit] {
        assert_eq!(world.get(&source(&server, name), "plain").json()["revision"], commit);
    }
    assert_eq!(server.fetches(), 1);
}

#[test]
fn the_lock_file_holds_the_tag_and_the_commit_until_an_update() {
    for server in both_versions() {
        let (first, repo) = (world(), server.repo("r"));
        release(&repo, "m/v1.0.0");
        let address = versioned(&server, "version=~> 1.0&tag-prefix=m/");
        first.write("cas.toml", format!("[sources]\nout = '{address}'"));
        first.run(["sync"]).success();
        let (lock, locked) = (first.read("cas.lock"), revision(&repo, "m/v1.0.0"));
        assert!(lock.contains(&locked) && lock.contains("tag-prefix=m/"), "{lock}");

        // The locked tag moves, too.
        release(&repo, "m/v1.0.0 m/v1.0.0 m/v1.1.0");
        let second = world();
        second.write("cas.toml", first.read("cas.toml"));
        second.write("cas.lock", &lock);
        assert_eq!(second.run(["sync", "--locked", "--json"]).json()["revision"], locked);
        second.snapshot("out").assert_eq(&first.snapshot("out"));

        second.run(["update"]).success();
        assert!(second.read("cas.lock").contains(&revision(&repo, "m/v1.1.0")));
        assert_eq!(second.read("out/file"), "m/v1.1.0");
    }
}

#[test]
fn only_an_exact_version_is_trusted_without_a_probe() {
    let (world, server) = (world(), GitServer::http());
    let repo = server.repo("r");
    release(&repo, "v1.0.0");
    for (query, probes) in [("version=1.0.0", 1), ("version=~> 1.0", 3)] {
        (0..2).for_each(|_| assert_picks(&world, &versioned(&server, query), &repo, "v1.0.0"));
        assert_eq!(server.probes(), probes, "{query}");
    }
}

#[test]
fn with_no_fitting_tag_the_error_says_what_there_is() {
    let (world, server) = (world(), GitServer::http());
    let repo = server.repo("r");
    let fails = |query, message, help| {
        world
            .get(&versioned(&server, query), "out")
            .failure(1)
            .stderr_has(message)
            .stderr_has(help);
    };
    release(&repo, "nightly");
    fails("version=1", "no tag such as `v1.2.3`", "use `ref=`");
    release(&repo, "dns/v1.0.0 vpc-2.0.0");
    fails("version=1", "no tag such as `v1.2.3`", "try `tag-prefix=dns/`, or `tag-prefix=vpc-`");
    fails("version=1&tag-prefix=vpc", "such as `vpcv1.2.3`", "try `tag-prefix=vpc-`");
    fails("version=2&tag-prefix=dns/", "matches `= 2` after `dns/`", "versions are 1.0.0");
    release(&repo, "v1.0.0 v2.0.0-rc.1");
    fails("version=~> 2.0", "matches `~> 2.0`", "2.0.0-rc.1, 1.0.0; a pre-release");
}

#[test]
fn a_wrong_query_is_refused_before_any_request() {
    let (world, server) = (world(), GitServer::http());
    for (query, message) in [
        ("ref=main&version=1", "both `ref=` and `version=`"),
        ("version=latest", "`version=latest` is not a version constraint"),
        ("version=", "`version=` is not a version constraint"),
        ("tag-prefix=dns/", "`tag-prefix=` needs `version=`"),
        ("version=1&tag-prefix=a%0Ab", "no tag can start with `a\\nb`"),
    ] {
        world.get(&versioned(&server, query), "out").failure(2).stderr_has(message);
    }
    assert!(server.requests().is_empty());
}
