//! The bare repository, and what it saves a later fetch.

use std::fs;

use cas_testkit::{GitServer, Repo, noise};

use crate::{assert_gets, bare, both_versions, change, fsck, in_bare, sample, source, world};

#[test]
fn a_later_commit_moves_only_what_changed() {
    for server in both_versions() {
        let (world, repo) = (world(), server.repo("r"));
        let write = |n: u64, tail: &str| {
            repo.write(format!("d{}/f{n}", n % 7), [&noise(n, 10_000), tail.as_bytes()].concat());
        };
        (0..100).for_each(|n| write(n, ""));
        assert_gets(&world, &source(&server, "main"), &repo, &repo.commit("first"));
        let cold = server.bytes_sent();

        for round in ["second", "third"] {
            server.take_requests();
            (0..10).for_each(|n| write(n, round));
            repo.commit("skipped");
            assert_gets(&world, &source(&server, "main"), &repo, &repo.commit(round));
            assert!(server.bytes_sent() * 100 < cold, "{} of {cold} bytes", server.bytes_sent());
            fsck(&world);
        }
    }
}

#[test]
fn unchanged_blobs_are_not_decoded_again() {
    let (world, server) = (world(), GitServer::http());
    let repo = server.repo("r");
    let content = noise(7, 50_000);
    assert_gets(
        &world,
        &source(&server, "main"),
        &repo,
        &repo.write("kept", &content).commit("first"),
    );

    // Reading the blob from the pack would now fail.
    let [pack] = &packs(&world)[..] else { panic!("one fetch makes one pack") };
    let mut bytes = fs::read(pack).unwrap();
    bytes[25_000] ^= 1;
    fs::write(pack, bytes).unwrap();
    assert_gets(&world, &source(&server, "main"), &repo, &change(&repo, "second"));
}

#[test]
fn blobs_that_the_store_lost_come_from_the_repository() {
    let (world, server) = (world(), GitServer::http());
    let repo = server.repo("r");
    repo.write("large", noise(3, 5 << 20));
    let commit = sample(&repo);
    assert_gets(&world, &source(&server, "main"), &repo, &commit);
    server.stop();
    for directory in ["store/blobs", "out"] {
        fs::remove_dir_all(world.path(directory)).unwrap();
    }
    assert_gets(&world, &source(&server, &commit), &repo, &commit);
}

#[test]
fn a_large_blob_needs_little_memory() {
    let (world, server) = (world(), GitServer::http());
    let repo = server.repo("r");
    repo.config("core.compression", "1").write("large", vec![b'x'; 40 << 20]).commit("large");
    world.write("policy.toml", "[limits]\nmemory = \"8MiB\"\n");
    // At depth 1 it is stored as it arrives, and otherwise read back from the pack.
    for depth in ["1", "2"] {
        let flags =
            ["--policy=policy.toml", "--clone-depth", depth, "--store", &format!("store{depth}")];
        assert_eq!(
            world.get_with(&source(&server, "main"), depth, &flags).json()["bytes"],
            40 << 20
        );
    }
}

#[test]
fn a_large_blob_can_be_the_base_of_a_delta() {
    let (world, server) = (world(), GitServer::http());
    let repo = server.repo("r");
    let large = |tail: &str| [&noise(3, 5 << 20), tail.as_bytes()].concat();
    repo.write("a", large("a")).write("b", large("bb"));
    assert_gets(&world, &source(&server, "main"), &repo, &repo.commit("first"));
    assert_gets(
        &world,
        &source(&server, "main"),
        &repo,
        &repo.write("a", large("c")).commit("second"),
    );
    assert!(server.bytes_sent() < 6 << 20);
    fsck(&world);
}

