//! A bare repository that is damaged, locked, or left by a killed process.

use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use cas_testkit::{Gate, GitServer, Outcome, noise};
use walkdir::WalkDir;

use crate::{
    assert_gets, bare, change, checked_get, cloned, fsck, sample, source, wants_pack, world,
};

/// Damages each file of a bare repository in turn, and fetches a new commit and an old one.
fn survives(damage: impl Fn(&Path), then: impl Fn(&cas_testkit::World)) {
    let server = GitServer::http();
    let repo = server.repo("r");
    let commits = [change(&repo, "old"), sample(&repo), change(&repo, "new")];
    let trees = commits.each_ref().map(|commit| cloned(&repo, commit));
    for n in 0.. {
        let world = world();
        world.get(&source(&server, &commits[1]), "first").success();
        let entries =
            WalkDir::new(bare(&world)).sort_by_file_name().into_iter().map(Result::unwrap);
        let Some(file) = entries.filter(|entry| entry.file_type().is_file()).nth(n) else {
            return assert!(n >= 7, "only {n} files");
        };
        damage(file.path());
        // Without its blobs, the store has to rely on the repository.
        fs::remove_dir_all(world.store().join("blobs")).unwrap();

        world.get(&source(&server, &commits[2]), "new").success();
        world.snapshot("new").assert_eq(&trees[2]);
        world.get(&source(&server, &commits[0]), "old").success().never_says("warning");
        world.snapshot("old").assert_eq(&trees[0]);
        then(&world);
    }
}

fn rewrite(path: &Path, change: impl Fn(&mut Vec<u8>)) {
    let mut bytes = fs::read(path).unwrap();
    change(&mut bytes);
    fs::write(path, bytes).unwrap();
}

#[test]
fn any_file_deleted() {
    survives(|path| fs::remove_file(path).unwrap(), fsck);
}

#[test]
fn any_file_emptied() {
    survives(|path| rewrite(path, Vec::clear), fsck);
}

#[test]
fn any_file_cut_short() {
    survives(|path| rewrite(path, |bytes| bytes.truncate(bytes.len() * 3 / 4)), fsck);
}

/// A fault in bytes that no fetch reads goes unseen, so git may still find one.
#[test]
fn any_file_with_a_changed_byte() {
    let flip = |bytes: &mut Vec<u8>| {
        let at = bytes.len() * 3 / 4;
        bytes[at] ^= 1;
    };
    survives(|path| rewrite(path, flip), |_| {});
}

#[test]
fn a_damaged_repository_is_replaced_after_one_warning() {
    let (world, server) = (world(), GitServer::http());
    let repo = server.repo("r");
    assert_gets(&world, &source(&server, "main"), &repo, &sample(&repo));
    fs::write(bare(&world).join("HEAD"), "garbage").unwrap();

    let outcome = checked_get(&world, &source(&server, "main"), &repo, &change(&repo, "second"));
    outcome.stderr_has("warning: ").stderr_has("the bare repository is damaged");
    fsck(&world);
    server.take_requests();
    assert_gets(&world, &source(&server, "main"), &repo, &change(&repo, "third"));
    assert!(server.bytes_sent() < 5000, "the new repository is in use");
}

/// A server that holds its first pack at `gate`, after some megabytes.
fn holding_server(gate: &Gate) -> GitServer {
    let (gate, has_held) = (gate.clone(), AtomicBool::new(false));
    GitServer::wrapped(None, move |backend, request| {
        let reply = backend.handle(request);
        let holds = wants_pack(request) && !has_held.swap(true, SeqCst);
        if holds { reply.held_after(3 << 20, &gate) } else { reply }
    })
}

#[test]
fn a_killed_fetch_leaves_a_usable_repository() {
    let gate = Gate::new();
    let (world, server) = (world(), holding_server(&gate));
    let repo = server.repo("r");
    let commit = sample(repo.write("large", noise(2, 4 << 20)));
    let mut child = Outcome::spawn(&mut world.cas(["get", &source(&server, "main"), "out"]));
    gate.wait_for(1);
    child.kill().unwrap();
    Outcome::wait(child).failure(128 + 9);

    assert_gets(&world, &source(&server, "main"), &repo, &commit);
    fsck(&world);
    assert_eq!(fs::read_dir(bare(&world).join("objects/pack")).unwrap().count(), 2);
}

#[test]
fn a_lock_that_times_out_leads_to_a_temporary_repository() {
    let gate = Gate::new();
    let (world, server) = (world(), holding_server(&gate));
    let repo = server.repo("r");
    let commit = sample(repo.write("large", noise(2, 4 << 20)));
    let holder = Outcome::spawn(&mut world.cas(["get", &source(&server, "main"), "held"]));
    gate.wait_for(1);

    world
        .get_with(&source(&server, "main"), "out", &["--lock-timeout=10ms"])
        .success()
        .stderr_has("warning: ");
    gate.open();
    Outcome::wait(holder).success();
    for target in ["out", "held"] {
        world.snapshot(target).assert_eq(&cloned(&repo, &commit));
    }
    fsck(&world);
}
