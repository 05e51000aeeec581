//! The store in `tests/store/format-1`, with the dates and modes that git does not keep.

use std::fs::{File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, SystemTime};

use cas_testkit::World;
use walkdir::WalkDir;

use crate::{copy, fixture, world};

/// 2000-01-01, the date of every blob, in seconds.
const BLOB_DATE: u64 = 946_684_800;

const SOURCE: &str = "git::git://127.0.0.1:19418/outer.git?ref=v1.0.0";

fn with_store() -> World {
    let world = world();
    for name in ["store", "cas.toml", "cas.lock"] {
        copy(&world, fixture("../../store/format-1").join(name), name);
    }
    let entries = WalkDir::new(world.store().join("blobs")).into_iter().map(Result::unwrap);
    for blob in entries.filter(|entry| entry.file_type().is_file()) {
        let mode = if blob.path().extension().is_some() { 0o555 } else { 0o444 };
        let blob = File::open(blob.path()).unwrap();
        blob.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(BLOB_DATE)).unwrap();
        blob.set_permissions(Permissions::from_mode(mode)).unwrap();
    }
    world
}

#[test]
fn its_probe_and_keys_lead_to_a_hit() {
    let world = with_store();
    let outcome = world.get_with(SOURCE, "out", &["--offline"]);
    assert_eq!(outcome.never_says("warning").json()["cache"], "hit");
    assert_eq!(world.read("out/inner/main.tf"), "inner\n");
    world.run(["store", "verify"]).success();
}

#[test]
fn a_locked_sync_makes_no_connection() {
    let world = with_store();
    // Were a fetch tried, this would refuse it.
    world.write("policy.toml", "network.allow = []");
    let outcome = world.run(["sync", "--locked", "--json", "--policy=policy.toml"]);
    let placed = outcome.success().never_says("warning").json_lines();
    assert_eq!(placed.iter().map(|line| &line["cache"]).collect::<Vec<_>>(), ["hit", "hit"]);
    assert_eq!(world.read("part/main.tf"), "sub\n");
    world.run(["status"]).success();
}
