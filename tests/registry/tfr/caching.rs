//! What is recorded, locked and shared of a redirect.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use cas_testkit::Reply;

use super::{Registry, VERSIONS, download};
use crate::packed_module;

#[test]
fn a_module_shares_the_cache_of_its_repository() {
    let registry = Registry::with(&["1.0.0"]);
    let direct = registry.world.get(&registry.in_git("", "1.0.0"), "direct").json();
    let listed = registry.world.get(&registry.source("?version=1.0.0"), "listed").json();
    assert_eq!((&listed["tree"], &listed["cache"]), (&direct["tree"], &"hit".into()));
    assert_eq!(registry.git.fetches(), 1);
}

#[test]
fn an_exact_version_is_not_asked_for_again_however_it_is_spelt() {
    let registry = Registry::with(&["1.0.0"]);
    registry.get("?version=1.0.0", &[]);
    registry.site.take_requests();
    assert_eq!(registry.get("?version== v1.0.0", &[]), "1.0.0");
    assert_eq!(registry.site.take_lines(), [""; 0]);
}

#[test]
fn a_range_follows_new_releases() {
    let registry = Registry::with(&["1.0.0", "1.1.0"]);
    registry.list(&["1.0.0"]);
    assert_eq!(registry.get("?version=~> 1.0", &[]), "1.0.0");
    registry.list(&["1.0.0", "1.1.0"]);
    assert_eq!(registry.get("?version=~> 1.0", &[]), "1.1.0");
}

#[test]
fn a_probe_shows_the_version_and_moves_no_content() {
    let registry = Registry::with(&["1.0.0"]);
    registry.world.run(["probe", &registry.source("")]).success().stdout_has("1.0.0");
    assert_eq!(registry.git.fetches(), 0);
}

#[test]
fn a_recorded_redirect_works_offline() {
    let registry = Registry::with(&["1.0.0"]);
    registry.get("?version=~> 1.0", &[]);
    let connections = || (registry.site.connections(), registry.git.connections());
    let before = connections();
    assert_eq!(registry.get("//modules/net?version=~> 1.0", &["--offline"]), "net 1.0.0");
    registry.world.get_with(&registry.source("?version=2.0.0"), "other", &["--offline"]).failure(3);
    assert_eq!(connections(), before);
}

#[test]
fn a_lock_file_keeps_its_version_until_it_is_updated() {
    let registry = Registry::with(&["1.0.0", "1.1.0"]);
    let world = &registry.world;
    world.write("cas.toml", format!("[sources]\nvpc = '{}'", registry.source("?version=~> 1.0")));
    registry.list(&["1.0.0"]);
    world.run(["sync"]).success();
    registry.list(&["1.0.0", "1.1.0"]);

    fs::remove_dir_all(world.path("vpc")).unwrap();
    world.run(["sync", "--locked", "--offline"]).success();
    assert_eq!(world.read("vpc/main.tf"), "# 1.0.0\n");

    fs::remove_dir_all(world.path("vpc")).unwrap();
    registry.site.take_requests();
    world.run(["sync", "--locked", "--store", "empty"]).success();
    assert_eq!(world.read("vpc/main.tf"), "# 1.0.0\n");
    assert!(registry.site.requests().iter().all(|request| request.path() != VERSIONS));

    world.run(["update"]).success();
    assert_eq!(world.read("vpc/main.tf"), "# 1.1.0\n");
}

#[test]
fn a_location_that_works_once_and_has_no_validator_is_asked_for_each_time() {
    let registry = Registry::with(&["1.0.0"]);
    for serial in ["1", "2"] {
        let path = format!("/a.zip?X-Amz-Signature={serial}");
        registry.locate("1.0.0", &path);
        let zip = packed_module("same", "zip").0;
        registry.site.page("/a.zip", move |request| {
            if request.target == path { Reply::ok(zip.clone()) } else { Reply::status(403) }
        });
        assert_eq!(registry.get("?version=1.0.0", &[]), "same");
    }
}

#[test]
fn a_signed_location_is_never_stored_and_is_asked_for_afresh() {
    static ISSUED: AtomicUsize = AtomicUsize::new(0);
    let query = |serial| format!("X-Amz-Signature=s1gned{serial}");

    let registry = Registry::with(&["1.0.0"]);
    registry.site.page(&download("1.0.0"), move |_| {
        let serial = ISSUED.fetch_add(1, Ordering::SeqCst) + 1;
        Reply::status(204).header("X-Terraform-Get", format!("/a.zip?{}", query(serial)))
    });
    let zip = packed_module("signed", "zip").0;
    registry.site.page("/a.zip", move |request| {
        let is_current = request.query() == query(ISSUED.load(Ordering::SeqCst));
        if is_current { Reply::ok(zip.clone()).header("ETag", "\"1\"") } else { Reply::status(403) }
    });

    let world = &registry.world;
    world.write("cas.toml", format!("[sources]\nvpc = '{}'", registry.source("?version=1.0.0")));
    for store in ["first", "first", "second"] {
        world.run(["sync", "-v", "--store", store]).success().never_says("s1gned");
        assert_eq!(world.read("vpc/main.tf"), "# signed\n");
        fs::remove_dir_all(world.path("vpc")).unwrap();
        ISSUED.fetch_add(1, Ordering::SeqCst);
    }
    for flags in [&["--store", "first"][..], &["--store", "first", "--offline"]] {
        assert_eq!(registry.get("?version=1.0.0", flags), "signed");
    }
    world.assert_not_stored("s1gned", &[]);
}

