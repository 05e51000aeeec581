//! `cas sync`, `cas update` and `cas.lock`.

use std::fs;
use std::sync::{Arc, Mutex};

use cas_testkit::{Outcome, Reply, Repo, Server, tar};
use insta::assert_snapshot;

use crate::Setup;

#[test]
fn the_lock_file_is_sorted_versioned_and_free_of_secrets() {
    let setup = Setup::new();
    let library = setup.server.repo("lib.git").write("a", "1").commit("first");
    setup.repo.submodule("lib", "../lib.git", &library).commit("second");
    let site = Server::http(|_| Reply::ok("text").header("etag", "\"v1\""));
    let with_login = setup.source.replace("://", "://me:hunter2@");
    setup.manifest(&[
        ("z", site.url("/file?sig=hunter2")),
        ("a/b", format!("{with_login}//sub?ref=main")),
    ]);

    setup.sync(&[]).success().never_says("hunter2");
    assert_snapshot!(Outcome::normalize(&setup.world.read("cas.lock")), @r#"
    # Written by `cas sync` and `cas update`. Commit it, and do not edit it by hand.
    version = 1

    [targets."a/b"]
    source = "git::http://127.0.0.1:[PORT]/r.git//sub?ref=main"
    getter = "git"
    revision = "17ec70a438e2d093888c9a48cd54ead4d1b1d116"
    tree = "blake3:c70086937982f102d9a10b0d6137c44e88edce1fbfb84ece5a3ad4b4d48b9d50"

    [[targets."a/b".via]]
    at = "lib"
    source = "git::http://127.0.0.1:[PORT]/lib.git?ref=484a0b15ed33e10f78ffa766c476888b3f573f6a"
    getter = "git"
    revision = "484a0b15ed33e10f78ffa766c476888b3f573f6a"

    [targets.z]
    source = "http://127.0.0.1:[PORT]/file?sig=***"
    source-digest = "blake3:4a4de8d3bddeef7ec1760c8be010f07dab4bedc7de6fbdae562efd8233ef3739"
    getter = "http"
    revision = 'etag:"v1"'
    tree = "blake3:818f76cf77d0ac65164e12338b17857b5e73b1d63d2102af2866c090d78deba6"
    "#);
    setup.world.assert_not_stored("hunter2", &["cas.toml"]);

    // The hidden part of a query may be what names the file.
    setup.manifest(&[("z", site.url("/file?sig=other")), ("a/b", "$//sub?ref=main".into())]);
    setup.sync(&["--locked"]).failure(5).stderr_has("z (its source has changed)").never_says("a/b");
}

#[test]
fn a_locked_source_that_the_store_holds_needs_no_network() {
    let setup = Setup::new();
    setup.manifest(&[("a", "$"), ("b", "$//sub")]);
    setup.sync(&[]).success();
    let lock = setup.world.read("cas.lock");
    setup.push("2");
    setup.server.take_requests();
    fs::remove_dir_all(setup.world.path("a")).unwrap();

    let results = setup.sync(&["--json"]).success().json_lines();
    assert!(
        results.len() == 2 && results.iter().all(|result| result["cache"] == "hit"),
        "{results:?}"
    );
    assert!(setup.server.requests().is_empty());
    assert_eq!((setup.version("a"), setup.world.read("cas.lock")), ("1".into(), lock));
}

#[test]
fn one_that_it_lacks_is_fetched_at_the_locked_revision() {
    let setup = Setup::new();
    setup.manifest(&[("a", "$?ref=main")]);
    setup.sync(&[]).success();
    setup.push("2");
    setup.wipe(&["a"]);

    setup.sync(&["--locked"]).success();
    assert_eq!(setup.version("a"), "1");
    // An old revision is no answer to where the branch points.
    setup.world.get_with(&format!("{}?ref=main", setup.source), "b", &["--probe-ttl=1h"]).success();
    assert_eq!(setup.version("b"), "2");
}

#[test]
fn other_content_than_the_lock_pins_is_exit_5() {
    for etag in [Some("\"same\""), None] {
        let (setup, content) = (Setup::new(), Arc::new(Mutex::new("1")));
        let served = content.clone();
        let site = Server::http(move |_| {
            let reply = Reply::ok(tar::tarball(&[("version", *served.lock().unwrap())]));
            etag.into_iter().fold(reply, |reply, etag| reply.header("etag", etag))
        });
        setup.manifest(&[("a", site.url("/x.tgz"))]);
        setup.sync(&[]).success();
        let lock = setup.world.read("cas.lock");
        *content.lock().unwrap() = "2";
        setup.wipe(&["a"]);

        setup.sync(&[]).failure(5).stderr_has("not what the lock file pins");
        assert!(!setup.world.path("a").exists());
        assert_eq!(setup.world.read("cas.lock"), lock);
        setup.world.run(["update"]).success();
        assert_eq!(setup.version("a"), "2");
    }
}

#[test]
fn update_moves_the_targets_that_it_is_given() {
    let setup = Setup::new();
    setup.repo.tag("v1.0.0");
    setup.manifest(&[("m/a", "$"), ("m/b", "$"), ("tag", "$?ref=v1.0.0")]);
    setup.sync(&[]).success();
    setup.push("2");
    setup.repo.git(&["tag", "--force", "v1.0.0"]);
    let versions = || ["m/a", "m/b", "tag"].map(|dest| setup.version(dest));

    Outcome::of(setup.world.cas(["update", "./b/"]).current_dir(setup.world.path("m"))).success();
    assert_eq!(versions(), ["1", "2", "1"]);
    setup.world.run(["update", "m/c"]).failure(2).stderr_has("`m/c` is not a target");
    setup.world.run(["update"]).success();
    assert_eq!(versions(), ["2", "2", "2"]);
}

#[test]
fn locked_fails_before_anything_changes() {
    let setup = Setup::new();
    setup.manifest(&[("a", "$"), ("b", "$")]);
    setup.sync(&[]).success();
    let lock = setup.world.read("cas.lock");
    setup.manifest(&[("b", "$//sub"), ("c", "$")]);
    assert_snapshot!(setup.sync(&["--locked"]), @r"
    exit code: 5
    --- stderr
    error: cas.lock does not match cas.toml:
      b (its source has changed)
      c (not locked)
      a (dropped)
    help: run `cas sync` without --locked, and commit cas.lock
    ");
    assert_eq!((setup.version("a"), setup.world.read("cas.lock")), ("1".into(), lock));
}

#[test]
fn a_dropped_target_goes_but_the_users_files_stay() {
    let setup = Setup::new();
    setup.manifest(&[("clean", "$"), ("extra", "$"), ("edited", "$"), ("moved", "$")]);
    setup.sync(&[]).success();
    setup.world.write("extra/.terraform/x", "mine");
    fs::remove_file(setup.world.path("edited/version")).unwrap();
    setup.world.write("edited/version", "mine");
    setup.manifest(&[("moved/down", "$")]);

    setup.sync(&[]).failure(1).stderr_has("version (changed)").stderr_has("failed: edited");
    assert!(!setup.world.path("clean").exists());
    assert_eq!(setup.world.read("extra/.terraform/x"), "mine");
    assert!(
        !setup.world.path("extra/version").exists() && !setup.world.path("moved/version").exists()
    );
    assert_eq!([setup.version("edited"), setup.version("moved/down")], ["mine", "1"]);
    assert!(setup.world.read("cas.lock").contains("edited"));

    setup.sync(&["--force"]).success();
    assert_eq!(setup.version("edited"), "mine");
    assert!(!setup.world.read("cas.lock").contains("edited"));
}

#[test]
fn a_target_that_a_colleague_dropped_goes_too() {
    let setup = Setup::new();
    setup.manifest(&[("a", "$")]);
    setup.sync(&[]).success();
    let theirs = ["cas.toml", "cas.lock"].map(|file| (file, setup.world.read(file)));
    setup.manifest(&[("a", "$"), ("b", "$")]);
    setup.sync(&[]).success();

    for (file, content) in theirs {
        setup.world.write(file, content);
    }
    setup.sync(&["--locked"]).success().stderr_has("removed b");
    assert!(!setup.world.path("b").exists());
}

#[test]
fn the_lock_file_serves_where_the_records_are_lost() {
    let setup = Setup::new();
    setup.manifest(&[("a", "$")]);
    setup.sync(&[]).success();
    fs::remove_dir_all(setup.world.path("home/.local")).unwrap();
    setup.repo.remove("sub");
    setup.push("2");
    setup.world.run(["update"]).success();
    assert_eq!(setup.world.snapshot("a").paths(), ["version"]);
}

#[test]
fn one_failure_does_not_stop_the_others() {
    let setup = Setup::new();
    setup.manifest(&[("bad-ref", "$?ref=nope"), ("bad-subdir", "$//nope"), ("good", "$")]);
    setup
        .sync(&[])
        .failure(1)
        .stderr_has("error: bad-ref: ")
        .stderr_has("error: 2 of 3 targets failed: bad-ref, bad-subdir");
    assert_eq!(setup.version("good"), "1");
    let lock = setup.world.read("cas.lock");
    assert!(lock.contains("good") && !lock.contains("bad"), "{lock}");
}

#[test]
fn a_local_directory_is_followed_unless_the_lock_may_not_change() {
    let setup = Setup::new();
    setup.world.write("module/version", "1");
    setup.manifest(&[("a", "./module")]);
    setup.sync(&[]).success();
    assert!(setup.world.read("cas.lock").contains("source = \"./module\""));
    setup.sync(&["--locked", "--offline"]).success();

    setup.world.write("module/version", "2");
    setup.sync(&["--locked"]).failure(5);
    setup.sync(&[]).success();
    assert_eq!(setup.version("a"), "2");
}

#[test]
fn a_lock_file_that_cannot_be_trusted_changes_nothing() {
    let setup = Setup::new();
    setup.manifest(&[("a", "$")]);
    setup.sync(&[]).success();
    let lock = setup.world.read("cas.lock");
    for (broken, message) in [
        (
            lock.replace("version = 1", "version = 3\nnew = true"),
            "has version 3, and this cas reads 1",
        ),
        (lock.replace("getter", "<<<<<<< HEAD\ngetter"), "cas.lock:6: "),
        (lock.replace("targets.a", "targets.'../a'"), "outside the project"),
    ] {
        setup.world.write("cas.lock", &broken);
        setup.sync(&[]).failure(2).stderr_has(message);
        assert_eq!(setup.world.read("cas.lock"), broken);
    }

    let from_windows = lock.replace('\n', "\r\n");
    setup.world.write("cas.lock", &from_windows);
    setup.sync(&[]).success();
    assert_eq!(setup.world.read("cas.lock"), from_windows);
}

#[test]
fn a_committed_target_loses_what_its_source_dropped() {
    let setup = Setup::new();
    setup.repo.tag("v1").remove("sub").commit("second");
    setup.manifest(&[("a", "$?ref=v1"), ("deep/er/b", "$?ref=v1")]);
    setup.sync(&[]).success();
    setup.wipe(&[]);
    setup.world.run(["status"]).failure(1).stdout_has("a: cannot be compared");

    setup.manifest(&[("a", "$?ref=main"), ("deep", "$?ref=main")]);
    setup.sync(&[]).success().never_says("warning");
    for dest in ["a", "deep"] {
        assert_eq!(setup.world.snapshot(dest).paths(), ["version"]);
    }
}

#[test]
fn a_new_validator_for_the_locked_content_leaves_the_lock_alone() {
    let (setup, etags) = (Setup::new(), Mutex::new(0..));
    let site = Server::http(move |_| {
        Reply::ok("same").header("etag", etags.lock().unwrap().next().unwrap())
    });
    setup.manifest(&[("a", site.url("/file"))]);
    setup.sync(&[]).success();
    let lock = setup.world.read("cas.lock");
    setup.wipe(&["a"]);
    setup.sync(&[]).success();
    assert_eq!(setup.world.read("cas.lock"), lock);
    setup.world.run(["update", "--offline"]).failure(3);
}

#[test]
fn local_sources_lock_alike_on_every_machine() {
    let setup = Setup::new();
    let library = Repo::init(setup.world.path("tmp/lib")).write("a", "1").commit("first");
    Repo::init(setup.world.path("tmp/top")).submodule("lib", "../lib", &library).commit("first");
    setup.manifest(&[
        ("a", "git::./tmp/top"),
        ("all", "."),
        ("x", ".//tmp/lib"),
        ("y", ".//tmp/top"),
    ]);
    setup.sync(&[]).success();
    setup.sync(&["--locked"]).success();
    assert_eq!(setup.world.read("x/a"), "1");
    assert!(setup.world.path("y/.gitmodules").exists());
    assert!(setup.world.read("cas.lock").contains("source = \"git::./tmp/lib?ref="));
}
