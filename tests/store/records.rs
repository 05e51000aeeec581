//! What gc does with the records of targets that have vanished.

use std::fs;
use std::path::PathBuf;

use cas_testkit::{World, files_containing};

use crate::{files_in, world};

/// A project in `project` whose twenty targets each hold another tree, synced a year ago.
fn old_project() -> World {
    let (world, mut manifest) = (world(), String::from("[sources]\n"));
    for index in 0..20 {
        world.write(format!("src/{index}/file-{index}"), "1");
        manifest += &format!("'units/{index}/module' = '../src/{index}'\n");
    }
    world.write("project/cas.toml", manifest);
    world.run_after("cd project", &["sync"]).success();
    world.sh("find home/.local/state -exec touch -d '1 year ago' {} +");
    world
}

fn records(world: &World) -> Vec<PathBuf> {
    let state = world.home().join(".local/state/cas");
    ["targets", "trees", "projects"].iter().flat_map(|kind| files_in(&state.join(kind))).collect()
}

#[test]
fn gc_by_age_drops_all_that_is_on_record_of_a_deleted_project() {
    let world = old_project();
    fs::remove_dir_all(world.path("project")).unwrap();
    let before = records(&world);
    assert!(before.len() > 40, "{before:#?}");
    // Without an age, the project may be on a disk that is not mounted.
    for flags in [&[][..], &["--max-age=2years"], &["--max-age=1d", "--dry-run"]] {
        world.run([&["store", "gc"], flags].concat()).success();
        assert_eq!(records(&world), before, "{flags:?}");
    }
    world.run(["store", "gc", "--max-age=1d"]).success();
    assert_eq!(records(&world), [] as [PathBuf; 0]);
}

#[test]
fn gc_by_age_keeps_old_records_of_targets_that_exist() {
    let world = old_project();
    fs::remove_dir_all(world.path("project/units/7")).unwrap();
    world.run(["store", "gc", "--max-age=1d"]).success();
    let mentions = |name| files_containing(world.home(), name).len();
    assert_eq!([mentions("file-7"), mentions("file-8")], [0, 1]);

    // Only the project's record still knows of these targets.
    fs::remove_file(world.path("project/cas.lock")).unwrap();
    world.write("project/cas.toml", "[sources]");
    world.run_after("cd project", &["sync"]).success();
    assert!(!world.path("project/units").exists());
}
