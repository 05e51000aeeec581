//! A getter's state directory for one remote, and the lock that guards it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};

use tempfile::TempDir;
use tokio::sync::{Mutex as Turns, OwnedMutexGuard, OwnedSemaphorePermit};

use super::Setup;
use super::bound::BoundSource;
use crate::digest::Digest;
use crate::error::{Doing, Result};
use crate::files;
use crate::os::{Access, Lock, Wait};
use crate::store::{self, Area};

/// Fetches in one process queue here, so that only another process can use up the lock's time-out.
#[derive(Default)]
pub(super) struct RemoteLocks(Mutex<HashMap<Digest, Weak<Turns<()>>>>);

/// It stays locked, or in being, for as long as this lives.
pub(super) enum StateDir {
    Kept { path: PathBuf, _lock: Lock, _turn: OwnedMutexGuard<()> },
    Temporary(TempDir),
}

/// The right to fetch from one remote.
pub(super) struct Turn {
    pub(super) state: Arc<StateDir>,
    _job: OwnedSemaphorePermit,
}

impl Turn {
    /// Those who queue for one remote take no job from the others.
    pub(super) async fn take(source: &BoundSource) -> Result<Self> {
        let turn = source.setup.in_flight.remote_locks.turn(source.remote).await;
        let _job = source.setup.command.job().await;
        Ok(Self { state: StateDir::acquire(source, turn).await?.into(), _job })
    }
}

impl RemoteLocks {
    async fn turn(&self, remote: Digest) -> OwnedMutexGuard<()> {
        let turns = {
            let mut remotes = self.0.lock().unwrap();
            remotes.retain(|_, turns| turns.strong_count() > 0);
            let turns = remotes.get(&remote).and_then(Weak::upgrade).unwrap_or_default();
            remotes.insert(remote, Arc::downgrade(&turns));
            turns
        };
        turns.lock_owned().await
    }
}

impl StateDir {
    /// Takes the remote's lock. If that takes too long, warns and does without.
    async fn acquire(source: &BoundSource, turn: OwnedMutexGuard<()>) -> Result<Self> {
        let Setup { store, events, settings, command, .. } = &*source.setup;
        let (location, timeout) = (source.address.location(), settings.lock_timeout);
        let mut wait = Wait::new(|| {
            events.waiting(format_args!("another process that is fetching {location}"))
        });
        let lock_file = store.path(Area::Locks, source.remote);
        let take = async {
            Lock::open(&lock_file, Access::Exclusive)?.take(Access::Exclusive, &mut wait).await
        };
        let lock = tokio::select! {
            biased;
            lock = take => lock,
            _ = tokio::time::timeout(timeout, command.out_of_patience.cancelled()) => {
                command.out_of_patience.cancel();
                let timeout = humantime::format_duration(timeout);
                events.warn(format_args!("{location} is still locked after {timeout} (--lock-timeout); fetching in a temporary directory"));
                return store.scratch_dir().map(Self::Temporary);
            }
        };
        let lock = lock.doing(|| format!("lock {}", lock_file.display())).map_err(|error| {
            error.with_help("a source that the store lacks needs a writable store; see --store")
        })?;
        let path = store.state(source.getter.state_area(), source.remote);
        if !path.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            files::remove(&path)?;
            fs_err::create_dir_all(&path)?;
        }
        store::touch(&path);
        Ok(Self::Kept { path, _lock: lock, _turn: turn })
    }

    pub(super) fn path(&self) -> &Path {
        match self {
            Self::Kept { path, .. } => path,
            Self::Temporary(directory) => directory.path(),
        }
    }

    /// Puts a directory that worked in place of this one, so that its damage does not return.
    pub(super) fn replace_with(&self, fresh: &Self) -> Result<()> {
        files::remove(self.path())?;
        Ok(fs_err::rename(fresh.path(), self.path())?)
    }
}

impl AsRef<Path> for StateDir {
    fn as_ref(&self) -> &Path {
        self.path()
    }
}
