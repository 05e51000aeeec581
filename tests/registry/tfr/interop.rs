//! The real `tofu get` and `cas` agree on one registry.

use cas_testkit::{Reply, Snapshot};
use serde_json::json;

use super::configuration::{PLACES, alias, private};
use super::{CHOICES, RELEASES, Registry, download};
use crate::{get_by, packed_module, tofu_get};

/// The tree that both get, or none if both fail.
#[track_caller]
fn agreed(registry: &Registry, subdir: &str, constraint: &str) -> Option<Snapshot> {
    let (world, source) = (&registry.world, registry.source(subdir));
    let ours = world.get_with(&format!("{source}?version={constraint}"), "out", &["--refresh"]);
    match tofu_get(world, source.trim_start_matches("tfr://"), Some(constraint)) {
        Ok(theirs) => {
            ours.success();
            world.snapshot("out").assert_eq(&theirs);
            Some(theirs)
        }
        Err(theirs) => {
            assert_ne!(ours.code, 0, "only tofu failed on `{constraint}`:\n{theirs}");
            None
        }
    }
}

#[test]
#[ignore = "needs tofu: run cargo xtask interop"]
fn tofu_chooses_the_same_versions() {
    let registry = Registry::with(&RELEASES);
    for (constraint, expected) in CHOICES {
        assert_eq!(agreed(&registry, "", constraint).is_some(), expected.is_some(), "{constraint}");
    }
    registry.list(&["v1.2.7", "1.2"]);
    for constraint in ["1.2.7", "1.2.0"] {
        assert!(agreed(&registry, "", constraint).is_some(), "{constraint}");
    }
}

#[test]
#[ignore = "needs tofu: run cargo xtask interop"]
fn tofu_follows_each_form_of_location_to_the_same_tree() {
    let registry = Registry::with(&["1.0.0"]);
    registry.site.file("/a.tar.gz", packed_module("tar", "tar.gz").0);
    registry.site.file("/v1/modules/acme/vpc/aws/b.zip", packed_module("zip", "zip").0);
    for (location, subdir) in [
        (&*registry.in_git("", "1.0.0"), "//modules/net"),
        (&registry.in_git("//modules", "1.0.0"), "//net"),
        (&registry.site.url("/a.tar.gz"), ""),
        ("/a.tar.gz//modules", "//net"),
        ("../b.zip", ""),
    ] {
        registry.locate("1.0.0", location);
        let by_header = agreed(&registry, subdir, "1.0.0").expect(location);
        registry.site.json(&download("1.0.0"), json!({"location": location}));
        assert_eq!(agreed(&registry, subdir, "1.0.0"), Some(by_header));
    }
}

#[test]
#[ignore = "needs tofu: run cargo xtask interop"]
fn tofu_reads_the_same_token() {
    let mut registry = Registry::with(&["1.0.0"]);
    registry.site.guard(|request| {
        (request.header("authorization") != Some("Bearer s3cret")).then(|| Reply::status(401))
    });
    assert_eq!(agreed(&registry, "", "1.0.0"), None);
    registry.world.set_env(format!("TF_TOKEN_127_0_0_1:{}", registry.site.port()), "s3cret");
    assert!(agreed(&registry, "", "1.0.0").is_some());
}

/// Fails unless `tool` and `cas` get one tree for the module on `host`.
#[track_caller]
fn assert_same_as(tool: &str, registry: &Registry, host: &str) {
    let (world, module) = (&registry.world, format!("{host}/acme/vpc/aws"));
    let theirs = get_by(tool, world, &module, Some("1.0.0"));
    let theirs = theirs.unwrap_or_else(|outcome| panic!("{tool} failed:\n{outcome}"));
    world.get(&format!("tfr://{module}"), "out").success();
    world.snapshot("out").assert_eq(&theirs);
}

#[test]
#[ignore = "needs tofu and terraform: run cargo xtask interop"]
fn both_tools_read_the_same_configuration() {
    for tool in ["tofu", "terraform"] {
        let places =
            PLACES.iter().filter(|(place, _)| tool == "tofu" || !place.starts_with("tofu"));
        for (place, prepare) in places {
            println!("{tool}: {place}");
            let mut registry = private();
            prepare(&mut registry);
            assert_same_as(tool, &registry, &registry.site.authority());
        }
        let registry = private();
        assert_same_as(tool, &registry, &alias(&registry).authority());
    }
}

#[test]
#[ignore = "needs tofu and terraform: run cargo xtask interop"]
fn both_tools_ask_a_location_that_has_no_extension() {
    let registry = Registry::with(&["1.0.0"]);
    registry.locate_behind_pointers();
    for tool in ["tofu", "terraform"] {
        assert_same_as(tool, &registry, &registry.site.authority());
    }
}
