//! Giving back the space that a failed fetch took, without harm to any other.
//!
//! Another fetch may have found one of its blobs there, and so not written it. Blobs are therefore
//! removed only while no fetch runs, and only if no tree has come to name them. What is left when the
//! process ends is gc's.

use std::collections::HashSet;
use std::time::{Duration, SystemTime};

use super::{Area, Blob, Store, read_tree};
use crate::digest::Digest;
use crate::os::{self, Access, Lock, Wait};
use crate::task::Cancel;

/// Files' dates lag behind the clock, on some filesystems by this much.
const LAG: Duration = Duration::from_secs(2);

/// The blobs that a failed fetch wrote.
pub(super) struct Abandoned {
    pub(super) blobs: Vec<Blob>,
    pub(super) started: SystemTime,
}

impl Store {
    /// Held by each fetch. It waits only while blobs are being removed.
    pub(super) fn lock_blobs(&self) -> Option<Lock> {
        let lock = self.blobs().directory.lock().ok()?;
        lock.take_blocking(Access::Shared, &mut Wait::new(|| ()), &Cancel::default()).ok()
    }

    /// Called as any fetch ends, since the last to end clears up for all.
    pub(super) fn give_back(&self, more: Abandoned) {
        let mut all = self.0.abandoned.lock().unwrap();
        all.extend(Some(more).filter(|more| !more.blobs.is_empty()));
        let Some(since) = all.iter().map(|it| it.started).min() else { return };
        let Ok(lock) = self.blobs().directory.lock() else { return };
        if !lock.try_take(Access::Exclusive).unwrap_or(false) {
            return;
        }
        let needed = self.content_used_since(since - LAG);
        for blob in all.drain(..).flat_map(|it| it.blobs) {
            if !needed.contains(&blob.content.digest) {
                self.blobs().remove(blob);
            }
        }
    }

    fn content_used_since(&self, since: SystemTime) -> HashSet<Digest> {
        let mut recent = self.list(Area::Trees).unwrap_or_default();
        recent.retain(|(_, path)| os::stat(path).is_ok_and(|found| found.modified >= since));
        let trees = recent.iter().filter_map(|(digest, path)| read_tree(path, *digest));
        trees.flat_map(|tree| Vec::from_iter(tree.blobs().map(|it| it.content.digest))).collect()
    }
}
