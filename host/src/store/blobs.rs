//! File content, stored once and linked everywhere.
//!
//! A blob is read-only and has a fixed mtime. Root can write to it all the same, through any link,
//! and a power cut can tear it, so its size, mode and mtime are compared before each use. That is
//! also why no blob is synced to disk.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rustix::fs::{AtFlags, Mode, OFlags, RenameFlags, Stat};
use rustix::io::Errno;

use super::blob::{Blob, Content, mtime};
use crate::error::{Doing, Result};
use crate::files::TEMPORARY;

/// What the check before linking found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Condition {
    Linkable,
    /// The content is right but the mode or mtime is not, and the store cannot be mended.
    Copyable,
    Missing,
}

/// The `blobs` directory. Every access is relative to its handle, which saves a path walk.
pub(crate) struct Blobs {
    directory: OwnedFd,
    path: PathBuf,
    /// Cleared once a blob could not be written as a file with no name.
    try_unnamed: AtomicBool,
}

impl Blobs {
    pub(super) fn open(path: PathBuf) -> Result<Self> {
        let directory = File::open(&path).doing(|| format!("open {}", path.display()))?.into();
        Ok(Self { directory, path, try_unnamed: AtomicBool::new(true) })
    }

    pub(crate) fn path(&self, blob: Blob) -> PathBuf {
        self.path.join(blob.name())
    }

    pub(crate) fn stat(&self, blob: Blob) -> Option<Stat> {
        rustix::fs::statat(&self.directory, blob.name(), AtFlags::SYMLINK_NOFOLLOW).ok()
    }

    pub(crate) fn read(&self, blob: Blob) -> io::Result<File> {
        let flags = OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NOFOLLOW | OFlags::NONBLOCK;
        Ok(rustix::fs::openat(&self.directory, blob.name(), flags, Mode::empty())?.into())
    }

    pub(crate) fn link(
        &self,
        blob: Blob,
        directory: &OwnedFd,
        name: &[u8],
    ) -> rustix::io::Result<()> {
        rustix::fs::linkat(&self.directory, blob.name(), directory, name, AtFlags::empty())
    }

    /// The check before linking. A blob that is missing is made from its twin if that is sound.
    pub(crate) fn prepare(&self, blob: Blob) -> Result<Condition> {
        match self.check(blob) {
            Condition::Missing if self.check(blob.twin()) != Condition::Missing => {
                self.copy(blob.twin(), blob, RenameFlags::NOREPLACE)?;
                Ok(Condition::Linkable)
            }
            condition => Ok(condition),
        }
    }

    /// Whether the store has this content, with either mode.
    pub(crate) fn holds(&self, content: Content) -> bool {
        let blob = content.plain();
        content.size == 0
            || [blob, blob.twin()].into_iter().any(|blob| self.check(blob) != Condition::Missing)
    }

    /// Rehashes a blob that looks touched, and mends or drops it.
    pub(super) fn check(&self, blob: Blob) -> Condition {
        let Some(found) = self.stat(blob) else { return Condition::Missing };
        if blob.is_untouched(&found) {
            return Condition::Linkable;
        }
        match self.read(blob).and_then(Content::read) {
            Ok(content) if content == blob.content => {
                // An inode with other links is some target's file too, and is left as the user made it.
                let mended = match found.st_nlink {
                    1 => self.read(blob).and_then(|file| seal(&file, blob)).is_ok(),
                    _ => self.renew(blob).is_ok(),
                };
                if mended { Condition::Linkable } else { Condition::Copyable }
            }
            // The blob is sound, and whoever named it gave a wrong length.
            Ok(content) if content.digest == blob.content.digest => Condition::Missing,
            _ => {
                self.remove(blob);
                Condition::Missing
            }
        }
    }

    /// Gives a blob a fresh inode.
    pub(crate) fn renew(&self, blob: Blob) -> Result<()> {
        self.copy(blob, blob, RenameFlags::empty())
    }

    /// Stores bytes that hash to `blob`, and says whether they were new.
    pub(super) fn insert(&self, blob: Blob, bytes: &[u8]) -> Result<bool> {
        let is_new = self.check(blob) == Condition::Missing;
        let is_written =
            || self.try_unnamed.load(Relaxed) && self.write_unnamed(blob, bytes).is_ok();
        if is_new && !is_written() {
            self.try_unnamed.store(false, Relaxed);
            self.write(blob, RenameFlags::NOREPLACE, |file| file.write_all(bytes))?;
        }
        Ok(is_new)
    }

