//! `cas.toml` as people type it.

use std::os::unix::fs::MetadataExt;

use cas_testkit::symlink;

use crate::Setup;

#[test]
fn spelling_makes_no_difference() {
    let setup = Setup::new();
    setup.manifest(&[("vendor/caf\u{e9}", "$")]);
    setup.sync(&[]).success();
    let typed = format!(
        "\u{feff}# modules\r\n[sources]\r\n\"./vendor//cafe\u{301}/\" = {{ source = \" {}/ \" }}",
        setup.source
    );
    setup.world.write("cas.toml", typed);
    assert_eq!(setup.sync(&["--locked", "--json"]).json()["dest"], "vendor/caf\u{e9}");
}

#[test]
fn a_target_may_be_mutable() {
    let setup = Setup::new();
    setup.world.write(
        "cas.toml",
        format!("[sources]\na = '{0}'\nb = {{ source = '{0}', mutable = true }}", setup.source),
    );
    setup.sync(&[]).success();
    let is_writable = |path| setup.world.path(path).metadata().unwrap().mode() & 0o200 != 0;
    assert_eq!(["a/version", "b/version"].map(is_writable), [false, true]);
}

#[test]
fn a_mistake_is_named_with_its_line_before_anything_changes() {
    let setup = Setup::new();
    symlink(setup.world.path("away"), "..");
    symlink(setup.world.path("alias"), ".");
    for (line, message) in [
        ("b = { sorce = './x' }", "unknown field `sorce`, expected one of `source`, `mutable`"),
        ("[source]", "unknown field `source`, expected one of `sources`, `getters`"),
        ("b = 3", "expected an address, or a table with `source`"),
        ("b = 'example.com/x'", "is not a source address"),
        ("b = 'https://me:hunter2@h/x", "invalid literal string"),
        ("'a/b' = './x'", "the target `a/b` overlaps `a` on line 2"),
        ("b = './a/sub'", "the target `a` contains the source of `b`"),
        ("'./a/' = './x'", "overlaps"),
        ("'alias/a' = './x'", "overlaps"),
        ("'../b' = './x'", "outside the project"),
        ("'/b' = './x'", "outside the project"),
        ("'away/b' = './x'", "outside the project"),
        ("'b/..' = './x'", "is the project itself"),
        ("'.git/hooks' = './x'", "is in a .git directory"),
        ("'cas.lock' = './x'", "one of the project's own files"),
        (r"'b\c' = './x'", "has a backslash"),
    ] {
        setup.world.write("cas.toml", format!("[sources]\na = '{}'\n{line}\n", setup.source));
        let outcome = setup.sync(&[]);
        outcome.failure(2).stderr_has(message).never_says("hunter2");
        assert!(
            ["cas.toml:3: ", "on line 3", "cas.toml:2: the target `a` contains"]
                .iter()
                .any(|place| outcome.stderr.contains(place)),
            "{outcome}"
        );
    }
    assert!(setup.server.requests().is_empty());
    assert!(!setup.world.path("a").exists() && !setup.world.path("cas.lock").exists());
}

#[test]
fn no_manifest_gets_an_example() {
    Setup::new().sync(&[]).failure(2).stderr_has("there is no cas.toml").stderr_has("[sources]");
}
