//! File content, stored once and linked everywhere.
//!
//! A blob is read-only and has a fixed date. Root can write to it all the same, through any link, so
//! its size, mode and date are compared before each use.

use std::collections::HashMap;
use std::fs::File;
use std::io::ErrorKind::{AlreadyExists, NotFound};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};

use super::unsynced::Unsynced;
use super::{Blob, Content, date};
use crate::digest::Digest;
use crate::error::{Doing, Result};
use crate::files::TEMPORARY;
use crate::os::{self, Dir, FileId, Mode, Stat};

/// What the check before linking found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Condition {
    Linkable,
    /// The content is right but the mode or date is not, and the store cannot be mended.
    Copyable,
    Missing,
}

/// The `blobs` directory. Every access is relative to its handle, which saves a path walk.
pub(crate) struct Blobs {
    pub(super) directory: Dir,
    pub(super) unsynced: Unsynced,
    path: PathBuf,
    /// Cleared once a blob could not be written as a file with no name.
    try_unnamed: AtomicBool,
    /// The inodes that a fetch has asked about, so that the update after it need not look again.
    /// They are in several maps, so that threads seldom wait for one another.
    seen: [Mutex<HashMap<FileId, Blob>>; 32],
}

/// Which of two files with one name stays.
#[derive(Clone, Copy, PartialEq)]
enum Keep {
    /// So that all targets share one inode.
    First,
    Last,
}

impl Blobs {
    pub(super) fn open(store: &Path) -> Result<Self> {
        let path = store.join("blobs");
        let directory = Dir::open(&path).doing(|| format!("open {}", path.display()))?;
        let unsynced = Unsynced::find(store, &directory);
        Ok(Self {
            directory,
            unsynced,
            path,
            try_unnamed: AtomicBool::new(true),
            seen: Default::default(),
        })
    }

    pub(crate) fn path(&self, blob: Blob) -> PathBuf {
        self.path.join(os::path_of(&blob.name()))
    }

    pub(super) fn stat(&self, blob: Blob) -> Option<Stat> {
        self.directory.stat(&blob.name()).ok()?
    }

    pub(crate) fn read(&self, blob: Blob) -> io::Result<File> {
        self.directory.read(&blob.name())
    }

    /// The content that is not executable and has this digest, whatever its length.
    pub(crate) fn read_by_digest(&self, digest: Digest) -> io::Result<File> {
        self.read(Content { digest, size: 0 }.plain())
    }

    /// All of a content, unless the store lacks it or has it damaged.
    pub(crate) fn read_checked(&self, content: Content) -> Option<Vec<u8>> {
        let read =
            |blob| std::fs::read(self.path(blob)).ok().filter(|it| Content::of(it) == content);
        let is_empty = (content.size == 0).then(Vec::new);
        is_empty.or_else(|| read(content.plain())).or_else(|| read(content.plain().twin()))
    }

    /// A blob at the filesystem's limit of links gets a fresh inode.
    pub(crate) fn link(&self, blob: Blob, to: &Dir, name: &[u8]) -> io::Result<()> {
        let link = || self.directory.link(&blob.name(), to, name);
        let renew = || self.stat(blob).is_some_and(|found| self.renew(blob, found.mode).is_ok());
        match link() {
            Err(cause) if cause.kind() == io::ErrorKind::TooManyLinks && renew() => link(),
            linked => linked,
        }
    }

    /// Whether `found` is the store's own sound file for `blob`, and so need not be read.
    pub(crate) fn is_link_to(&self, blob: Blob, found: &Stat) -> bool {
        let is_seen = || self.seen(found.id).get(&found.id) == Some(&blob);
        let is_own = || self.stat(blob).is_some_and(|own| own.id == found.id);
        self.looks_sound(blob, found) && (is_seen() || is_own())
    }

    /// Whether the store has this content, with either mode.
    pub(crate) fn holds(&self, content: Content) -> bool {
        content.size == 0 || self.has(content.plain()) || self.has(content.plain().twin())
    }

    /// The check before linking. It leaves the blob with its date, and with `mode` if one is given.
    /// A blob that is missing is made from its twin if that is sound.
    pub(crate) fn prepare(&self, blob: Blob, mode: Option<Mode>) -> Result<Condition> {
        match self.stat(blob).map_or(Condition::Missing, |found| self.check(blob, &found, mode)) {
            Condition::Missing if self.has(blob.twin()) => {
                self.copy(blob.twin(), blob, mode, Keep::First)?;
                Ok(Condition::Linkable)
            }
            condition => Ok(condition),
        }
    }

    /// Stores bytes that hash to `blob`, and says whether they were new.
    pub(super) fn insert(&self, blob: Blob, bytes: &[u8]) -> Result<bool> {
        let is_new = !self.has(blob);
        if is_new && !(self.try_unnamed.load(Relaxed) && self.write_unnamed(blob, bytes)) {
            self.try_unnamed.store(false, Relaxed);
            self.write(blob, Keep::First, |file| file.write_all(bytes))?;
        }
        Ok(is_new)
    }

