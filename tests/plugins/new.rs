//! `cas plugin new`. Building what it writes needs the WebAssembly target, and is in `interop`.

use cas_testkit::assert_same_tree;
use cas_testkit::getters::workspace;

use super::*;

#[test]
fn the_directory_carries_the_whole_sdk_and_a_short_getter() {
    let world = world();
    world.run(["plugin", "new", "getters/my-site"]).success();
    let written = world.path("getters/my-site");
    assert_same_tree(written.join("sdk/src"), workspace().join("plugins/sdk/src"));
    assert_same_tree(written.join("sdk/wit"), workspace().join("wit"));
    let code = world.read(written.join("src/lib.rs"));
    assert!(code.contains("Manifest::new(\"my-site\"") && code.lines().count() < 60, "{code}");
    assert!(cas_testkit::files_containing(written, "NAME").is_empty());
}

#[test]
fn it_overwrites_nothing_and_needs_a_valid_name() {
    let world = world();
    world.write("taken/src/lib.rs", "mine");
    let before = world.snapshot(".");
    world.run(["plugin", "new", "taken"]).failure(1).stderr_has("taken is not empty");
    world.run(["plugin", "new", "My Site"]).failure(2).stderr_has("its directory's name");
    world.snapshot(".").assert_eq(&before);
}
