//! Renaming a target moves no pin, and costs nothing if the new target fails.

use crate::Setup;

/// A project with `dest` locked to version 1 of a branch that has since moved on.
fn behind(dest: &str) -> Setup {
    let setup = Setup::new();
    setup.manifest(&[(dest, "$?ref=main")]);
    setup.sync(&[]).success();
    setup.push("2");
    setup
}

#[test]
fn a_renamed_target_keeps_its_pin() {
    for flags in [&[][..], &["--offline"]] {
        let setup = behind("old");
        let lock = setup.world.read("cas.lock");
        setup.server.take_requests();
        setup.manifest(&[("new", "$?ref=main")]);
        setup.sync(flags).success();
        assert_eq!(setup.version("new"), "1");
        assert_eq!(setup.world.read("cas.lock"), lock.replace("targets.old", "targets.new"));
        assert!(!setup.world.path("old").exists() && setup.server.requests().is_empty());
    }
}

#[test]
fn a_second_target_of_a_locked_source_takes_its_pin_until_it_is_updated() {
    let setup = behind("first");
    setup.wipe(&[]);
    setup.manifest(&[("first", "$?ref=main"), ("second", "$?ref=main")]);
    setup.sync(&[]).success();
    assert_eq!(setup.version("second"), "1");
    setup.world.run(["update", "second"]).success();
    assert_eq!([setup.version("first"), setup.version("second")], ["1", "2"]);
}

#[test]
fn nothing_is_removed_while_the_replacement_cannot_be_fetched() {
    for (old, new) in [("old", "new"), ("lib", "lib/inner"), ("lib/inner", "lib")] {
        let setup = behind(old);
        let (lock, files) = (setup.world.read("cas.lock"), setup.world.snapshot(old));
        setup.world.sh("rm -r store");
        setup.manifest(&[(new, "$?ref=main")]);
        setup.sync(&["--offline"]).failure(3);
        setup.world.snapshot(old).assert_eq(&files);
        assert_eq!(setup.world.read("cas.lock"), lock);

        setup.sync(&[]).success();
        setup.world.snapshot(new).assert_eq(&files);
        assert!(!setup.world.path(old).join("version").exists());
    }
}

#[test]
fn an_overlapping_target_stays_if_the_store_has_the_listing_but_not_the_files() {
    let setup = behind("lib");
    setup.world.sh("rm -r store/blobs/* store/git");
    setup.manifest(&[("lib/inner", "$?ref=main")]);
    setup.sync(&["--offline"]).failure(3);
    assert_eq!(setup.version("lib"), "1");
}

#[test]
fn a_dropped_target_and_its_entry_stay_while_any_new_target_fails() {
    let setup = behind("old");
    setup.manifest(&[("fine", "$//sub"), ("broken", "$?ref=no-such-ref")]);
    setup.sync(&[]).failure(1);
    assert_eq!([setup.version("old"), setup.world.read("fine/main.tf")], ["1", "sub"]);
    assert!(setup.world.read("cas.lock").contains("targets.old"));

    setup.manifest(&[("fine", "$//sub")]);
    setup.sync(&[]).success();
    assert!(
        !setup.world.path("old").exists() && !setup.world.read("cas.lock").contains("targets.old")
    );
}

#[test]
fn renamed_targets_of_one_source_each_keep_their_own_pin_or_say_that_they_cannot() {
    let setup = behind("v/prod");
    let name = |prod, stage| setup.manifest(&[(prod, "$?ref=main"), (stage, "$?ref=main")]);
    name("v/prod", "v/stage");
    setup.world.run(["update", "v/stage"]).success();
    name("w/prod", "w/stage");
    setup.sync(&[]).success();
    assert_eq!([setup.version("w/prod"), setup.version("w/stage")], ["1", "2"]);

    name("a", "b");
    setup.sync(&[]).failure(1).stderr_has("rename one target at a time");
    assert_eq!([setup.version("w/prod"), setup.version("w/stage")], ["1", "2"]);
}

#[test]
fn a_target_that_made_way_for_one_that_is_refused_comes_back() {
    let setup = behind("vendor/m");
    let lock = setup.world.read("cas.lock");
    setup.world.write("vendor/README", "mine");
    setup.manifest(&[("vendor", "$?ref=main")]);
    setup.sync(&[]).failure(1).stderr_has("cas did not fill it").never_says("removed");
    assert_eq!((setup.version("vendor/m"), setup.world.read("cas.lock")), ("1".into(), lock));
}

#[test]
fn what_a_killed_run_left_beside_a_target_goes_when_that_is_dropped() {
    let setup = behind("v/m");
    let staging = format!("v/.cas-staging-{}", &blake3::hash(b"m").to_hex()[..16]);
    setup.world.sh(&format!("mv v/m {staging} && rm cas.lock"));
    setup.manifest(&[("w", "$?ref=main")]);
    setup.sync(&[]).success();
    assert!(!setup.world.path(staging).exists());
}