    /// Moves a file that hashes to `blob` into place, and says whether it was new.
    pub(super) fn adopt(&self, blob: Blob, path: &Path) -> Result<bool> {
        let is_new = !self.has(blob);
        let adopt = || {
            let from = Dir::open(path.parent().unwrap_or(path))?;
            let name = path.file_name().unwrap_or_default().as_encoded_bytes();
            from.seal(name, blob.mode().for_readers_of(os::stat(path)?.mode), blob.date())?;
            self.create(blob, || self.install(&from, name, blob, Keep::First))
        };
        if is_new { adopt().doing(|| self.writing()).map(|()| true) } else { Ok(false) }
    }

    /// It may be gone already, or the store read-only; either way the caller treats it as missing.
    pub(super) fn remove(&self, blob: Blob) {
        let _ = self.directory.remove_file(&blob.name());
    }

    fn seen(&self, id: FileId) -> MutexGuard<'_, HashMap<FileId, Blob>> {
        self.seen[id.inode as usize % self.seen.len()].lock().unwrap()
    }

    fn looks_sound(&self, blob: Blob, found: &Stat) -> bool {
        blob.is_untouched(found) && !self.unsynced.may_be_torn(found)
    }

    fn has(&self, blob: Blob) -> bool {
        let Some(found) = self.stat(blob) else { return false };
        if !self.looks_sound(blob, &found) {
            return self.check(blob, &found, None) != Condition::Missing;
        }
        self.seen(found.id).insert(found.id, blob);
        true
    }

    /// Rehashes a blob that is not as it should be, and mends or drops it.
    fn check(&self, blob: Blob, found: &Stat, mode: Option<Mode>) -> Condition {
        let is_as_wanted = blob.is_untouched(found)
            && date::fits(found.modified, blob.content.digest)
            && mode.is_none_or(|mode| mode == found.mode);
        if is_as_wanted && !self.unsynced.may_be_torn(found) {
            return Condition::Linkable;
        }
        match self.read(blob).and_then(Content::read) {
            Ok(content) if content == blob.content => {
                let mode = mode.unwrap_or(blob.mode().for_readers_of(found.mode));
                // An inode with other links is some target's file too, and stays as it is.
                let is_mended = is_as_wanted
                    || found.links == 1
                        && self.directory.seal(&blob.name(), mode, blob.date()).is_ok()
                    || self.renew(blob, mode).is_ok();
                if is_mended { Condition::Linkable } else { Condition::Copyable }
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
    fn renew(&self, blob: Blob, mode: Mode) -> Result<()> {
        self.copy(blob, blob, Some(mode), Keep::Last)
    }

    fn copy(&self, from: Blob, to: Blob, mode: Option<Mode>, keep: Keep) -> Result<()> {
        self.write(to, keep, |file| {
            io::copy(&mut self.read(from)?, file)?;
            mode.map_or(Ok(()), |mode| os::set_mode(file, mode))
        })
    }

    /// Says whether the blob is there now.
    fn write_unnamed(&self, blob: Blob, bytes: &[u8]) -> bool {
        let name = blob.name();
        let fill =
            |file: &mut File| file.write_all(bytes).and_then(|()| file.set_modified(blob.date()));
        let write = || self.directory.write_unnamed(&name[..2], &name, blob.mode(), fill);
        self.create(blob, write).err().is_none_or(|cause| cause.kind() == AlreadyExists)
    }

    /// The temporary file lies beside the blob: renames across directories take a filesystem-wide
    /// lock, and writers in one directory take turns.
    fn write(
        &self,
        blob: Blob,
        keep: Keep,
        fill: impl FnOnce(&mut File) -> io::Result<()>,
    ) -> Result<()> {
        let temporary = format!("/{TEMPORARY}{:016x}", fastrand::u64(..));
        let temporary = [&blob.name()[..2], temporary.as_bytes()].concat();
        let write = || {
            let mut file = self.create(blob, || self.directory.create(&temporary, blob.mode()))?;
            fill(&mut file)?;
            file.set_modified(blob.date())?;
            self.install(&self.directory, &temporary, blob, keep)
        };
        write().inspect_err(|_| _ = self.directory.remove_file(&temporary)).doing(|| self.writing())
    }

    /// Gives a finished file the blob's name. A link, unlike a rename, replaces nothing.
    fn install(&self, from: &Dir, name: &[u8], blob: Blob, keep: Keep) -> io::Result<()> {
        let link = || from.link(name, &self.directory, &blob.name());
        match keep == Keep::First && link().err().is_none_or(|it| it.kind() == AlreadyExists) {
            true => from.remove_file(name),
            false => from.rename(name, &self.directory, &blob.name()),
        }
    }

    /// Runs `make`, and once more after making the blob's directory if that was missing.
    fn create<T>(&self, blob: Blob, make: impl Fn() -> io::Result<T>) -> io::Result<T> {
        self.unsynced.note_write()?;
        match make() {
            Err(cause) if cause.kind() == NotFound => {
                match self.directory.make_dir(&blob.name()[..2]) {
                    Err(cause) if cause.kind() != AlreadyExists => Err(cause),
                    _ => make(),
                }
            }
            made => made,
        }
    }

    fn writing(&self) -> String {
        format!("write to {}", self.path.display())
    }
}
