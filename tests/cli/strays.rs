//! `cas get` removes only what it can show that it placed, and names whatever else it finds.

use crate::Setup;

const V1: &[(&str, &str)] = &[("main.tf", "1"), ("old.tf", "2"), ("dropped/deep/x.tf", "3")];
const V2: &[(&str, &str)] = &[("main.tf", "1")];

/// As a CI cache does it: `out` comes back from a tar, with no store and no records.
const RESTORE: &str =
    "tar -cf tmp/out.tar out && rm -r out store home/.local && tar -xf tmp/out.tar";

#[test]
fn a_target_without_a_record_loses_the_files_that_the_new_tree_lacks() {
    for script in
        [RESTORE, "rm -r home/.local", "for f in home/.local/state/cas/*/*; do : >$f; done"]
    {
        let setup = Setup::fetched(V1);
        setup.world.sh(script);
        setup.world.get(&setup.release(V2), "out").success();
        setup.assert_holds("out", V2);
    }
}

#[test]
fn a_moved_target_is_updated() {
    let setup = Setup::fetched(V1);
    let files = [("main.tf", "changed"), ("new.tf", "4")];
    setup.world.sh("mv out moved");
    setup.world.get(&setup.release(&files), "moved").success();
    setup.assert_holds("moved", &files);
}

#[test]
fn files_that_cannot_be_told_from_the_users_stay_and_are_named() {
    let setup = Setup::fetched(V1);
    setup.world.sh("cp -R out copy && echo -n mine >copy/mine.tf");
    let outcome = setup.world.get(&setup.release(V2), "copy");
    for name in ["warning", "old.tf", "dropped", "mine.tf"] {
        outcome.success().stderr_has(name);
    }
    setup.assert_holds("copy", &[V1, &[("mine.tf", "mine")]].concat());
}

#[test]
fn a_file_that_was_edited_in_a_restored_target_is_not_taken_for_a_placed_one() {
    let setup = Setup::fetched(V1);
    setup.world.sh(RESTORE);
    setup.world.sh("cp -p out/old.tf tmp/was && chmod u+w out/old.tf && printf x >out/old.tf");
    setup.world.sh("chmod u-w out/old.tf && touch -r tmp/was out/old.tf");
    setup.world.get(&setup.release(V2), "out").success().stderr_has("old.tf");
    setup.assert_holds("out", &[("main.tf", "1"), ("old.tf", "x")]);
}

#[test]
fn the_users_files_in_a_recorded_target_are_named_whether_or_not_it_changes() {
    let setup = Setup::fetched(V1);
    setup.world.write("out/override.tf", "mine");
    setup.world.write("out/dropped/deep/notes", "mine");
    for source in
        [setup.source.clone() + "?ref=" + &setup.repo.rev_parse("HEAD"), setup.release(V2)]
    {
        let outcome = setup.world.get(&source, "out");
        outcome.success().stderr_has("warning").stderr_has("override.tf").stderr_has("dropped");
    }
    let mine = [("override.tf", "mine"), ("dropped/deep/notes", "mine")];
    setup.assert_holds("out", &[V2, &mine].concat());
}

#[test]
fn what_cas_placed_for_something_else_inside_a_target_is_not_touched() {
    let setup = Setup::fetched(V1);
    let Setup { world, source, .. } = &setup;
    let tools = ["out/.terraform/modules/m", "out/sub/.terragrunt-cache/m", "out/clone"];
    for dest in tools {
        world.get(source, dest).success();
    }
    world.sh("git init -q out/clone && rm -r home/.local");
    world.get(source, "out/nested").success();

    world.get(&setup.release(V2), "out").success();
    assert!(!world.path("out/old.tf").exists());
    for dest in tools.into_iter().chain(["out/nested"]) {
        setup.assert_holds(dest, V1);
    }
}

#[test]
fn a_directory_that_only_holds_other_targets_is_not_one_itself() {
    let setup = Setup::new(V1);
    let Setup { world, source, .. } = &setup;
    world.get(source, "vendor/a").success();
    for script in ["true", "rm -r home/.local"] {
        world.sh(script);
        world.get(source, "vendor").failure(1).stderr_has("cas did not fill it");
        setup.assert_holds("vendor/a", V1);
    }
    world.get_with(source, "vendor", &["--force"]).success();
    setup.assert_holds("vendor/a", V1);
}

#[test]
fn a_copy_that_kept_its_dates_is_the_users() {
    let setup = Setup::fetched(V1);
    let Setup { world, source, .. } = &setup;
    world.write("other/a", "another source");
    world.get("./other", "out/plugins/nested").success();
    world.sh("cp -p out/main.tf out/main.orig && cp -a out saved && mv saved out/ && rm -r out/saved/[mp]*[gs]");
    world.sh("mv out moved");
    let before = world.snapshot("moved");
    for flags in [&[][..], &["--force"]] {
        world.sh("rm -rf home/.local");
        let outcome = world.get_with(source, "moved", flags);
        outcome.success().stderr_has("main.orig, plugins/, saved/");
        world.snapshot("moved").assert_eq(&before);
    }
}

#[test]
fn what_is_removed_on_the_word_of_its_date_is_named() {
    let setup = Setup::fetched(V1);
    setup.world.sh(RESTORE);
    let outcome = setup.world.get(&setup.release(V2), "out");
    outcome.success().stderr_has("removed: dropped/deep/x.tf, old.tf");
}

#[test]
fn an_edit_that_keeps_the_date_is_not_taken_for_the_work_of_a_power_cut() {
    let padded = format!("start{}end", "\0".repeat(2000));
    for edit in ["echo mine >>out/a", "printf S | dd of=out/a conv=notrunc", "chmod +x out/a"] {
        let setup = Setup::new(&[("a", &padded)]);
        setup.world.get_with(&setup.source, "out", &["--mutable"]).success();
        setup.world.sh(&format!("cp -p out/a tmp/was && {edit} && touch -r tmp/was out/a"));
        let outcome = setup.world.get_with(&setup.source, "out", &["--mutable"]);
        outcome.failure(1).stderr_has("a (changed)");
    }
}
