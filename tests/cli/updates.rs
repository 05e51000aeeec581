//! Fetching into a directory that exists.

use std::fs;
use std::os::unix::fs::MetadataExt;

use cas_testkit::{Outcome, assert_same_tree, symlink};
use insta::assert_snapshot;

use crate::Setup;

#[test]
fn an_update_changes_only_what_differs_and_leaves_other_files() {
    let setup = Setup::fetched(&[
        ("same", "1"),
        ("edit", "2"),
        ("gone/a", "3"),
        ("kept/b", "4"),
        ("to-dir", "5"),
        ("to-file/c", "6"),
    ]);
    setup.world.write("out/.terraform/state", "mine");
    setup.world.write("out/kept/mine", "mine");
    setup.world.get(&setup.source, "old").success();
    for path in ["gone", "kept", "to-dir", "to-file"] {
        setup.repo.remove(path);
    }
    setup.repo.write("edit", "7").write("to-dir/d", "8").write("to-file", "9").commit("second");

    setup.world.get(&setup.source, "out").success();
    let theirs = [(".terraform/state", "mine"), ("kept/mine", "mine")];
    setup.assert_holds(
        "out",
        &[&[("same", "1"), ("edit", "7"), ("to-dir/d", "8"), ("to-file", "9")][..], &theirs]
            .concat(),
    );
    assert_eq!(setup.inode("out/same"), setup.inode("old/same"));
    assert_eq!(setup.world.read("old/edit"), "2");
}

#[test]
fn a_target_that_is_up_to_date_is_not_written_to() {
    let setup = Setup::fetched(&[("a", "1"), ("d/b", "2")]);
    let stamps = || {
        ["out", "out/a", "out/d", "out/d/b"]
            .map(|path| setup.stat(path))
            .map(|found| (found.ctime(), found.ctime_nsec()))
    };
    let before = stamps();
    setup.world.get(&setup.source, "out").success();
    assert_eq!(stamps(), before);
}

#[test]
fn a_deleted_file_comes_back() {
    let setup = Setup::fetched(&[("a", "1"), ("d/b", "2")]);
    fs::remove_dir_all(setup.world.path("out/d")).unwrap();
    setup.world.get(&setup.source, "out").success();
    setup.assert_holds("out", &[("a", "1"), ("d/b", "2")]);
}

