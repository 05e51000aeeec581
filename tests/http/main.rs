//! HTTP sources, archives, and local files and directories.

mod altered;
mod checksums;
mod endings;
mod escapes;
mod interop;
mod kept;
mod limits;
mod local;
mod parameters;
mod pointers;
mod redirects;
mod site;
mod spellings;
mod tars;
mod validators;
mod zip;
mod zips;

use std::fs;

use cas_testkit::{Outcome, Snapshot, World, noise, stdout_of, symlink};

use crate::site::Site;

fn world() -> World {
    World::new(env!("CARGO_BIN_EXE_cas"))
}

/// Writes a tree with one of everything that an archive can carry, at `src`.
fn sample(world: &World) -> Snapshot {
    world.write("src/README", "read me\n");
    world.write("src/empty", "");
    world.write("src/with space/naïve.txt", "text\n".repeat(500));
    world.write("src/data/large", noise(1, 300_000));
    world.write(format!("src/{0}/{0}/file", "long".repeat(20)), "deep\n");
    world.write_executable("src/bin/run", "#!/bin/sh\n");
    symlink(world.path("src/bin/readme"), "../README");
    symlink(world.path("src/dangling"), "nowhere");
    fs::create_dir(world.path("src/hollow")).unwrap();
    world.snapshot("src")
}

/// Serves `body` as `/name`, and fetches it into `dest`.
fn get_served(world: &World, name: &str, body: &[u8], dest: &str) -> Outcome {
    let site = Site::new();
    world.get(&site.put(&format!("/{name}"), body), dest)
}

/// Runs a shell script in the world, and returns its output.
#[track_caller]
fn sh(world: &World, script: &str, input: &[u8]) -> Vec<u8> {
    stdout_of(world.command("sh").args(["-ec", script]), input)
}

fn sha256(world: &World, bytes: &[u8]) -> String {
    String::from_utf8_lossy(&sh(world, "sha256sum", bytes)[..64]).into()
}

#[track_caller]
fn assert_files(world: &World, dest: &str, files: &[(&str, &str)]) {
    world.snapshot(dest).assert_eq(&Snapshot::from_files(files));
}

#[track_caller]
fn assert_absent(world: &World, path: &str) {
    assert!(fs::symlink_metadata(world.path(path)).is_err(), "{path} exists");
}

/// The size of all files in the store.
fn store_size(world: &World) -> u64 {
    let entries = walkdir::WalkDir::new(world.store()).into_iter().flatten();
    let files = entries.filter(|entry| entry.file_type().is_file());
    files.map(|entry| entry.metadata().unwrap().len()).sum()
}
