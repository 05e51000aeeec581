//! The state directory, as a sync of this project in `/tmp/project` left it:
//!
//! ```toml
//! [sources]
//! app = "./v1"
//! old = "./v1"
//! ```

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use cas_testkit::{Snapshot, World};
use serde_json::{Value, json};

use crate::{copy, fixture, world};

const WRITTEN_IN: &str = "/tmp/project";
const STATE: &str = "home/.local/state/cas";

const V1: [(&str, &str); 3] =
    [("gone.tf", "gone\n"), ("main.tf", "one\n"), ("sub/kept.tf", "kept\n")];
const V2: [(&str, &str); 2] = [("main.tf", "two\n"), ("sub/kept.tf", "kept\n")];

/// Both targets hold `v1`. There is no store and no lock file, and each file has today's date, so
/// only a record can show that `cas` placed it.
fn unrecorded() -> World {
    let world = world();
    for (directory, files) in [("v1", &V1[..]), ("v2", &V2), ("app", &V1), ("old", &V1)] {
        for (path, content) in files {
            world.write(format!("{directory}/{path}"), content);
        }
    }
    world
}

/// Which directory the records describe.
#[derive(Clone, Copy, PartialEq)]
enum Directory {
    /// The one that is there.
    Same,
    /// The one that it is a copy of.
    Copied,
}

/// [`unrecorded`] with the records, in which only the values that name a directory are replaced.
fn recorded(directory: Directory) -> World {
    let world = unrecorded();
    copy(&world, fixture("state/trees"), &format!("{STATE}/trees"));
    let project = fs::read(fixture("state/projects").join(name(WRITTEN_IN.as_ref()))).unwrap();
    world.write(format!("{STATE}/projects/{}", name(world.root())), project);

    for target in ["app", "old"] {
        let (then, now) = (Path::new(WRITTEN_IN).join(target), world.path(target));
        let record = fs::read(fixture("state/targets").join(name(&then))).unwrap();
        let mut record: Value = serde_json::from_slice(&record).unwrap();
        let mut replace = |pointer, value| *record.pointer_mut(pointer).unwrap() = value;
        replace("/path", json!(now));
        if directory == Directory::Same {
            let found = now.metadata().unwrap();
            replace("/directory/inode", json!(found.ino()));
            replace("/directory/born", json!(found.created().ok()));
        }
        world.write(format!("{STATE}/targets/{}", name(&now)), record.to_string());
    }
    world
}

/// The name of a path's record.
fn name(path: &Path) -> String {
    blake3::hash(path.as_os_str().as_encoded_bytes()).to_string()
}

#[test]
fn a_target_is_updated_by_its_record() {
    let world = recorded(Directory::Same);
    // With a file missing it is no plain copy, so the record must be seen to be this directory's.
    fs::remove_file(world.path("app/sub/kept.tf")).unwrap();
    world.write("app/mine", "mine");
    world.get("./v2", "app").success();
    world.snapshot("app").assert_eq(&Snapshot::from_files(&[V2[0], V2[1], ("mine", "mine")]));
}

#[test]
fn a_copy_of_a_target_is_updated_by_the_record_of_the_original() {
    let world = recorded(Directory::Copied);
    world.get("./v2", "app").success();
    world.snapshot("app").assert_eq(&Snapshot::from_files(&V2));
}

#[test]
fn without_the_record_the_same_update_is_refused() {
    let world = unrecorded();
    world.get("./v2", "app").failure(1);
    world.snapshot("app").assert_eq(&Snapshot::from_files(&V1));
}

#[test]
fn a_dropped_target_is_found_by_the_record_of_its_project() {
    for has_record in [true, false] {
        let world = recorded(Directory::Same);
        if !has_record {
            fs::remove_dir_all(world.path(STATE).join("projects")).unwrap();
        }
        world.write("cas.toml", "[sources]\napp = './v2'");
        world.run(["sync"]).success();
        world.snapshot("app").assert_eq(&Snapshot::from_files(&V2));
        assert_eq!(world.path("old").exists(), !has_record);
    }
}
