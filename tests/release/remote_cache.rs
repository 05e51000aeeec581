//! A remote cache, as `cas sync --remote-write` filled it from an origin that is gone.

use cas_testkit::{Outcome, World};

use crate::{copy, fixture, world};

const PINNED: &str =
    "git::git://127.0.0.1:19418/module.git?ref=9b7844128df3f1757097b17eb3a7090d58d14e55";

const TREE: &str = r#"link: link to run
run: executable "echo\n"
sub/main.tf: file "shared\n"
"#;

fn with_cache() -> World {
    let world = world();
    copy(&world, fixture("remote-cache"), "project");
    world
}

/// Runs `cas` offline, where the cache is all that it can read.
fn with_remote(world: &World, arguments: &[&str]) -> Outcome {
    let remote = format!("--remote=file://{}", world.path("project/bucket").display());
    Outcome::of(
        world.cas(arguments).args(["--offline", &remote]).current_dir(world.path("project")),
    )
}

#[test]
fn a_locked_tree_comes_from_it() {
    let world = with_cache();
    with_remote(&world, &["sync", "--locked"]).success().never_says("warning");
    assert_eq!(world.snapshot("project/module").to_string(), TREE);
}

#[test]
fn a_trusted_key_in_it_names_the_tree_of_a_commit() {
    let world = with_cache();
    with_remote(&world, &["get", PINNED, "out"]).failure(3);
    with_remote(&world, &["get", PINNED, "out", "--trust-keys"]).success().never_says("warning");
    assert_eq!(world.snapshot("project/out").to_string(), TREE);
}
