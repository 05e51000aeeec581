//! `cas store info`, `verify` and `gc`.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::time::{Duration, SystemTime};

use cas_testkit::{Gate, Outcome, Reply, Server, World, noise, tar};
use serde_json::{Value, json};

use crate::{Origin, blob, files_in, info, rot, world};

const BIG: u64 = Origin::BIG as u64;

/// `v1` in `one` and `v2` in `two`, and nothing else in the store.
fn both(origin: &Origin) -> (World, [Value; 2]) {
    let world = world();
    let placed =
        [("v1", "one"), ("v2", "two")].map(|(tag, to)| world.get(&origin.at(tag), to).json());
    gc(&world, &[]);
    (world, placed)
}

fn tree_file(world: &World, placed: &Value) -> std::path::PathBuf {
    world.store().join("trees").join(&placed["tree"].as_str().unwrap()["blake3:".len()..])
}

fn last_used(path: &Path, days_ago: u64) {
    let then = SystemTime::now() - Duration::from_secs(days_ago * 24 * 3600);
    fs::File::open(path).unwrap().set_modified(then).unwrap();
}

fn age_git_state(world: &World, days_ago: u64) {
    for state in fs::read_dir(world.store().join("git")).unwrap() {
        last_used(&state.unwrap().path(), days_ago);
    }
}

fn gc(world: &World, flags: &[&str]) -> Value {
    world.run(["store", "gc", "--json"].iter().chain(flags)).json()
}

fn is_stored(world: &World, source: &str) -> bool {
    let _ = fs::remove_dir_all(world.path("look"));
    world.get_with(source, "look", &["--offline"]).code == 0
}

#[test]
fn info_adds_up() {
    let origin = Origin::new();
    let (world, _) = both(&origin);
    let info = info(&world);

    let on_disk = files_in(&world.store()).into_iter().filter(|file| !file.ends_with("format"));
    assert_eq!(info["bytes"], on_disk.map(|file| file.metadata().unwrap().len()).sum::<u64>());
    assert_eq!([&info["trees"], &info["keys"], &info["probes"], &info["states"]], [2, 2, 2, 1]);
    let one_tree = BIG + "sharedecho".len() as u64;
    assert_eq!(info["saved_by_sharing"], 2 * one_tree - info["blob_bytes"].as_u64().unwrap());
    assert_eq!(info["saved_by_linking"], 2 * one_tree);
    assert_eq!(info["largest"][1]["source"], origin.server.url("/r.git"));
    assert_eq!(info["largest"][1]["bytes"], one_tree);
    world.run(["store", "info"]).success().stdout_has("largest  97.7 KiB   http://");
}

#[test]
fn verify_names_silent_damage_and_its_targets_and_repair_lets_a_fetch_mend_it() {
    let origin = Origin::new();
    let (world, _) = both(&origin);
    world.run(["store", "verify"]).success().stdout_has("no damage");

    let file = blob(&world, noise(2, Origin::BIG));
    rot(&file);
    let found = world.run(["store", "verify", "--json"]);
    let report = &found.failure(5).stderr_has("verify --repair").json_lines()[0];
    let path = file.strip_prefix(world.store()).unwrap();
    assert_eq!(report["damage"], json!([{"path": path, "kind": "corrupt"}]));
    assert_eq!(report["targets"], json!([{"dest": world.path("two"), "paths": ["big"]}]));
    assert!(file.exists());

    world.run(["store", "verify", "--repair"]).success().stdout_has("two:\n  big");
    world.run(["store", "verify"]).success();
    assert_eq!(world.get(&origin.at("v1"), "one").json()["cache"], "hit");
    assert_eq!(world.get_with(&origin.at("v2"), "two", &["--force"]).json()["cache"], "miss");
    world.snapshot("two").assert_eq(&origin.tree());
}

#[test]
fn verify_finds_each_kind_of_file_deleted_or_cut_short() {
    let origin = Origin::new();
    for (area, kind) in [
        ("blobs", "missing"),
        ("trees", "missing"),
        ("blobs", "corrupt"),
        ("trees", "corrupt"),
        ("keys", "corrupt"),
        ("probes", "corrupt"),
    ] {
        let world = world();
        world.get(&origin.at("v2"), "first").success();
        let file = match area {
            "blobs" => blob(&world, "shared"),
            _ => files_in(&world.store().join(area)).remove(0),
        };
        fs::remove_file(&file).unwrap();
        if kind == "corrupt" {
            fs::write(&file, "{").unwrap();
        }
        let line = format!("{kind}: {}", file.strip_prefix(world.store()).unwrap().display());
        world.run(["store", "verify"]).failure(5).stdout_has(&line);
        world.run(["store", "verify", "--repair"]).success();
        world.run(["store", "verify"]).success();
        world.get(&origin.at("v2"), "second").success();
        world.snapshot("second").assert_eq(&origin.tree());
    }
}