    /// Moves a file that hashes to `blob` into place, and says whether it was new.
    pub(super) fn adopt(&self, blob: Blob, path: &Path) -> Result<bool> {
        let is_new = self.check(blob) == Condition::Missing;
        if is_new {
            let adopt = || {
                seal(&File::open(path)?, blob)?;
                self.with_prefix(blob, || self.rename(path, blob, RenameFlags::NOREPLACE))
            };
            adopt().doing(|| self.writing())?;
        }
        Ok(is_new)
    }

    pub(super) fn remove(&self, blob: Blob) {
        self.unlink(&blob.name());
    }

    /// It may be gone already, or the store read-only; either way the caller treats it as missing.
    fn unlink(&self, name: &str) {
        let _ = rustix::fs::unlinkat(&self.directory, name, AtFlags::empty());
    }

    fn copy(&self, from: Blob, to: Blob, flags: RenameFlags) -> Result<()> {
        self.write(to, flags, |file| io::copy(&mut self.read(from)?, file).map(drop))
    }

    /// Writes a file with no name and then links it, which saves making and removing a temporary
    /// name: a seventh of the time that a small blob takes.
    #[cfg(target_os = "linux")]
    fn write_unnamed(&self, blob: Blob, bytes: &[u8]) -> io::Result<()> {
        let (name, flags) = (blob.name(), OFlags::WRONLY | OFlags::TMPFILE | OFlags::CLOEXEC);
        let create = || rustix::fs::openat(&self.directory, &name[..2], flags, blob.mode());
        let mut file = File::from(self.with_prefix(blob, create)?);
        file.write_all(bytes)?;
        file.set_modified(mtime())?;
        let link =
            |from: &str, flags| rustix::fs::linkat(&file, from, &self.directory, &name, flags);
        // Before Linux 6.10, only root may link a descriptor itself.
        let by_path = || format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&file));
        match link("", AtFlags::EMPTY_PATH) {
            Err(Errno::NOENT) => link(&by_path(), AtFlags::SYMLINK_FOLLOW),
            linked => linked,
        }
        .or_else(|errno| if errno == Errno::EXIST { Ok(()) } else { Err(errno.into()) })
    }

    #[cfg(not(target_os = "linux"))]
    fn write_unnamed(&self, _: Blob, _: &[u8]) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// The temporary file lies beside the blob: renames across directories take a filesystem-wide
    /// lock, and writers in one directory take turns.
    fn write(
        &self,
        blob: Blob,
        flags: RenameFlags,
        fill: impl FnOnce(&mut File) -> io::Result<()>,
    ) -> Result<()> {
        let temporary = format!("{}/{TEMPORARY}{:016x}", &blob.name()[..2], fastrand::u64(..));
        let write = || {
            let create = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
            let mut file = File::from(self.with_prefix(blob, || {
                rustix::fs::openat(&self.directory, &temporary, create, blob.mode())
            })?);
            fill(&mut file)?;
            file.set_modified(mtime())?;
            Ok::<_, io::Error>(self.rename(temporary.as_ref(), blob, flags)?)
        };
        write().inspect_err(|_| self.unlink(&temporary)).doing(|| self.writing())
    }

    /// With `NOREPLACE`, the first of two writers wins, so that all targets share its inode.
    fn rename(&self, from: &Path, blob: Blob, flags: RenameFlags) -> rustix::io::Result<()> {
        let directory = &self.directory;
        match rustix::fs::renameat_with(directory, from, directory, blob.name(), flags) {
            Err(Errno::EXIST) => rustix::fs::unlinkat(directory, from, AtFlags::empty()),
            // NFS knows no flags.
            Err(Errno::INVAL | Errno::NOSYS) => {
                rustix::fs::renameat(directory, from, directory, blob.name())
            }
            result => result,
        }
    }

    /// Runs `create`, and once more after making the blob's directory if that was missing.
    fn with_prefix<T>(
        &self,
        blob: Blob,
        create: impl Fn() -> rustix::io::Result<T>,
    ) -> io::Result<T> {
        Ok(match create() {
            Err(Errno::NOENT) => match rustix::fs::mkdirat(
                &self.directory,
                &blob.name()[..2],
                Mode::from_raw_mode(0o777),
            ) {
                Ok(()) | Err(Errno::EXIST) => create(),
                Err(errno) => Err(errno),
            },
            result => result,
        }?)
    }

    fn writing(&self) -> String {
        format!("write to {}", self.path.display())
    }
}

/// Gives a file a blob's mode and mtime. Who may read it stays as the umask made it.
fn seal(file: &File, blob: Blob) -> io::Result<()> {
    let readers = rustix::fs::fstat(file)?.st_mode & 0o444;
    rustix::fs::fchmod(file, Mode::from_raw_mode(readers | readers >> 2) & blob.mode())?;
    file.set_modified(mtime())
}
