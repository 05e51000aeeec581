//! Getters built by each language's own tools, against registries on loopback.

mod guide;
mod npm;
mod pypi;
mod rust;
mod scaffolds;

use std::process::Command;

use cas_testkit::getters::workspace;
use cas_testkit::manual::Guide;
use cas_testkit::{Ca, stdout_of};

use super::*;

/// A world in which an example has been built and added. An interpreter takes long to compile, so
/// each example has one test. The code is not kept, since no two builds are alike.
fn with_example(name: &str, ca: &Ca) -> World {
    let world = World::new(CAS).trusting(ca);
    let script = workspace().join("plugins/examples").join(name).join("build");
    stdout_of(Command::new(script).arg(world.path("example.wasm")), b"");
    stdout_of(&mut world.cas(["plugin", "add", "example.wasm"]), b"");
    world
}

/// The hash that `program`, such as `sha256sum`, gives.
fn checksum(program: &str, bytes: &[u8]) -> String {
    let line = String::from_utf8(stdout_of(&mut Command::new(program), bytes)).unwrap();
    line.split(' ').next().unwrap().into()
}

/// Lets Cargo build the scaffold in `directory`, offline. All scaffolds share their dependencies' builds.
fn prepare_cargo(world: &mut World, directory: &str) {
    // The workspace's versions are the ones that Cargo already has, so no registry is asked.
    std::fs::copy(workspace().join("Cargo.lock"), world.path(directory).join("Cargo.lock"))
        .unwrap();
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("template");
    cas_testkit::symlink(world.path(directory).join("target"), &target);
    std::fs::create_dir_all(target).unwrap();
    for (name, default) in [("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup")] {
        let default = || std::env::home_dir().unwrap().join(default).into();
        world.set_env(name, std::env::var_os(name).unwrap_or_else(default));
    }
    world.set_env("CARGO_NET_OFFLINE", "true").set_env("CARGO_PROFILE_DEV_DEBUG", "false");
}

/// Runs the commands beneath a heading of a scaffold's README, with `host` for its example's.
#[track_caller]
fn follow_readme(world: &World, directory: &str, heading: &str, host: &str) -> Outcome {
    let readme = Guide::at(world.path(directory).join("README.md"));
    let outcome = readme.replacing("example.com", host).run(world, directory, heading);
    outcome.success();
    outcome
}
