//! The manifest's digest is the key.

use std::fs;

use cas_testkit::Reply;

use super::artifact::Artifact;
use super::{Registry, manifest};

#[test]
fn an_unchanged_tag_costs_one_head_and_a_moved_one_is_fetched() {
    let registry = Registry::new();
    let [(first, first_tree), (second, second_tree)] = ["1", "2"].map(Artifact::module);
    registry.push("v1.0.0", &first);
    assert_eq!(registry.get("?tag=v1.0.0", &first_tree)["cache"], "miss");
    registry.site.take_requests();
    assert_eq!(registry.get("?tag=v1.0.0", &first_tree)["cache"], "hit");
    assert_eq!(registry.site.take_lines(), [format!("HEAD {}", manifest("v1.0.0"))]);

    registry.push("v1.0.0", &second);
    assert_eq!(registry.get("?tag=v1.0.0", &second_tree)["cache"], "miss");
}

#[test]
fn once_cached_a_digest_needs_no_network_and_a_tag_works_offline() {
    let registry = Registry::new();
    let (module, tree) = Artifact::module("1");
    let digest = registry.push("latest", &module);
    registry.get("", &tree);
    let connections = registry.site.connections();

    assert_eq!(registry.get(&format!("?digest={digest}"), &tree)["cache"], "hit");
    registry.world.get_with(&registry.source(""), "offline", &["--offline"]).success();
    registry.world.snapshot("offline").assert_eq(&tree);
    registry.world.get_with(&registry.source("?tag=other"), "other", &["--offline"]).failure(3);
    assert_eq!(registry.site.connections(), connections);
}

#[test]
fn a_probe_prints_the_digest_to_pin() {
    let registry = Registry::new();
    let digest = registry.push("latest", &Artifact::module("1").0);
    registry.world.run(["probe", &registry.source("")]).success().stdout_has(&digest);
    assert_eq!(registry.site.bytes_sent(), 0);
}

#[test]
fn a_mirror_shares_the_tree() {
    let (registry, mirror) = (Registry::new(), Registry::new());
    let (module, tree) = Artifact::module("1");
    registry.push("latest", &module);
    mirror.push("other", &module);
    registry.get("", &tree);
    let world = registry.world.trusting(&mirror.ca);
    assert_eq!(world.get(&mirror.source("?tag=other"), "mirrored").json()["cache"], "hit");
    assert_eq!(mirror.site.bytes_sent(), 0);
}

#[test]
fn a_registry_that_refuses_head_or_states_no_digest_still_gives_hits() {
    for head_status in [200, 405] {
        let registry = Registry::new();
        let (module, tree) = Artifact::module("1");
        let digest = registry.push("latest", &module);
        registry.site.page(&manifest("latest"), move |request| match &*request.method {
            "HEAD" => Reply::status(head_status),
            _ => Reply::ok(module.bytes()),
        });
        assert_eq!(registry.get("", &tree)["revision"], digest);
        assert_eq!(registry.get("", &tree)["cache"], "hit");
    }
}

#[test]
fn a_manifest_deleted_after_the_probe_gives_way_to_the_current_one() {
    let registry = Registry::new();
    let [(old, _), (new, tree)] = ["1", "2"].map(Artifact::module);
    let (gone, current) = (old.digest(), registry.push("latest", &new));
    let stated = gone.clone();
    registry.site.guard(move |request| {
        (request.method == "HEAD").then(|| Reply::ok("").header("Docker-Content-Digest", &stated))
    });
    assert_eq!(registry.get("", &tree)["revision"], current);
    let pinned = registry.source(&format!("?digest={gone}"));
    registry.world.get_with(&pinned, "old", &["--offline"]).failure(3);
}

#[test]
fn a_lock_file_keeps_the_digest_of_a_tag_that_moves() {
    let registry = Registry::new();
    let world = &registry.world;
    let [(first, first_tree), (second, second_tree)] = ["1", "2"].map(Artifact::module);
    world.write("cas.toml", format!("[sources]\nvpc = '{}'", registry.source("")));
    let digest = registry.push("latest", &first);
    world.run(["sync"]).success();
    assert!(world.read("cas.lock").contains(&digest));

    registry.push("latest", &second);
    fs::remove_dir_all(world.path("vpc")).unwrap();
    world.run(["sync", "--locked", "--store", "empty"]).success();
    world.snapshot("vpc").assert_eq(&first_tree);
    world.run(["update"]).success();
    world.snapshot("vpc").assert_eq(&second_tree);
}
