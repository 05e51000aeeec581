//! Hard links, copies and reflinks.

use std::os::unix::fs::MetadataExt;

use crate::Setup;

const YEAR_1980: i64 = 315_532_800;
const YEAR_2020: i64 = 1_577_836_800;

#[test]
fn equal_bytes_keep_their_own_modes_in_every_link_mode() {
    let setup = Setup::new(&[("dir/plain", "same")]);
    setup.repo.executable("run", "same").commit("more");
    for (flag, is_linked) in [
        ("--link-mode=hardlink", true),
        ("--link-mode=copy", false),
        ("--link-mode=reflink", false),
        ("--mutable", false),
    ] {
        let dest = flag.trim_start_matches('-');
        setup.world.get_with(&setup.source, dest, &[flag]).success();
        let [plain, run, directory] =
            ["dir/plain", "run", "dir"].map(|path| setup.stat(&format!("{dest}/{path}")));
        let owner = if is_linked { [0o400, 0o500, 0o700] } else { [0o600, 0o700, 0o700] };
        assert_eq!([&plain, &run, &directory].map(|found| found.mode() & 0o700), owner, "{flag}");
        assert_eq!(plain.nlink() > 1, is_linked, "{flag}");
        assert!(plain.mtime() > YEAR_1980);
        assert_eq!(plain.mtime() < YEAR_2020, is_linked, "{flag}");
    }
}

#[test]
fn a_linked_target_becomes_mutable_without_touching_the_store() {
    let setup = Setup::fetched(&[("a", "1")]);
    setup.world.get_with(&setup.source, "out", &["--mutable"]).never_says("warning").success();
    setup.world.write("out/a", "mine");
    assert_eq!(setup.world.get(&setup.source, "other").json()["cache"], "hit");
    setup.assert_holds("other", &[("a", "1")]);
}

#[cfg(target_os = "linux")]
#[test]
fn across_filesystems_files_are_copied_and_that_is_said_once() {
    let mut setup = Setup::new(&[("a", "1"), ("b/c", "2"), ("d/e", "3")]);
    let elsewhere = tempfile::tempdir_in("/dev/shm").unwrap();
    assert_ne!(
        elsewhere.path().metadata().unwrap().dev(),
        setup.stat(".").dev(),
        "this test needs two filesystems"
    );
    setup.world.set_env("CAS_STORE", elsewhere.path());

    let outcome = setup.world.get(&setup.source, "out");
    assert_eq!(outcome.success().stderr.matches("so files are copied").count(), 1, "{outcome}");
    setup.assert_holds("out", &[("a", "1"), ("b/c", "2"), ("d/e", "3")]);
    assert_eq!(setup.stat("out/a").mode() & 0o222, 0);

    let unchanged = setup.inode("out/b/c");
    setup.repo.write("a", "4").commit("second");
    setup.world.get(&setup.source, "out").success();
    assert_eq!((setup.world.read("out/a").as_str(), setup.inode("out/b/c")), ("4", unchanged));
}

#[test]
fn a_typed_link_mode_wins_over_the_variable_for_mutable() {
    let mut setup = Setup::new(&[("a", "1")]);
    setup.world.set_env("CAS_MUTABLE", "1");
    setup.world.get(&setup.source, "copied").success();
    setup.world.get_with(&setup.source, "linked", &["--link-mode=hardlink"]).success();
    assert_eq!(["copied/a", "linked/a"].map(|path| setup.stat(path).nlink()), [1, 2]);
}
