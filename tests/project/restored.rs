//! A target that a CI cache restores on a machine with no records, under a newer lock file.

use crate::Setup;

/// Syncs `out`, saves it with `tar`, locks the commit that `change` prepares, and restores `out`.
fn restored(flags: &[&str], change: impl FnOnce(&Setup)) -> Setup {
    let setup = Setup::new();
    setup.repo.write("old.tf", "old").commit("more");
    setup.manifest(&[("out", "$")]);
    setup.sync(flags).success();
    setup.world.sh("tar -cf cache.tar out");
    change(&setup);
    setup.repo.commit("next");
    setup.world.run(["update"].iter().chain(flags)).success();
    setup.wipe(&["out"]);
    setup.world.sh("tar -xf cache.tar");
    setup
}

#[track_caller]
fn assert_syncs(setup: &Setup) {
    setup.sync(&["--locked"]).success();
    cas_testkit::assert_same_tree(setup.world.path("out"), setup.repo.path());
    setup.world.run(["status"]).success();
}

#[test]
fn a_file_that_the_new_version_deletes_goes() {
    assert_syncs(&restored(&[], |setup| _ = setup.repo.remove("old.tf")));
}

#[test]
fn a_directory_goes_and_a_changed_file_is_replaced() {
    assert_syncs(&restored(&[], |setup| _ = setup.repo.remove("sub").write("version", "2")));
}

#[test]
fn the_two_versions_need_have_no_path_in_common() {
    assert_syncs(&restored(&[], |setup| _ = setup.repo.remove(".").write("new.tf", "new")));
}

#[test]
fn a_writable_copy_that_cannot_be_told_from_the_users_file_is_named() {
    let setup = restored(&["--mutable"], |setup| _ = setup.repo.remove("old.tf"));
    setup.sync(&["--locked", "--mutable"]).success().stderr_has("warning").stderr_has("old.tf");
    assert_eq!(setup.world.read("out/old.tf"), "old");
}

#[test]
fn the_users_file_outlives_the_update_and_the_target_and_is_named_both_times() {
    let setup = restored(&[], |setup| _ = setup.repo.remove("old.tf"));
    setup.world.write("out/mine.tf", "mine");
    setup.sync(&["--locked"]).success().stderr_has("mine.tf");
    assert_eq!(setup.world.snapshot("out").paths(), ["mine.tf", "sub/main.tf", "version"]);
    setup.world.write("cas.toml", "[sources]");
    setup.sync(&[]).success().stderr_has("mine.tf");
    assert_eq!(setup.world.snapshot("out").paths(), ["mine.tf"]);
}
