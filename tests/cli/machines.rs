//! Containers and batch systems: no home to write to, and little address space.

use std::os::unix::process::CommandExt;
use std::path::PathBuf;

use cas_testkit::{Outcome, World, files_containing, tar};
use rustix::process::geteuid;

use crate::{chmod, world};

const NOBODY: u32 = 65534;

/// Runs `cas` with no `CAS_STORE`, as a user who cannot write to `$HOME`.
fn run_homeless(world: &World, arguments: &[&str]) -> Outcome {
    // Another user may be unable to reach the build directory.
    let (built, binary) = (env!("CARGO_BIN_EXE_cas"), world.path("cas"));
    world.sh(&format!("[ -e cas ] || ln '{built}' cas || cp '{built}' cas"));
    for (path, mode) in [(".", 0o777), ("tmp", 0o1777), ("home", 0o555)] {
        chmod(world.path(path), mode);
    }
    let mut command = world.command(binary);
    if geteuid().is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    Outcome::of(command.env_remove("CAS_STORE").args(arguments))
}

fn temporary_store(world: &World) -> PathBuf {
    let user = if geteuid().is_root() { NOBODY } else { geteuid().as_raw() };
    world.path(format!("tmp/cas-{user}"))
}

#[test]
fn a_home_that_cannot_be_written_gives_way_to_the_temporary_directory() {
    let world = world();
    world.write("v1/old.tf", "1");
    world.write("v2/new.tf", "2");
    let store = temporary_store(&world);
    let first = run_homeless(&world, &["get", "--mutable", "./v1", "out"]);
    first.success().stderr_has("warning").stderr_has(store.to_str().unwrap());
    assert!(!files_containing(&store, world.path("out").to_str().unwrap()).is_empty());

    // Only a record can tell that these copies were placed by cas.
    run_homeless(&world, &["get", "--mutable", "./v2", "out"]).success();
    assert_eq!(world.snapshot("out").paths(), ["new.tf"]);
}

#[test]
fn a_store_that_was_asked_for_is_never_swapped_for_another() {
    let world = world();
    world.write("v1/a", "1");
    run_homeless(&world, &["get", "--store=home/store", "./v1", "out"]).failure(1);
    assert!(!world.path("out").exists());
}

#[test]
fn a_getter_runs_within_four_gibibytes_of_address_space() {
    let world = world();
    world.write("x.tgz", tar::tarball(&[("a", "1")]));
    world.run_after("ulimit -v 4194304", &["get", "./x.tgz", "out"]).success();
    assert_eq!(world.read("out/a"), "1");
}