#[test]
fn the_users_files_stop_an_update_before_any_change() {
    let setup =
        Setup::fetched(&[("changed", "1"), ("dropped", "2"), ("fine", "3"), ("swapped", "4")]);
    setup.edit("out/changed", "x");
    setup.edit("out/dropped", "mine");
    setup.world.write("out/new", "mine");
    // Same size, mode and mtime as the file that it replaces.
    fs::remove_file(setup.world.path("out/swapped")).unwrap();
    fs::hard_link(setup.world.path("out/fine"), setup.world.path("out/swapped")).unwrap();
    setup.repo.remove("dropped").write("fine", "5").write("new/a", "6").commit("second");
    let before = setup.world.snapshot("out");

    assert_snapshot!(setup.world.run(["get", "-q", &setup.source, "out"]), @r"
    exit code: 1
    --- stderr
    error: git::http://127.0.0.1:[PORT]/r.git: out holds files of yours that would be lost:
      changed (changed)
      dropped (changed)
      new (not placed by cas)
      swapped (changed)
    help: move them away, or pass --force to overwrite them
    ");
    setup.world.snapshot("out").assert_eq(&before);

    setup.world.get_with(&setup.source, "out", &["--force"]).success();
    setup.assert_holds(
        "out",
        &[("changed", "1"), ("dropped", "mine"), ("fine", "5"), ("new/a", "6"), ("swapped", "4")],
    );
}

#[test]
fn not_even_force_deletes_a_directory_with_the_users_files() {
    let setup = Setup::fetched(&[("d/a", "1")]);
    setup.world.write("out/d/sub/mine", "mine");
    setup.repo.remove("d").write("d", "2").commit("second");
    setup
        .world
        .get_with(&setup.source, "out", &["--force"])
        .failure(1)
        .stderr_has("d/sub (in a directory that becomes a file)");
    setup.assert_holds("out", &[("d/a", "1"), ("d/sub/mine", "mine")]);
}

#[test]
fn a_directory_with_no_record_is_used_only_if_empty_or_already_right() {
    let setup = Setup::new(&[("a", "1")]);
    let Setup { world, source, .. } = &setup;
    fs::create_dir(world.path("empty")).unwrap();
    world.write("right/a", "1");
    world.write("other/mine", "mine");

    world.get(source, "empty").success();
    world.get(source, "right").success();
    world
        .get(source, "other")
        .failure(1)
        .stderr_has("other is not empty, and cas did not fill it:\n  mine");
    setup.assert_holds("other", &[("mine", "mine")]);
    world.get_with(source, "other", &["--force"]).success();
    setup.assert_holds("other", &[("a", "1"), ("mine", "mine")]);

    setup.repo.write("a", "2").commit("second");
    for dest in ["empty", "right"] {
        world.get(source, dest).success();
        setup.assert_holds(dest, &[("a", "2")]);
    }
}

#[test]
fn an_update_follows_no_link_inside_the_target() {
    let setup = Setup::fetched(&[("d/a", "1"), ("e/a", "1")]);
    setup.world.write("elsewhere/a", "1");
    for directory in ["out/d", "out/e"] {
        fs::remove_dir_all(setup.world.path(directory)).unwrap();
        symlink(setup.world.path(directory), "../elsewhere");
    }
    setup.repo.write("d/a", "2").remove("e").commit("second");

    setup.world.get(&setup.source, "out").failure(1).stderr_has("d (not placed by cas)");
    setup.world.get_with(&setup.source, "out", &["--force"]).success();
    setup.assert_holds("elsewhere", &[("a", "1")]);
    assert_eq!(setup.world.read("out/d/a"), "2");
}

#[test]
fn a_deleted_store_orphans_no_target() {
    let setup = Setup::fetched(&[("a", "1"), ("b", "2")]);
    fs::remove_dir_all(setup.world.store()).unwrap();
    setup.repo.remove("b").write("a", "3").commit("second");
    setup.world.get(&setup.source, "out").success();
    setup.assert_holds("out", &[("a", "3")]);
}

#[test]
fn a_rerun_completes_an_interrupted_update_to_any_tree() {
    let setup = Setup::fetched(&[("a", "1"), ("b", "1"), ("first", "1")]);
    let Setup { world, source, repo, .. } = &setup;
    let record = fs::read_dir(world.home().join(".local/state/cas/targets"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    let mut interrupted: serde_json::Value = serde_json::from_str(&world.read(&record)).unwrap();
    repo.write("a", "2").write("b", "2").remove("first").write("second", "2").commit("second");
    let second = world.get(source, "reference").json();

    // As a kill leaves it: both trees on record, some files of each, and the staging directory.
    interrupted["trees"].as_array_mut().unwrap().push(second["tree"].clone());
    world.write(&record, interrupted.to_string());
    setup.edit("out/a", "2");
    world.write("out/second", "2");
    world.write("out/.cas-staging/1", "2");

    repo.write("a", "3").remove("second").commit("third");
    world.get(source, "out").success();
    setup.assert_holds("out", &[("a", "3"), ("b", "2")]);
}

#[test]
fn processes_that_fill_one_target_at_once_all_succeed() {
    let setup = Setup::new(&[("a", "1")]);
    for round in 0..2 {
        for file in 0..200 {
            setup.repo.write(format!("{}/{file}", file % 20), format!("{round} {file}"));
        }
        setup.repo.commit("more");
        let running: Vec<_> = (0..6)
            .map(|_| Outcome::spawn(&mut setup.world.cas(["get", &setup.source, "out"])))
            .collect();
        for process in running {
            Outcome::wait(process).success();
        }
        assert_same_tree(setup.world.path("out"), setup.repo.path());
        assert_eq!(setup.leftovers(), ["out"]);
    }
}

#[test]
fn a_state_directory_that_cannot_be_written_costs_a_warning() {
    let mut setup = Setup::new(&[("a", "1")]);
    let in_the_way = setup.world.write("tmp/file", "");
    setup.world.set_env("XDG_STATE_HOME", in_the_way);
    setup
        .world
        .get(&setup.source, "out")
        .success()
        .stderr_has("warning: the state directory cannot be written");
    setup.assert_holds("out", &[("a", "1")]);
}

#[test]
fn a_record_covers_a_copy_of_the_target_but_no_other_directory_in_its_place() {
    let setup = Setup::fetched(&[("a", "1"), ("b", "2")]);
    let Setup { world, source, repo, .. } = &setup;
    let replace = |dest: &str, script: &str| {
        world.get(source, dest).success();
        let script = format!("mv {dest} tmp/{dest} && {script}");
        Outcome::of(world.command("sh").args(["-c", &script])).success();
    };
    replace("restored", "cp -R tmp/restored restored");
    replace("clone", &format!("git clone -q {source} clone"));
    replace("other", "mkdir other && echo mine > other/thesis");
    repo.remove("b").write("a", "3").commit("second");

    world.get(source, "restored").success();
    setup.assert_holds("restored", &[("a", "3")]);
    world.get(source, "clone").failure(1).stderr_has("a (not placed by cas)");
    world.get(source, "other").failure(1).stderr_has("cas did not fill it");
}

#[test]
fn the_staging_name_cannot_come_from_a_source() {
    let setup = Setup::new(&[(".cas-staging/0", "1")]);
    setup.world.get(&setup.source, "out").failure(4).stderr_has("a name that cas needs");
}

#[test]
fn a_clone_is_not_taken_for_a_target() {
    let setup = Setup::new(&[("a", "1")]);
    let Setup { world, source, .. } = &setup;
    cas_testkit::Repo::init(world.path("clone")).write("a", "1").commit("first");
    world.get(source, "clone").failure(1).stderr_has("cas did not fill it");
    world.write("other/b", "2");
    world.get_with("./other", "clone", &["--force"]).success();
    assert_eq!(world.read("clone/a"), "1");
}

#[test]
fn a_target_may_not_contain_its_source() {
    let world = crate::world();
    cas_testkit::Repo::init(world.path("dir")).write("sub/notes", "mine").commit("first");
    for source in ["./dir", "./dir/sub", "./dir/sub/notes", "git::./dir"] {
        world.get_with(source, "dir", &["--force"]).failure(2).stderr_has("contains its source");
    }
}
