//! What a power cut leaves, and what the next run makes of it.

mod interop {
    use std::fs;
    use std::time::Duration;

    use cas_testkit::{Disk, FileSystem, World, noise};

    use crate::power::{cut_after_a_save, cut_during_a_sync, save, torn_blobs};
    use crate::{Origin, blob, overwrite, world, world_on};

    const BOTH: [FileSystem; 2] = [FileSystem::Ext4, FileSystem::Xfs];

    /// Leaves a blob of `v2` as a cut can, with its size, mode and date but only zeros in it.
    fn tear(disk: &Disk, world: &World) {
        overwrite(&blob(world, noise(2, Origin::BIG)), &[0; Origin::BIG]);
        disk.sync();
        disk.cut_power();
        disk.remount();
    }

    #[test]
    #[ignore = "needs root, mkfs.ext4 and xfs_io: run cargo xtask interop"]
    fn a_blob_that_came_back_as_zeros_is_a_miss_and_its_target_is_mended() {
        let origin = Origin::new();
        for order in [["new", "old"], ["old", "new"]] {
            let disk = Disk::new(FileSystem::Ext4);
            let world = world_on(&disk);
            world.get(&origin.at("v2"), "old").success();
            tear(&disk, &world);
            for (dest, cache) in order.into_iter().zip(["miss", "hit"]) {
                assert_eq!(world.get(&origin.at("v2"), dest).json()["cache"], cache, "{dest}");
                world.snapshot(dest).assert_eq(&origin.tree());
            }
            world.run(["store", "verify"]).success();
        }
    }

    #[test]
    #[ignore = "needs root, mkfs.ext4 and xfs_io: run cargo xtask interop"]
    fn a_torn_blob_is_not_forgotten_while_other_work_goes_on() {
        let (origin, disk) = (Origin::new(), Disk::new(FileSystem::Ext4));
        let world = world_on(&disk);
        world.get(&origin.at("v2"), "old").success();
        tear(&disk, &world);
        world.get(&origin.at("v1"), "other").success();
        world.run(["store", "gc"]).success();
        disk.remount();
        for (dest, flags) in [("copy", &["--mutable"][..]), ("new", &[]), ("old", &[])] {
            world.get_with(&origin.at("v2"), dest, flags).success();
            world.snapshot(dest).assert_eq(&origin.tree());
        }
    }

    #[test]
    #[ignore = "needs root, mkfs.ext4 and xfs_io: run cargo xtask interop"]
    fn a_cut_while_blobs_are_written_out_gives_no_zeroed_file() {
        let elsewhere = world();
        for file in 0..1500 {
            elsewhere.write(format!("src/{}/{file}", file % 30), noise(file, 9000));
        }
        elsewhere.sh("tar -cf src.tar -C src .");
        let (archive, tree) = (elsewhere.path("src.tar"), elsewhere.snapshot("src"));
        let mut torn = 0;
        for delay in [2, 5, 10, 15, 25] {
            let disk = Disk::new(FileSystem::Ext4);
            let world = world_on(&disk);
            world.get(archive.to_str().unwrap(), "old").success();
            cut_during_a_sync(&disk, Duration::from_millis(delay));
            disk.remount();
            torn += torn_blobs(&world);
            for dest in ["new", "old"] {
                world.get(archive.to_str().unwrap(), dest).success();
                world.snapshot(dest).assert_eq(&tree);
            }
        }
        assert!(torn > 0, "no cut came early enough to tear a blob");
    }

    #[test]
    #[ignore = "needs root, mkfs.ext4 and xfs_io: run cargo xtask interop"]
    fn a_lock_file_is_the_old_one_or_the_new_one() {
        let origin = Origin::new();
        for disk in BOTH.map(Disk::new) {
            let world = world_on(&disk);
            let mut old = None;
            for tag in ["v1", "v2"] {
                let manifest = format!("[sources]\nout = '{}'", origin.at(tag));
                save(&world.path("cas.toml"), manifest.as_bytes());
                world.run(["sync"]).success();
                let new = Some(world.read("cas.lock"));
                cut_after_a_save(&disk);
                disk.remount();
                let found = fs::read_to_string(world.path("cas.lock")).ok();
                assert!(found == old || found == new, "{:?}: {found:?}", disk.file_system());
                world.run(["sync"]).success();
                disk.sync();
                old = new;
            }
            world.snapshot("out").assert_eq(&origin.tree());
        }
    }

    #[test]
    #[ignore = "needs root, mkfs.ext4 and xfs_io: run cargo xtask interop"]
    fn an_exported_bundle_is_the_old_one_or_the_new_one() {
        let (origin, disk) = (Origin::new(), Disk::new(FileSystem::Xfs));
        let world = world_on(&disk);
        world.get(&origin.at("v2"), "out").success();
        save(&world.path("all.cas"), b"old");
        world.run(["store", "export", "all.cas"]).success();
        let new = world.read("all.cas");
        cut_after_a_save(&disk);
        disk.remount();
        assert!([&new, "old"].contains(&&*world.read("all.cas")));
    }

    #[test]
    #[ignore = "needs root, mkfs.ext4 and xfs_io: run cargo xtask interop"]
    fn files_torn_in_a_new_or_updated_target_are_replaced_without_force() {
        let origin = Origin::new();
        for disk in BOTH.map(Disk::new) {
            for mode in ["--link-mode=hardlink", "--link-mode=copy", "--mutable"] {
                let world = world_on(&disk);
                world.get_with(&origin.at("v1"), "updated", &[mode]).success();
                disk.sync();
                let get = |dest| {
                    world.get_with(&origin.at("v2"), dest, &[mode]).success();
                };
                let dests = ["updated", "new"];
                dests.into_iter().for_each(get);
                cut_after_a_save(&disk);
                disk.remount();
                dests.into_iter().for_each(get);
                dests.iter().for_each(|dest| world.snapshot(dest).assert_eq(&origin.tree()));
            }
        }
    }

    #[test]
    #[ignore = "needs root, mkfs.ext4 and xfs_io: run cargo xtask interop"]
    fn an_edit_that_was_saved_before_the_cut_is_not_taken_for_damage() {
        let origin = Origin::new();
        for disk in BOTH.map(Disk::new) {
            // Of the same length, shorter, and emptied.
            for edit in ["edited", "sha", ""] {
                let world = world_on(&disk);
                world.get_with(&origin.at("v2"), "out", &["--mutable"]).success();
                save(&world.path("out/sub/main.tf"), edit.as_bytes());
                disk.cut_power();
                disk.remount();
                let next = world.get_with(&origin.at("v2"), "out", &["--mutable"]);
                assert_eq!(world.read("out/sub/main.tf"), edit, "{:?}", disk.file_system());
                next.failure(1).stderr_has("sub/main.tf");
            }
        }
    }
}
