//! A store, a lock file and a bundle that version 0.1 wrote. Never make them anew: every later
//! version must read them as they are.

use std::path::Path;

use cas_testkit::{Outcome, World};

use crate::{info, world};

const TREE: &str = r#".gitmodules: file "[submodule \"inner\"]\npath = inner\nurl = ../inner.git\n"
empty: file ""
inner/main.tf: file "inner\n"
link: link to run
run: executable "echo\n"
sub/main.tf: file "sub\n"
"#;

/// A world with copies of these fixtures.
fn with(names: &[&str]) -> World {
    let (world, fixtures) =
        (world(), Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/store/format-1"));
    let sources = ["cas.toml", "cas.lock"].iter().chain(names).map(|name| fixtures.join(name));
    Outcome::of(world.command("cp").arg("-R").args(sources).arg(".")).success();
    world
}

fn assert_usable(world: &World) {
    world.run(["store", "verify"]).success();
    let info = info(world);
    assert_eq!([&info["trees"], &info["keys"]], [4, 2]);
    world.run(["sync", "--locked", "--offline"]).success();
    assert_eq!(world.snapshot("whole").to_string(), TREE);
    assert_eq!(world.read("part/main.tf"), "sub\n");
}

#[test]
fn a_store_of_format_1_is_read() {
    assert_usable(&with(&["store"]));
}

#[test]
fn a_bundle_of_format_1_is_read() {
    let world = with(&["bundle.cas"]);
    world.run(["store", "import", "--trust-keys", "bundle.cas"]).success();
    assert_usable(&world);
}

#[test]
fn a_store_of_a_later_format_is_left_alone() {
    let world = with(&["store"]);
    world.write("store/format", "2\n");
    let before = world.snapshot("store");
    for command in [&["gc", "--max-size=0"][..], &["verify", "--repair"], &["info"]] {
        world.run(["store"].iter().chain(command)).failure(1).stderr_has("upgrade cas");
    }
    world.snapshot("store").assert_eq(&before);
}