#[test]
fn gc_by_size_drops_the_least_recently_used_and_keeps_what_they_share() {
    let origin = Origin::new();
    let (world, [one, two]) = both(&origin);
    age_git_state(&world, 9);
    last_used(&tree_file(&world, &one), 3);
    last_used(&tree_file(&world, &two), 2);
    world.get(&origin.at("v1"), "again").success();
    // Looking is not using.
    world.run(["store", "verify"]).success();

    let before = files_in(&world.store());
    let planned = gc(&world, &["--max-size=150KB", "--dry-run"]);
    assert_eq!(files_in(&world.store()), before);
    let done = gc(&world, &["--max-size=150KB"]);
    assert_eq!(done, planned);
    assert_eq!([&done["trees"], &done["blobs"], &done["states"]], [1, 1, 1]);
    assert_eq!(done["linked_bytes"], BIG);
    assert_eq!(done["kept_bytes"], info(&world)["bytes"]);
    assert_eq!(["v1", "v2"].map(|tag| is_stored(&world, &origin.at(tag))), [true, false]);
    world.run(["store", "verify"]).success();
}

#[test]
fn gc_by_age_keeps_what_was_used_since() {
    let origin = Origin::new();
    let (world, [one, _]) = both(&origin);
    age_git_state(&world, 9);
    last_used(&tree_file(&world, &one), 9);
    assert_eq!(gc(&world, &[])["bytes"], 0);
    assert_eq!(gc(&world, &["--max-age=10d"])["bytes"], 0);
    assert_eq!(gc(&world, &["--max-age=8d"])["trees"], 1);
    assert_eq!(["v1", "v2"].map(|tag| is_stored(&world, &origin.at(tag))), [false, true]);
}

#[test]
fn a_target_outlives_gc_and_can_still_be_updated() {
    let origin = Origin::new();
    let (world, _) = both(&origin);
    assert_eq!(gc(&world, &["--max-size=0"])["kept_bytes"], 0);
    world.snapshot("two").assert_eq(&origin.tree());
    world.get(&origin.at("v2"), "one").success();
    world.snapshot("one").assert_eq(&origin.tree());
}

#[test]
fn gc_clears_leftovers_and_nothing_that_is_not_the_stores() {
    let (origin, world) = (Origin::new(), world());
    world.get(&origin.at("v2"), "target").success();
    gc(&world, &[]);
    world.write("store/notes/mine.txt", "mine");
    let hex = "0".repeat(64);
    let outside = world.write(format!("elsewhere/{hex}/file"), "mine");
    cas_testkit::symlink(world.path("store/linked"), world.path("elsewhere"));
    let kept = files_in(&world.store());
    for left in [".tmp-a", "tmp/dir/pack", "trees/.tmp-b", "blobs/00/.tmp-c"] {
        world.write(format!("store/{left}"), "12345");
    }
    let state = fs::read_dir(world.store().join("git")).unwrap().next().unwrap().unwrap();
    world.write(state.path().join("objects/.tmp-d"), "12345");
    cas_testkit::write(blob(&world, "orphan"), "orphan");

    let done = gc(&world, &[]);
    assert_eq!([&done["leftovers"], &done["blobs"], &done["bytes"]], [5, 1, 31]);
    assert_eq!(files_in(&world.store()), kept);
    gc(&world, &["--max-size=0"]);
    assert!(outside.exists() && world.path("store/notes/mine.txt").exists());
}

#[test]
fn gc_waits_for_a_running_fetch() {
    let (world, gate, archive) = (world(), Gate::new(), tar::tarball(&[("file", "text")]));
    let held = gate.clone();
    let server = Server::http(move |_| Reply::ok(archive.clone()).held_after(20, &held));
    let fetch = Outcome::spawn(&mut world.cas(["get", &server.url("/a.tar.gz"), "target"]));
    gate.wait_for(1);

    let mut gc = Outcome::spawn(&mut world.cas(["store", "gc", "--max-size=0"]));
    let mut said = BufReader::new(gc.stderr.take().unwrap()).lines();
    assert_eq!(
        said.next().unwrap().unwrap(),
        "waiting for another process that is using the store"
    );
    gate.open();
    Outcome::wait(fetch).success();
    Outcome::wait(gc).success().stdout_has("1 tree");
    assert_eq!(world.read("target/file"), "text");
}

#[test]
fn a_bound_that_does_not_parse_is_wrong_usage() {
    for flag in ["--max-size=lots", "--max-size=-1", "--max-age=soon"] {
        world().run(["store", "gc", flag]).failure(2);
    }
}
