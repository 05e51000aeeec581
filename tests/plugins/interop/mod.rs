//! Getters built by each language's own tools, against registries on loopback.

mod npm;
mod pypi;
mod rust;

use std::process::Command;

use cas_testkit::getters::workspace;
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
