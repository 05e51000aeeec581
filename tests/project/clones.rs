//! A sync changes no clone unasked.

use cas_testkit::Snapshot;

use crate::Setup;

const NO_TARGETS: &[(&str, &str)] = &[];

/// A project whose target `out` has given way to a clone of the locked commit, and what that holds.
fn cloned() -> (Setup, Snapshot) {
    let setup = Setup::new();
    setup.manifest(&[("out", "$")]);
    setup.sync(&[]).success();
    setup.world.sh(&format!("rm -r out && git clone -q {} out", setup.source));
    let files = setup.world.snapshot("out");
    (setup, files)
}

#[test]
fn a_clone_in_the_place_of_a_dropped_target_stays_and_is_named() {
    for flags in [&[][..], &["--force"]] {
        let (setup, files) = cloned();
        setup.manifest(NO_TARGETS);
        let outcome = setup.sync(flags);
        setup.world.snapshot("out").assert_eq(&files);
        outcome.success().stderr_has("warning").stderr_has("out");
        assert!(!setup.world.read("cas.lock").contains("out"));
    }
}

#[test]
fn so_does_a_clone_deeper_in_a_dropped_target() {
    let setup = Setup::new();
    setup.manifest(&[("out", "$")]);
    setup.sync(&[]).success();
    setup.world.sh("git init -q out/sub");
    setup.manifest(NO_TARGETS);
    let outcome = setup.sync(&[]);
    assert_eq!(setup.world.snapshot("out").paths(), ["sub/main.tf"]);
    outcome.success().stderr_has("sub");
}

#[test]
fn an_update_stops_at_a_clone_of_the_locked_commit() {
    let (setup, files) = cloned();
    let lock = setup.world.read("cas.lock");
    setup.repo.remove("sub");
    setup.push("2");
    setup.world.run(["update"]).failure(1).stderr_has("out");
    setup.world.snapshot("out").assert_eq(&files);
    assert_eq!(setup.world.read("cas.lock"), lock);

    setup.world.run(["update", "--force"]).success();
    assert_eq!([setup.version("out"), setup.world.read("out/sub/main.tf")], ["2", "sub"]);
}
