//! A refusal or a time-out gives back what that call added to the bare repository, and no more.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use cas_testkit::{GitServer, Outcome, Repo, World, noise};

use crate::{bare, change, fsck, source, wants_pack, world};

/// Fetches a history of two commits with two files each, and gives the first commit's address.
fn fetch_history(world: &World, server: &GitServer, repo: &Repo) -> String {
    let old = change(repo.write("other", "other"), "old");
    change(repo, "new");
    world.get_with(&source(server, "main"), "head", &["--clone-depth=-1"]).success();
    source(server, &old)
}

fn get_within(world: &World, limit: &str, source: &str, flags: &[&str]) -> Outcome {
    world.write("policy.toml", format!("[limits]\n{limit}"));
    world.get_with(source, "refused", &[&["--policy=policy.toml"], flags].concat())
}

#[track_caller]
fn assert_history_is_kept(world: &World, old: &str) {
    world.get_with(old, "old", &["--offline"]).success();
    assert_eq!(world.read("old/file"), "old");
    fsck(world);
}

#[test]
fn a_refused_commit_costs_none_of_the_history() {
    let (world, server) = (world(), GitServer::http());
    let old = fetch_history(&world, &server, &server.repo("r"));
    get_within(&world, "files = 1", &old, &["--offline"]).failure(4);
    assert_history_is_kept(&world, &old);
}

#[test]
fn a_refused_pack_is_given_back_and_earlier_ones_stay() {
    let (world, server) = (world(), GitServer::http());
    let repo = server.repo("r");
    let old = fetch_history(&world, &server, &repo);
    // The first is refused while it arrives, and the second only as it is unpacked.
    for content in [noise(1, 2 << 20), vec![0; 2 << 20]] {
        let before = world.snapshot(bare(&world));
        repo.write("large", content).commit("large");
        get_within(&world, "bytes = '1MiB'", &source(&server, "main"), &[]).failure(4);
        world.snapshot(bare(&world)).assert_eq(&before);
        assert_history_is_kept(&world, &old);
    }
    assert_eq!(world.get(&source(&server, "main"), "head").json()["files"], 3);
}

#[test]
fn a_time_out_costs_none_of_the_history() {
    let stalls = Arc::new(AtomicBool::new(false));
    let stalling = stalls.clone();
    let server = GitServer::wrapped(None, move |git, request| {
        let reply = git.handle(request);
        if stalling.load(SeqCst) && wants_pack(request) {
            reply.stall_after(100_000)
        } else {
            reply
        }
    });
    let (world, repo) = (world(), server.repo("r"));
    let old = fetch_history(&world, &server, &repo);
    let before = world.snapshot(bare(&world));
    let large = source(&server, &repo.write("large", noise(1, 200_000)).commit("large"));
    stalls.store(true, SeqCst);
    get_within(&world, "time = '1s'", &large, &[]).failure(4);
    world.snapshot(bare(&world)).assert_eq(&before);
    assert_history_is_kept(&world, &old);
}
