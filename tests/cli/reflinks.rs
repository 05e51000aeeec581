//! Reflinks, on a file system that has them.

mod interop {
    use std::fs;
    use std::io::Write;
    use std::os::unix::fs::MetadataExt;
    use std::path::Path;

    use cas_testkit::{Disk, FileSystem, Outcome, World, noise};

    /// `FIEMAP_EXTENT_SHARED`.
    const SHARED: u32 = 0x2000;

    /// The blocks of the disk that a file shares with another.
    fn shared_extents(world: &World, file: &Path) -> Vec<String> {
        let map = Outcome::of(world.command("xfs_io").args(["-r", "-c", "fiemap -v"]).arg(file));
        let rows = map.success().stdout.lines().skip(2).map(|row| {
            let [_, _, blocks, _, flags] = row.split_whitespace().collect::<Vec<_>>()[..] else {
                panic!("cannot read {map}");
            };
            (blocks, u32::from_str_radix(flags.trim_start_matches("0x"), 16).unwrap())
        });
        rows.filter(|(_, flags)| flags & SHARED != 0).map(|(blocks, _)| blocks.into()).collect()
    }

    #[test]
    #[ignore = "needs root, mkfs.xfs and xfs_io: run cargo xtask interop"]
    fn a_reflink_shares_its_extents_with_the_store_until_it_is_written() {
        let disk = Disk::new(FileSystem::Xfs);
        let world = World::within(env!("CARGO_BIN_EXE_cas"), disk.path());
        let content = noise(1, 1 << 20);
        world.write("source/file", &content);
        let hex = blake3::hash(&content).to_hex();
        let blob = world.store().join("blobs").join(&hex[..2]).join(&hex[2..]);

        for flag in ["--link-mode=reflink", "--mutable"] {
            let dest = flag.trim_start_matches('-');
            world.get_with("./source", dest, &[flag]).never_says("warning").success();
            let file = world.path(dest).join("file");
            disk.sync();
            let extents = shared_extents(&world, &file);
            assert!(!extents.is_empty(), "{flag} made a copy");
            assert_eq!(extents, shared_extents(&world, &blob), "{flag}");
            assert_eq!(file.metadata().unwrap().nlink(), 1, "{flag}");

            let mut open = fs::File::options().write(true).open(&file).unwrap();
            open.write_all(&noise(2, content.len())).unwrap();
            disk.sync();
            assert_eq!(shared_extents(&world, &file), [""; 0], "{flag}");
            assert!(fs::read(&blob).unwrap() == content, "{flag} let a write reach the store");
        }
    }
}
