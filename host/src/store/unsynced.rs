//! Blobs that a power cut may have torn.
//!
//! A file's size, mode and date can reach the disk before its content does, and syncing each blob
//! would cost the speed of a fetch. So a process that writes blobs first leaves a marker, named for
//! this boot and mount. Whoever finds another's marker rehashes all that has changed since its date.
//!
//! A writer holds its marker's lock. That shows that no cut has come between, as when containers
//! share a store, each through a mount of its own.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use rayon::prelude::*;

use super::{Blobs, Content};
use crate::digest::Digest;
use crate::error::Result;
use crate::event::Events;
use crate::os::{self, Access, Dir, Lock, Stat, Wait};
use crate::task::Cancel;

pub(super) const DIRECTORY: &str = "unsynced";

/// For a clock that was set back a little.
const MARGIN: Duration = Duration::from_secs(60);

/// A check of fewer bytes than this passes in silence.
const QUICK: u64 = 256 << 20;

pub(super) struct Unsynced {
    directory: PathBuf,
    own: PathBuf,
    held: OnceLock<Lock>,
    /// The date of the oldest marker that is not this mount's, until that has been dealt with.
    doubted_since: Option<SystemTime>,
}

impl Unsynced {
    pub(super) fn find(store: &Path, blobs: &Dir) -> Self {
        // Where mounts have no name, each run doubts the one before it.
        let mount = blobs.mount().unwrap_or_else(|| fastrand::u128(..).to_string());
        let directory = store.join(DIRECTORY);
        let own = directory.join(&Digest::of(mount.as_bytes()).hex()[..32]);
        let mut found = Self { directory, own, held: OnceLock::new(), doubted_since: None };
        found.doubted_since = found.others().map(|(_, since)| since).min();
        found
    }

    pub(super) fn has_doubts(&self) -> bool {
        self.doubted_since.is_some()
    }

    pub(super) fn may_be_torn(&self, blob: &Stat) -> bool {
        self.doubted_since.is_some_and(|since| blob.changed + MARGIN >= since)
    }

    /// Must come before a blob is written.
    pub(super) fn note_write(&self) -> io::Result<()> {
        while self.held.get().is_none() {
            let is_new = !self.own.exists();
            let lock = Lock::open(&self.own, Access::Shared)?;
            if is_new {
                Dir::open(&self.directory)?.sync();
            }
            // It is locked or gone if another mount is clearing it, which takes a moment.
            match lock.try_take(Access::Shared).unwrap_or(true) && self.own.exists() {
                true => drop(self.held.set(lock)),
                false => std::thread::sleep(Duration::from_millis(10)),
            }
        }
        Ok(())
    }

    fn others(&self) -> impl Iterator<Item = (PathBuf, SystemTime)> {
        let entries = std::fs::read_dir(&self.directory).into_iter().flatten().flatten();
        let markers = entries.map(|entry| entry.path()).filter(|path| *path != self.own);
        markers.filter_map(|path| os::stat(&path).ok().map(|found| (path, found.modified)))
    }
}

impl Blobs {
    /// Drops the blobs that are torn, and the markers that are then of no more use. Where the store
    /// cannot be written the doubt stays, and each blob is rehashed when it is used.
    pub(super) fn settle(&mut self, events: &Events, cancel: &Cancel) -> Result<()> {
        let announce = || events.waiting("a check of the files that the store took in last");
        let directory = &self.unsynced.directory;
        if tempfile::tempfile_in(directory).is_err() {
            return Ok(());
        }
        let turn = Lock::open(directory, Access::Exclusive)?;
        let _turn = turn.take_blocking(Access::Exclusive, &mut Wait::new(announce), cancel);
        let abandoned = self.unsynced.others().filter_map(|(path, since)| {
            let lock = Lock::open(&path, Access::Shared).ok();
            let is_free = lock.iter().all(|lock| lock.try_take(Access::Exclusive).unwrap_or(true));
            is_free.then_some((path, since, lock))
        });
        let abandoned: Vec<_> = abandoned.collect();
        self.unsynced.doubted_since = abandoned.iter().map(|&(_, since, _)| since).min();
        if !self.unsynced.has_doubts() {
            return Ok(());
        }

        let doubted = self.doubted()?;
        if doubted.iter().map(|(_, found)| found.size.max(32 << 10)).sum::<u64>() > QUICK {
            announce();
        }
        let is_cleared = doubted.par_iter().all(|(name, _)| {
            cancel.check().is_ok()
                && (self.is_whole(name) || self.directory.remove_file(name).is_ok())
        });
        // What was read may not be on the disk yet, as in a store that was just unpacked.
        if is_cleared && self.directory.sync_beneath().is_ok() {
            abandoned.iter().for_each(|(path, ..)| _ = std::fs::remove_file(path));
            self.unsynced.doubted_since = None;
        }
        cancel.check()
    }

    /// The paths of the blobs that may be torn.
    fn doubted(&self) -> io::Result<Vec<(Vec<u8>, Stat)>> {
        let beneath = |prefix: Vec<u8>| {
            let names = self.directory.enter(&prefix).and_then(|directory| directory.list());
            let paths = names.unwrap_or_default().into_iter();
            let paths = paths.map(move |name| [&prefix[..], b"/", &name].concat());
            paths.filter_map(|path| self.directory.stat(&path).ok()?.map(|found| (path, found)))
        };
        let all = self.directory.list()?.into_par_iter().flat_map_iter(beneath);
        Ok(all.filter(|(_, found)| self.unsynced.may_be_torn(found)).collect())
    }

    /// Also true of a file that is no blob, or is gone.
    fn is_whole(&self, path: &[u8]) -> bool {
        let hex: Vec<_> = path.iter().copied().filter(|byte| !b"/.x".contains(byte)).collect();
        let Some(digest) = Digest::from_hex(hex) else { return true };
        match self.directory.read(path).and_then(Content::read) {
            Ok(content) => content.digest == digest,
            Err(cause) => cause.kind() == io::ErrorKind::NotFound,
        }
    }
}
