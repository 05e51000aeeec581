//! The directory handle through which the store and checkouts reach the disk.

use std::fs::File;
use std::io;
use std::path::Path;
use std::time::SystemTime;

use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::OpenOptions;

use super::{Lock, Mode, path_of};

/// An open directory. Names are bytes, as trees have them, and the last is never followed as a link.
pub(crate) struct Dir(pub(super) cap_std::fs::Dir);

impl Dir {
    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        cap_std::fs::Dir::open_ambient_dir(path, cap_std::ambient_authority()).map(Self)
    }

    pub(crate) fn enter(&self, name: &[u8]) -> io::Result<Self> {
        self.0.open_dir_nofollow(path_of(name)).map(Self)
    }

    /// The names in it, sorted.
    pub(crate) fn list(&self) -> io::Result<Vec<Vec<u8>>> {
        let names = self.0.entries()?.map(|entry| Ok(entry?.file_name().into_encoded_bytes()));
        let mut names = names.collect::<io::Result<Vec<_>>>()?;
        names.sort_unstable();
        Ok(names)
    }

    /// When it was made, if the filesystem knows.
    pub(crate) fn born(&self) -> Option<SystemTime> {
        Some(self.0.dir_metadata().ok()?.created().ok()?.into_std())
    }

    /// Opens a file without waiting, in case a pipe has taken its place.
    pub(crate) fn read(&self, name: &[u8]) -> io::Result<File> {
        let mut options = OpenOptions::new();
        options.read(true).follow(FollowSymlinks::No).nonblock(true);
        Ok(self.0.open_with(path_of(name), &options)?.into_std())
    }

    pub(crate) fn read_link(&self, name: &[u8]) -> io::Result<Vec<u8>> {
        Ok(self.0.read_link_contents(path_of(name))?.into_os_string().into_encoded_bytes())
    }

    pub(crate) fn make_dir(&self, name: &[u8]) -> io::Result<()> {
        self.0.create_dir(path_of(name))
    }

    /// Makes a file where there is none. The umask narrows its mode.
    pub(crate) fn create(&self, name: &[u8], mode: Mode) -> io::Result<File> {
        let mut options = OpenOptions::new();
        mode.apply_to(options.write(true).create_new(true));
        Ok(self.0.open_with(path_of(name), &options)?.into_std())
    }

    pub(crate) fn symlink(&self, name: &[u8], target: &[u8], date: SystemTime) -> io::Result<()> {
        self.make_symlink(name, target)?;
        // Not every filesystem can date a link.
        let date = cap_std::time::SystemTime::from_std(date);
        let _ = self.0.set_symlink_times(path_of(name), None, Some(date.into()));
        Ok(())
    }

    pub(crate) fn rename(&self, name: &[u8], to: &Self, new_name: &[u8]) -> io::Result<()> {
        self.0.rename(path_of(name), &to.0, path_of(new_name))
    }

    pub(crate) fn remove_file(&self, name: &[u8]) -> io::Result<()> {
        self.0.remove_file_or_symlink(path_of(name))
    }

    pub(crate) fn remove_empty_dir(&self, name: &[u8]) -> io::Result<()> {
        self.0.remove_dir(path_of(name))
    }

    /// Writes its names to disk. A filesystem that cannot goes without.
    pub(crate) fn sync(&self) {
        let _ = self.as_file().and_then(|file| file.sync_all());
    }

    /// Its lock, not yet taken. That follows it through a rename, and needs no file in it.
    pub(crate) fn lock(&self) -> io::Result<Lock> {
        self.as_file().map(Lock::on)
    }

    /// The handle itself may be good only for finding names.
    pub(super) fn as_file(&self) -> io::Result<File> {
        Ok(self.0.open(".")?.into_std())
    }
}
