//! `cas get` changes no clone unasked.

use crate::Setup;

const V1: &[(&str, &str)] = &[("a", "1"), ("sub/b", "2"), ("sub/c", "3")];

#[test]
fn a_target_that_became_a_clone_is_changed_only_by_force_and_loses_no_file() {
    // The last is what a submodule or a second work tree has.
    for script in ["git init -q out", "git init -q out/sub", "echo 'gitdir: ../x' >out/sub/.git"] {
        let setup = Setup::fetched(V1);
        setup.world.sh(script);
        let next = setup.release(&[("a", "1"), ("sub/b", "changed")]);
        setup.world.get(&next, "out").failure(1).stderr_has("out").stderr_has("--force");
        setup.assert_holds("out", V1);

        setup.world.get_with(&next, "out", &["--force"]).success();
        setup.assert_holds("out", &[("a", "1"), ("sub/b", "changed"), ("sub/c", "3")]);
    }
}

#[test]
fn a_file_is_neither_added_to_a_clone_nor_brought_back() {
    let setup = Setup::fetched(V1);
    setup.world.sh("git init -q out && rm out/a");
    setup.world.get(&setup.source, "out").failure(1);
    setup.assert_holds("out", &V1[1..]);
}

#[test]
fn a_clone_inside_a_target_does_not_stop_changes_beside_it() {
    let setup = Setup::fetched(V1);
    setup.world.sh("git init -q out/sub");
    let files = [&[("a", "changed")], &V1[1..]].concat();
    setup.world.get(&setup.release(&files), "out").success();
    setup.assert_holds("out", &files);
}

#[test]
fn not_even_force_deletes_a_clone_that_is_in_the_way_of_a_file() {
    let setup = Setup::fetched(V1);
    setup.world.sh("git init -q out/sub");
    let next = setup.release(&[("a", "1"), ("sub", "now a file")]);
    setup.world.get_with(&next, "out", &["--force"]).failure(1).stderr_has("sub");
    setup.assert_holds("out", V1);
}
