//! The images behave as the tests that use them assume.

mod interop {
    use std::fs;

    use cas_testkit::{Disk, FileSystem, write};

    #[test]
    #[ignore = "needs root, mkfs.ext4 and xfs_io: run cargo xtask interop"]
    fn a_power_cut_loses_only_what_was_not_synced() {
        for file_system in [FileSystem::Ext4, FileSystem::Xfs] {
            let disk = Disk::new(file_system);
            write(disk.path().join("synced"), "1");
            disk.sync();
            write(disk.path().join("pending"), "2");
            disk.cut_power();
            disk.remount();
            assert_eq!(fs::read(disk.path().join("synced")).unwrap(), b"1");
            assert_ne!(fs::read(disk.path().join("pending")).unwrap_or_default(), b"2");
        }
    }

    #[test]
    #[ignore = "needs root and lowntfs-3g: run cargo xtask interop"]
    fn two_spellings_name_one_file_where_case_is_folded() {
        let disk = Disk::new(FileSystem::CaseFolding);
        write(disk.path().join("Name"), "1");
        assert_eq!(fs::read(disk.path().join("nAME")).unwrap(), b"1");
    }
}