/// A registry whose link is `/v1/object/` and `token` with a serial number. Only the newest works.
fn signing_in_paths(token: &'static str) -> (Registry, Arc<AtomicUsize>) {
    let (registry, issued) = (Registry::with(&["1.0.0"]), Arc::new(AtomicUsize::new(0)));
    let (serial, tarball) = (Arc::clone(&issued), packed_module("signed", "tar.gz").0);
    registry.site.guard(move |request| {
        let link = |serial| format!("/v1/object/{token}{serial}");
        if request.path() == download("1.0.0") {
            let link = link(serial.fetch_add(1, Ordering::SeqCst) + 1);
            return Some(Reply::status(204).header("X-Terraform-Get", link + "?archive=tgz"));
        }
        let is_current = request.path() == link(serial.load(Ordering::SeqCst));
        is_current.then(|| Reply::ok(tarball.clone()).header("ETag", "\"1\""))
    });
    (registry, issued)
}

const TOKEN: &str = "dmF1bHQ6djI6c2lnbmVkLWZvci1vbmUtZG93bmxvYWQtb25seS1hbmQtbm8tbW9yZQ";

#[test]
fn a_signature_in_the_path_is_never_shown_or_stored() {
    let (registry, issued) = signing_in_paths(TOKEN);
    let (world, source) = (&registry.world, registry.source("?version=1.0.0"));
    world.write("cas.toml", format!("[sources]\nvpc = '{source}'"));
    world.run(["sync", "-v", "--audit-log", "log"]).success().never_says(TOKEN);
    assert!(world.read("cas.lock").contains("/v1/object/***?archive=tgz"));

    issued.fetch_add(1, Ordering::SeqCst);
    assert_eq!(world.get(&source, "out").json()["cache"], "hit");
    assert_eq!(registry.get("?version=1.0.0", &["--offline"]), "signed");
    world.run(["probe", &source]).success().never_says(TOKEN);
    world.run(["sync", "--locked", "--store", "empty"]).success();
    world.assert_not_stored(TOKEN, &[]);
}

#[test]
fn a_lock_file_that_holds_an_expired_link_still_passes() {
    let (registry, _) = signing_in_paths(TOKEN);
    let world = &registry.world;
    world.write("cas.toml", format!("[sources]\nvpc = '{}'", registry.source("?version=1.0.0")));
    world.run(["sync"]).success();
    let old = world.read("cas.lock").replace("***", &format!("{TOKEN}0"));
    world.write("cas.lock", &old);
    for store in ["store", "empty"] {
        fs::remove_dir_all(world.path("vpc")).unwrap();
        world.run(["sync", "--locked", "--store", store]).success();
        assert_eq!(
            (world.read("vpc/main.tf"), &world.read("cas.lock")),
            ("# signed\n".into(), &old)
        );
    }
}

#[test]
fn a_recorded_link_that_has_expired_is_asked_for_again() {
    let (registry, issued) = signing_in_paths("short");
    registry.get("?version=1.0.0", &[]);
    issued.fetch_add(1, Ordering::SeqCst);
    assert_eq!(registry.get("?version=1.0.0", &[]), "signed");
}

#[test]
fn a_rule_that_names_a_hidden_part_of_a_link_allows_it_on_every_run() {
    let (registry, _) = signing_in_paths(TOKEN);
    let (world, source) = (&registry.world, registry.source("?version=1.0.0"));
    let allowed = registry.site.url(&format!("/v1/object/{TOKEN}*"));
    world.write("policy.toml", format!("sources.allow = ['tfr://*:*', '{allowed}']"));
    world.write("cas.toml", format!("[sources]\nvpc = '{source}'"));
    for command in [&["sync"][..], &["sync", "--locked"], &["get", &source, "out"]] {
        world.run(command.iter().chain(&["--policy", "policy.toml"])).success();
    }
    world.write("policy.toml", "sources.allow = ['tfr://*:*']");
    world.run(["sync", "--locked", "--policy", "policy.toml"]).failure(4).never_says(TOKEN);
}

#[test]
fn a_sparse_fetch_takes_only_the_subdirectory_that_a_version_lives_in() {
    let registry = Registry::with(&["1.0.0"]);
    registry.git.repo("vpc").config("uploadpack.allowFilter", "true");
    registry.locate("1.0.0", &registry.in_git("//modules", "1.0.0"));
    assert_eq!(registry.get("//net?version=1.0.0", &["--sparse"]), "net 1.0.0");
    assert_eq!(registry.get("//net?version=1.0.0", &["--offline"]), "net 1.0.0");
    registry.world.get_with(&registry.in_git("", "1.0.0"), "whole", &["--offline"]).failure(3);
}
