//! What a getter cannot spend.

use super::*;

fn limited(limits: &str) -> World {
    let mut world = with_rogue();
    set_policy(&mut world, &format!("[limits]\n{limits}"));
    world
}

#[test]
fn an_endless_loop_or_sleep_runs_out_of_time() {
    let world = limited("time = '300ms'");
    for name in ["spin", "sleep", "key-spins"] {
        stopped(&world, &trick(name, &[]), 4, "took more than 300ms (limits.time)");
    }
}

#[test]
fn memory_is_bounded() {
    let world = limited("memory = '32MiB'");
    stopped(&world, &trick("allocate", &[]), 4, "more than 32.0 MiB of memory (limits.memory)");
}

#[test]
fn the_stack_and_the_hosts_handles_are_bounded() {
    let world = with_rogue();
    stopped(&world, &trick("recurse", &[]), 1, "call stack exhausted");
    stopped(&world, &trick("flood-handles", &[]), 1, "the getter crashed");
}

#[test]
fn the_sink_is_bounded_even_if_its_errors_are_ignored() {
    let world = limited("files = 100\nbytes = '1MiB'");
    for (name, message) in [
        ("flood-blobs", "the source has more than 100 entries (limits.files)"),
        ("flood-entries", "the source has more than 100 entries (limits.files)"),
        ("flood-one-blob", "the source is larger than 1.0 MiB (limits.bytes)"),
    ] {
        stopped(&world, &trick(name, &[]), 4, message);
    }
}

#[test]
fn a_flooded_state_directory_is_removed() {
    let world = limited("files = 100\nbytes = '1MiB'");
    for (name, message) in [
        ("flood-state", "state directory is larger than 1.0 MiB (limits.bytes)"),
        ("flood-state-files", "state directory has more than 100 entries (limits.files)"),
    ] {
        stopped(&world, &trick(name, &[]), 4, message);
        world.snapshot("store/plugins").assert_eq(&Snapshot::default());
    }
}

#[test]
fn the_log_and_the_warnings_are_bounded() {
    let world = with_rogue();
    for name in ["flood-log", "flood-warnings"] {
        stopped(&world, &trick(name, &[]), 4, "the getter flooded its log");
        let outcome = world.get(&trick(name, &[]), "out");
        assert!(outcome.stderr.len() < 10_000, "{outcome}");
    }
}

#[test]
fn a_trap_halfway_through_leaves_nothing_behind() {
    let world = with_rogue();
    stopped(&world, &trick("trap", &[]), 1, "the getter crashed");
    world.get(&trick("trap", &[]), "new").failure(1).stderr_has("fetching again");
    assert!(!world.path("new").exists());
    world.get(&trick("behave", &[]), "new").success();
}

#[test]
fn a_panic_shows_its_message_and_its_place() {
    let world = with_rogue();
    let crash = world.get(&trick("get", &[]), "out");
    crash.failure(1).stderr_has("crashed: `get` needs `url` (at ").stderr_has("src/lib.rs:");
    crash.never_says("backtrace of");
    world.get_with(&trick("get", &[]), "out", &["-v"]).failure(1).stderr_has("   0: function ");
}
