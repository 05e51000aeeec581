//! Links that leave the source only where two spellings of a name are one name.

use cas_testkit::{World, symlink, tar};

use crate::{assert_absent, get_served, world};

fn archive(world: &World, links: &[(&str, &str)]) -> Vec<u8> {
    world.write("src/file", "1");
    for (path, target) in links {
        symlink(world.path("src").join(path), target);
    }
    tar::pack(world.path("src"), &[])
}

#[test]
fn a_link_that_would_escape_through_another_spelling_is_refused_on_any_file_system() {
    let (composed, decomposed) = ("\u{e9}", "e\u{301}");
    for (name, spelling) in [
        ("A", "a"),
        ("a", "A"),
        (composed, decomposed),
        (decomposed, composed),
        ("\u{c9}", decomposed),
    ] {
        let world = world();
        let archive = archive(&world, &[(name, "."), ("way-out", &format!("{spelling}/.."))]);
        get_served(&world, "x.tar", &archive, "out").failure(4).stderr_has("way-out");
        assert_absent(&world, "out");
    }
}

#[test]
fn the_other_spelling_may_be_that_of_a_directory_on_the_way() {
    let world = world();
    let archive = archive(&world, &[("Dir/up", ".."), ("way-out", "dir/up/..")]);
    get_served(&world, "x.tar", &archive, "out").failure(4).stderr_has("way-out");
}

#[test]
fn a_link_that_stays_inside_under_either_reading_is_kept() {
    let world = world();
    let archive = archive(&world, &[("A", "."), ("b", "a/file"), ("c", "FILE")]);
    get_served(&world, "x.tar", &archive, "out").success();
    world.snapshot("out").assert_eq(&world.snapshot("src"));
}
