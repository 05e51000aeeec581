//! One copy of each file, whoever fetches it.

use std::os::unix::fs::MetadataExt;

use cas_testkit::{Reply, Server, assert_same_tree, git, noise, stdout_of, tar};

use crate::Setup;

#[test]
fn git_and_a_tarball_give_one_tree_and_share_its_inodes() {
    let setup = Setup::new(&[("main.tf", "a"), ("deep/er/x", "b"), ("empty", "")]);
    let Setup { world, server, repo, source } = &setup;
    repo.executable("run", "a")
        .symlink("link", "deep/er")
        .write("large", noise(1, 3 << 20))
        .commit("more");
    stdout_of(git(world.root()).args(["clone", source, "clone"]), b"");
    let archive = tar::gzip(&tar::pack(world.path("clone"), &["--exclude=.git"]));
    let site = Server::http(move |_| Reply::ok(archive.clone()).header("etag", "\"1\""));

    let first = world.get(source, "first").json();
    let packs = server.fetches();
    let second = world.get(source, "second").json();
    let third = world.get(&site.url("/r.tar.gz"), "third").json();

    assert_eq!(
        [&first, &second, &third].map(|result| result["cache"].as_str().unwrap()),
        ["miss", "hit", "miss"]
    );
    assert_eq!(server.fetches(), packs);
    assert_eq!(first["tree"], third["tree"]);
    for dest in ["first", "second", "third"] {
        assert_same_tree(world.path(dest), world.path("clone"));
        assert!(!world.path(dest).join(".git").exists());
        for file in ["main.tf", "deep/er/x", "run", "large"] {
            assert_eq!(
                setup.inode(&format!("{dest}/{file}")),
                setup.inode(&format!("first/{file}"))
            );
        }
        assert_eq!(setup.stat(&format!("{dest}/empty")).nlink(), 1);
    }
}

#[test]
fn a_pinned_commit_needs_no_server() {
    let setup = Setup::fetched(&[("a", "1")]);
    setup.server.stop();
    let pinned = format!("{}?ref={}", setup.source, setup.repo.rev_parse("HEAD"));
    assert_eq!(setup.world.get(&pinned, "again").json()["cache"], "hit");
    setup.assert_holds("again", &[("a", "1")]);
}

#[test]
fn http_needs_no_git_program() {
    let mut setup = Setup::new(&[("a", "1")]);
    setup.world.set_env("PATH", "/nonexistent");
    setup.world.get(&setup.source, "out").success();
    setup.assert_holds("out", &[("a", "1")]);
}

/// ext4 allows 65,000 links to one inode.
#[test]
fn a_blob_may_have_more_uses_than_an_inode_has_links() {
    let setup = Setup::new(&[("a", "1")]);
    let fan_out = |mode_and_kind: &str, id: &str| {
        let listing: String =
            (0..256).map(|name| format!("{mode_and_kind} {id}\t{name}\n")).collect();
        setup.repo.git_with_input(&["mktree"], listing.as_bytes())
    };
    let root = fan_out("040000 tree", &fan_out("100644 blob", &setup.repo.rev_parse("HEAD:a")));
    setup.repo.git(&["branch", "wide", &setup.repo.git(&["commit-tree", "-m", "wide", &root])]);

    let outcome = setup.world.get(&format!("{}?ref=wide", setup.source), "out");
    assert_eq!(outcome.never_says("warning").json()["files"], 65_536);
    for path in ["out/0/0", "out/99/99", "out/255/255"] {
        assert_eq!(setup.world.read(path), "1");
    }
}
