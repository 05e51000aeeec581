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
    assert_same_tree(written.join("archive/src"), workspace().join("plugins/archive/src"));
    let code = world.read(written.join("src/lib.rs"));
    assert!(code.contains("Manifest::new(\"my-site\"") && code.lines().count() < 60, "{code}");
    for placeholder in ["NAME", "COMPONENT", "LIBRARY"] {
        let mut unfilled = cas_testkit::files_containing(&written, placeholder);
        unfilled.retain(|path| !path.starts_with(written.join("archive")));
        assert!(unfilled.is_empty(), "{unfilled:?}");
    }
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

#[test]
fn each_language_gets_the_interface_and_its_own_name() {
    let (world, wit) =
        (world(), std::fs::read_to_string(workspace().join("wit/getter.wit")).unwrap());
    for (language, code, interface) in [
        ("python", "app.py", "wit/deps/getter.wit"),
        ("js", "getter.js", "wit/getter.wit"),
        ("c", "getter.c", "wit/deps/getter.wit"),
    ] {
        let directory = world.path(language).join("my-site");
        world.run(["plugin", "new", "--lang", language, directory.to_str().unwrap()]).success();
        assert_eq!(world.read(directory.join(interface)), wit);
        assert!(world.read(directory.join(code)).contains("\"my-site\""));
        assert!(cas_testkit::files_containing(directory, "NAME").is_empty());
    }
    world.run(["plugin", "new", "--lang", "cobol", "other"]).failure(2).stderr_has("python");
}
