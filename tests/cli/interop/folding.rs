//! Targets on a file system that folds case. It lists every name in lower case.

use std::fs;

use cas_testkit::{Disk, FileSystem, symlink};

use crate::Setup;

const UPPER: &[(&str, &str)] = &[("README", "1"), ("Dir/a", "2"), ("Dir/Sub/b", "3")];
const LOWER: &[(&str, &str)] = &[("readme", "1"), ("dir/a", "2"), ("dir/sub/b", "3")];

/// Runs `test` with a disk at `disk` in the world: once with the store beside it, so that files are
/// copied, and once with the store on it.
fn on_folding_disk(test: impl Fn(&Setup, &Disk)) {
    for store in ["store", "disk/store"] {
        println!("with the store at {store}");
        let (disk, mut setup) = (Disk::new(FileSystem::CaseFolding), Setup::new(UPPER));
        symlink(setup.world.path("disk"), disk.path());
        let store = setup.world.path(store);
        setup.world.set_env("CAS_STORE", store);
        test(&setup, &disk);
    }
}

fn sync(setup: &Setup, targets: &[(&str, &str)]) -> cas_testkit::Outcome {
    let lines = targets.iter().map(|(name, source)| format!("'{name}' = '{source}'\n"));
    setup.world.write("disk/cas.toml", format!("[sources]\n{}", lines.collect::<String>()));
    setup.world.run_after("cd disk", &["sync"])
}

#[test]
#[ignore = "needs root and lowntfs-3g: run cargo xtask interop"]
fn an_update_may_rename_files_and_directories_by_case() {
    on_folding_disk(|setup, disk| {
        let changed = [("ReadMe", "4"), ("DIR/A", "5")];
        for (files, listed) in [
            (UPPER, LOWER),
            (LOWER, LOWER),
            (UPPER, LOWER),
            (&changed, &[("readme", "4"), ("dir/a", "5")]),
            (&[("README/x", "6"), ("dir", "7")], &[("readme/x", "6"), ("dir", "7")]),
        ] {
            let source = setup.release(files);
            for _ in ["update", "again"] {
                setup.world.get(&source, "disk/out").success().never_says("readme");
                // For a while, FUSE still leads the old spelling to a file that was replaced.
                disk.remount();
                setup.assert_holds("disk/out", listed);
            }
        }
    });
}

#[test]
#[ignore = "needs root and lowntfs-3g: run cargo xtask interop"]
fn a_tree_with_both_spellings_is_refused_before_any_change() {
    on_folding_disk(|setup, _| {
        setup.world.get(&setup.source, "disk/out").success();
        for (twin, named) in
            [(("readme", "1"), "README"), (("readme", "4"), "README"), (("dir/c", "4"), "Dir")]
        {
            let both = setup.release(&[&UPPER[..2], &[twin, ("added", "5")]].concat());
            for flags in [&[][..], &["--force"]] {
                for dest in ["disk/new", "disk/out"] {
                    setup.world.get_with(&both, dest, flags).failure(1).stderr_has(named);
                }
                setup.assert_holds("disk/out", LOWER);
                assert!(!setup.world.path("disk/new").exists());
            }
        }
    });
}

#[test]
#[ignore = "needs root and lowntfs-3g: run cargo xtask interop"]
fn a_file_of_the_users_is_not_overwritten_under_another_spelling() {
    on_folding_disk(|setup, _| {
        setup.world.get(&setup.source, "disk/out").success();
        setup.world.write("disk/out/notes", "mine");
        setup.world.get(&setup.release(&[("NOTES", "theirs")]), "disk/out").failure(1);
        setup.assert_holds("disk/out", &[LOWER, &[("notes", "mine")]].concat());
    });
}

#[test]
#[ignore = "needs root and lowntfs-3g: run cargo xtask interop"]
fn a_link_cannot_leave_the_target_through_another_spelling() {
    on_folding_disk(|setup, _| {
        setup.repo.symlink("A", ".").symlink("b", "a/..").commit("links");
        setup.world.get(&setup.source, "disk/out").failure(4);
        assert!(fs::symlink_metadata(setup.world.path("disk/out")).is_err());
    });
}

#[test]
#[ignore = "needs root and lowntfs-3g: run cargo xtask interop"]
fn a_target_that_is_renamed_by_case_is_kept() {
    on_folding_disk(|setup, _| {
        sync(setup, &[("Vendor/Lib", &setup.source)]).success();
        setup.world.write("disk/vendor/lib/mine", "mine");
        for name in ["vendor/lib", "vendor/LIB"] {
            sync(setup, &[(name, &setup.source)]).success();
            setup.assert_holds("disk/vendor/lib", &[LOWER, &[("mine", "mine")]].concat());
            setup.world.run_after("cd disk", &["status"]).success();
        }
        sync(setup, &[("VENDOR/lib", &setup.release(&[("a", "4")]))]).success();
        setup.assert_holds("disk/vendor/lib", &[("a", "4"), ("mine", "mine")]);
    });
}

#[test]
#[ignore = "needs root and lowntfs-3g: run cargo xtask interop"]
fn two_targets_that_are_one_directory_fail() {
    on_folding_disk(|setup, _| {
        let [one, two] = ["1", "2"].map(|content| setup.release(&[("a", content)]));
        for targets in [[("Lib", &*one), ("lib", &two)], [("Same", &one), ("same", &one)]] {
            for _ in ["new", "again"] {
                let outcome = sync(setup, &targets);
                assert_ne!(outcome.code, 0, "{outcome}");
                let named = outcome.stderr.lines().last().unwrap_or_default();
                assert!(targets.iter().any(|(name, _)| named.contains(name)), "{outcome}");
            }
        }
    });
}
