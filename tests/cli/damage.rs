//! Damage in the store is a miss.

use std::fs::{self, File};
use std::io::Write;
use std::time::SystemTime;

use crate::{Setup, chmod};

const FILES: &[(&str, &str)] = &[("a", "one"), ("b", "two")];

/// Writes through a link to the store's own inode, as root can without the `chmod`.
fn tamper(setup: &Setup, change: impl FnOnce(&mut File)) {
    let path = setup.world.path("out/a");
    chmod(&path, 0o644);
    change(&mut File::options().write(true).open(&path).unwrap());
    chmod(&path, 0o444);
}

#[test]
fn a_write_through_a_link_reaches_no_other_target() {
    for written in ["longer", "six"] {
        let setup = Setup::fetched(FILES);
        tamper(&setup, |file| file.write_all(written.as_bytes()).unwrap());
        assert_eq!(setup.world.get(&setup.source, "second").json()["cache"], "miss");
        setup.assert_holds("second", FILES);
        assert_eq!(setup.server.fetches(), 1, "the bare repository has the blob");

        setup.world.get(&setup.source, "out").failure(1).stderr_has("a (changed)");
        assert_eq!(setup.world.read("out/a"), written);
    }
}

#[test]
fn a_blob_torn_by_a_power_cut_is_noticed_by_its_size() {
    let setup = Setup::fetched(FILES);
    let mtime = setup.stat("out/a").modified().unwrap();
    tamper(&setup, |file| file.set_len(0).and_then(|()| file.set_modified(mtime)).unwrap());
    setup.repo.write("c", "three").commit("second");
    setup.world.get(&setup.source, "second").success();
    setup.assert_holds("second", &[FILES, &[("c", "three")]].concat());
}

#[test]
fn a_blob_that_was_only_touched_is_a_hit_and_is_linked_afresh() {
    let setup = Setup::fetched(FILES);
    tamper(&setup, |file| file.set_modified(SystemTime::now()).unwrap());
    chmod(setup.world.path("out/b"), 0o644);
    assert_eq!(setup.world.get(&setup.source, "second").json()["cache"], "hit");
    setup.assert_holds("second", FILES);
    assert!(setup.stat("second/b").permissions().readonly());
    assert!(!setup.stat("out/b").permissions().readonly());
}

#[test]
fn any_one_store_file_may_be_deleted_or_cut_short() {
    let setup = Setup::fetched(FILES);
    let files = || {
        let entries =
            walkdir::WalkDir::new(setup.world.store()).sort_by_file_name().into_iter().flatten();
        entries.filter(|entry| entry.file_type().is_file()).map(|entry| entry.into_path())
    };
    let count = files().count();
    assert!(count > 8, "the store has only {count} files");
    for (index, cut) in (0..count).flat_map(|index| [(index, false), (index, true)]) {
        fs::remove_dir_all(setup.world.store()).unwrap();
        setup.world.get(&setup.source, &format!("before-{index}-{cut}")).success();
        let victim = files().nth(index).unwrap();
        let content = fs::read(&victim).unwrap();
        fs::remove_file(&victim).unwrap();
        if cut {
            fs::write(&victim, &content[..content.len() / 2]).unwrap();
        }
        let dest = format!("after-{index}-{cut}");
        setup.world.get(&setup.source, &dest).success();
        setup.assert_holds(&dest, FILES);
    }
}

#[test]
fn a_newer_format_and_a_foreign_directory_are_left_alone() {
    let setup = Setup::fetched(FILES);
    setup.world.write("store/format", "2\n");
    setup
        .world
        .get(&setup.source, "second")
        .failure(1)
        .stderr_has("has format 2, and this cas reads 1");
    setup
        .world
        .get_with(&setup.source, "second", &["--store", "out"])
        .failure(2)
        .stderr_has("neither empty nor a cas store");
    setup.assert_holds("out", FILES);
    setup.world.write("layout/blobs/sha256/x", "another tool's");
    setup.world.run(["store", "gc", "--store", "layout"]).failure(2);
}