#[test]
fn a_delta_against_a_file_larger_than_memory_is_applied_on_disk() {
    let (world, server) = (world().with_env("CAS_POLICY", "policy.toml"), GitServer::http());
    world.write("policy.toml", "[limits]\nmemory = \"16MiB\"\n");
    let repo = server.repo("r");
    let mut content = noise(3, 1 << 20).repeat(17);
    repo.config("core.compression", "0").write("large", &content).commit("first");
    world.get(&source(&server, "main"), "out").success();
    server.take_requests();

    // The delta is longer than the piece of it that is read at a time.
    content[9 << 20..][..150_000].copy_from_slice(&noise(4, 150_000));
    let edited = repo.write("large", &content).commit("edit");
    assert_gets(&world, &source(&server, "main"), &repo, &edited);
    content.truncate(2 << 20);
    assert_gets(
        &world,
        &source(&server, "main"),
        &repo,
        &repo.write("large", &content).commit("cut"),
    );
    assert!(server.bytes_sent() < 250_000, "{}", server.bytes_sent());
    fsck(&world);
    assert_eq!(
        fs::read_dir(bare(&world).join("objects/pack")).unwrap().count(),
        6,
        "no scratch file"
    );

    server.stop();
    for directory in ["store/blobs", "out"] {
        fs::remove_dir_all(world.path(directory)).unwrap();
    }
    assert_gets(&world, &source(&server, &edited), &repo, &edited);
}

#[test]
fn clone_depth_sets_the_history_that_is_kept() {
    for server in both_versions() {
        let (world, repo) = (world(), server.repo("r"));
        for text in ["1", "2", "3", "4", "5"] {
            change(&repo, text);
        }
        for (depth, kept, is_shallow) in
            [("1", "1", "true"), ("4", "4", "true"), ("-1", "8", "false")]
        {
            let tip = change(&repo, depth);
            world
                .get_with(&source(&server, "main"), "out", &[&format!("--clone-depth={depth}")])
                .success();
            assert_eq!(in_bare(&world, &["rev-list", "--count", &tip]), kept);
            assert_eq!(in_bare(&world, &["rev-parse", "--is-shallow-repository"]), is_shallow);
            fsck(&world);
        }
    }
}

#[test]
fn packs_do_not_pile_up() {
    let (world, server) = (world(), GitServer::http());
    let repo = server.repo("r");
    sample(&repo);
    repo.write("ballast", noise(9, 200_000));
    // Two files that are alike make deltas within a pack, and a state that returns repeats objects.
    let commit = |round: u64| {
        let text = |tail: &str| [&noise(round % 5, 500), tail.as_bytes()].concat();
        repo.write("x", text("x")).write("y", text("y")).write("z", text(&round.to_string()));
        let commit = repo.commit("next");
        world.get(&source(&server, "main"), "out").success().never_says("warning");
        commit
    };
    let commits = Vec::from_iter((0..34).map(commit));
    assert_eq!(packs(&world).len(), 4, "the largest, the merged one, and two more");
    assert!(server.bytes_sent() < 2 * 200_000, "the first download is not repeated");
    fsck(&world);

    server.stop();
    for directory in ["store/blobs", "out"] {
        fs::remove_dir_all(world.path(directory)).unwrap();
    }
    for commit in commits.iter().step_by(11) {
        assert_gets(&world, &source(&server, commit), &repo, commit);
    }
}

#[test]
fn old_packs_never_push_a_source_past_its_limit() {
    let (world, server) = (world().with_env("CAS_POLICY", "policy.toml"), GitServer::http());
    world.write("policy.toml", "[limits]\nbytes = 250_000\n");
    let repo = server.repo("r");
    for seed in 0..4 {
        let commit = repo.write("file", noise(seed, 100_000)).commit("all new");
        assert_gets(&world, &source(&server, "main"), &repo, &commit);
    }
}

#[test]
fn a_remote_may_change_its_hash() {
    let (world, server) = (world(), GitServer::http());
    let repo = server.repo("r");
    assert_gets(&world, &source(&server, "main"), &repo, &sample(&repo));
    fs::remove_dir_all(repo.path()).unwrap();
    let repo = Repo::init_sha256(repo.path());
    assert_gets(&world, &source(&server, "main"), &repo, &sample(&repo));
    fsck(&world);
}

fn packs(world: &cas_testkit::World) -> Vec<std::path::PathBuf> {
    let paths =
        fs::read_dir(bare(world).join("objects/pack")).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "pack")).collect()
}
