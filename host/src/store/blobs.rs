//! File content, stored once and linked everywhere.
//!
//! A blob is read-only and has a fixed mtime. Root can write to it all the same, through any link,
//! and a power cut can tear it, so its size, mode and mtime are compared before each use. That is
//! also why no blob is synced to disk.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustix::fs::{AtFlags, FileType, Mode, OFlags, RenameFlags, Stat};
use rustix::io::Errno;

use super::Digest;
use crate::error::{Doing, Result};
use crate::files::TEMPORARY;

/// 2000-01-01, in seconds. Zip cannot hold a date before 1980, and users zip their targets.
const MTIME: u32 = 946_684_800;

/// What a file holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Content {
    pub(crate) digest: Digest,
    pub(crate) size: u64,
}

/// One inode in the store. Links share their mode, so executable content has its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Blob {
    pub(crate) content: Content,
    pub(crate) executable: bool,
}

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
}

impl Content {
    pub(crate) const ENCODED: usize = 40;

    pub(crate) fn of(bytes: &[u8]) -> Self {
        Self { digest: Digest::of(bytes), size: bytes.len() as u64 }
    }

    pub(crate) fn read(reader: impl io::Read) -> io::Result<Self> {
        Ok(Self::hashed(blake3::Hasher::new().update_reader(reader)?))
    }

    pub(crate) fn hashed(hasher: &blake3::Hasher) -> Self {
        Self { digest: hasher.finalize().into(), size: hasher.count() }
    }

    pub(crate) fn to_bytes(self) -> [u8; Self::ENCODED] {
        let mut bytes = [0; Self::ENCODED];
        bytes[..32].copy_from_slice(&self.digest.0);
        bytes[32..].copy_from_slice(&self.size.to_le_bytes());
        bytes
    }

    pub(crate) fn from_bytes(bytes: &[u8; Self::ENCODED]) -> Self {
        let (digest, size) =
            (bytes.first_chunk().expect("32 of 40"), bytes.last_chunk().expect("8 of 40"));
        Self { digest: Digest(*digest), size: u64::from_le_bytes(*size) }
    }

    pub(crate) fn plain(self) -> Blob {
        Blob { content: self, executable: false }
    }
}

impl Blob {
    /// The same content with the other mode.
    pub(super) fn twin(self) -> Self {
        Self { executable: !self.executable, ..self }
    }

    pub(crate) fn mode(self) -> Mode {
        Mode::from_raw_mode(if self.executable { 0o555 } else { 0o444 })
    }

    /// Its path under `blobs`.
    pub(super) fn name(self) -> String {
        let hex = self.content.digest.hex();
        [&hex[..2], "/", &hex[2..], if self.executable { ".x" } else { "" }].concat()
    }

    /// Whether `found` is a file of this blob's size and exec bit.
    pub(crate) fn resembles(self, found: &Stat) -> bool {
        FileType::from_raw_mode(found.st_mode).is_file()
            && found.st_size as u64 == self.content.size
            && (found.st_mode & 0o100 != 0) == self.executable
    }

    /// Whether `found` looks as this blob did when it was written.
    pub(crate) fn is_untouched(self, found: &Stat) -> bool {
        self.resembles(found) && found.st_mode & 0o7222 == 0 && found.st_mtime == i64::from(MTIME)
    }
}

impl Blobs {
    pub(super) fn open(path: PathBuf) -> Result<Self> {
        let directory = File::open(&path).doing(|| format!("open {}", path.display()))?.into();
        Ok(Self { directory, path })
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
        if is_new {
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

fn mtime() -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(MTIME.into())
}
