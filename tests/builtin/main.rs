//! The committed components match the sources beside them.

mod imports;

use std::fs;
use std::path::Path;

use cas_testkit::getters::{Getter, workspace};

#[test]
fn every_component_was_built_from_the_present_sources() {
    let getters = Getter::all(&workspace());
    assert!(getters.iter().any(|getter| getter.name == "git"), "found only {getters:?}");
    let stale = getters.into_iter().filter(|getter| !getter.is_current());
    let names = stale.map(|getter| getter.name).collect::<Vec<_>>().join(" ");
    assert!(names.is_empty(), "getters are out of date: run `cargo xtask plugins {names}`");
}

#[test]
fn every_built_in_component_has_sources() {
    let getters = Getter::all(&workspace());
    for entry in fs::read_dir(workspace().join("host/builtin")).unwrap() {
        let path = entry.unwrap().path();
        if path.extension().is_some_and(|extension| extension == "wasm") {
            let has_sources = getters.iter().any(|getter| getter.component == path);
            assert!(has_sources, "no crate in plugins/ builds {}", path.display());
        }
    }
}

const LOCK: &str = r#"
package = [
    { name = "one", version = "0.1.0", dependencies = ["sdk"] },
    { name = "sdk", version = "0.1.0", dependencies = ["used"] },
    { name = "used", version = "1.0.0" },
    { name = "unused", version = "2.0.0" },
]"#;

const WORKSPACE: [(&str, &str); 8] = [
    ("Cargo.toml", "workspace.package.version = '0.1.0'\nprofile.getter.lto = true"),
    ("Cargo.lock", LOCK),
    ("wit/getter.wit", "package a:b;"),
    ("host/src/lib.rs", "// host"),
    (
        "plugins/one/Cargo.toml",
        "package.name = 'one'\nlib.crate-type = ['cdylib']\ndependencies.sdk.path = '../sdk'",
    ),
    ("plugins/one/src/lib.rs", "// one"),
    ("plugins/sdk/Cargo.toml", "package.name = 'sdk'"),
    ("plugins/sdk/src/lib.rs", "// sdk"),
];

/// The hash of the only getter in [`WORKSPACE`], with `old` replaced by `new` in every file.
fn hash_after(old: &str, new: &str) -> String {
    let root = tempfile::tempdir().unwrap();
    for (path, content) in WORKSPACE {
        fs::create_dir_all(root.path().join(Path::new(path).parent().unwrap())).unwrap();
        fs::write(root.path().join(path), content.replace(old, new)).unwrap();
    }
    let [getter] = Getter::all(root.path()).try_into().unwrap();
    getter.source_hash()
}

#[test]
fn the_hash_follows_what_a_getter_is_built_from_and_nothing_else() {
    let original = hash_after("", "");
    for (old, new, counts) in [
        ("// one", "// two", true),
        ("// sdk", "// kit", true),
        ("a:b", "a:c", true),
        ("lto = true", "lto = false", true),
        ("1.0.0", "1.0.1", true),
        ("// host", "// guest", false),
        ("2.0.0", "2.0.1", false),
        (r#"["used"]"#, r#"["used 1.0.0"]"#, false),
    ] {
        assert_eq!(hash_after(old, new) != original, counts, "{old} -> {new}");
    }
}
