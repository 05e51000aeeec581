//! `#v1`, which other tools take for a revision.

use crate::{Setup, world};

#[test]
fn a_fragment_on_a_git_address_is_a_mistake_that_points_to_ref() {
    let setup = Setup::new(&[("sub/a", "1")]);
    for ending in ["#v1", "//sub#v1", "?depth=1#v1"] {
        setup.world.get(&format!("{}{ending}", setup.source), "out").failure(2).stderr_has("?ref=");
    }
    assert_eq!(setup.server.connections(), 0);
    assert_eq!(setup.leftovers(), [] as [&str; 0]);
}

#[test]
fn so_it_is_in_every_spelling_of_git_and_for_registries() {
    let world = world();
    let get = |address| world.get_with(address, "out", &["--offline"]);
    for address in
        ["github.com/o/r#v1", "git@example.com:o/r.git#v1", "git::ssh://example.com/r#v1"]
    {
        get(address).failure(2).stderr_has("?ref=");
    }
    for address in ["oci://example.com/r#v1", "tfr://example.com/a/b/c#1.0.0"] {
        get(address).failure(2).stderr_has("#");
    }
}

#[test]
fn a_fragment_after_a_revision_is_not_dropped_in_silence() {
    let world = world();
    for address in ["github.com/o/r?ref=main#v1", "tfr://example.com/a/b/c?version=1.0.0#v1"] {
        world.get_with(address, "out", &["--offline"]).failure(3).stderr_has("`#` is ignored");
    }
}

#[test]
fn a_local_path_may_have_that_character_in_its_name() {
    let world = world();
    world.write("c#/a", "1");
    world.get("./c#", "out").success();
    assert_eq!(world.read("out/a"), "1");
}
