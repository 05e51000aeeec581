//! Kernel file locks, which die with their process.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;
use std::time::Duration;

use super::Dir;
use super::system::Lockable;
use crate::task::Cancel;

/// How long to wait before telling the user, so that a brief wait passes in silence.
const QUIET: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Shared,
    Exclusive,
}

/// The lock on a file or directory. Once taken, it is held until this is dropped.
pub(crate) struct Lock(pub(super) Lockable);

/// One wait, for one lock or several. It polls, because a blocked `flock` cannot be cancelled.
pub(crate) struct Wait<F> {
    so_far: Duration,
    announce: Option<F>,
}

impl Lock {
    /// Makes the file if need be. A shared lock needs only to read, and so works on a read-only disk.
    pub(crate) fn open(path: &Path, access: Access) -> io::Result<Self> {
        if path.is_dir() {
            return Dir::open(path)?.lock();
        }
        let file = match (access == Access::Shared).then(|| File::open(path)) {
            Some(Ok(file)) => file,
            _ => {
                path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
                File::options().create(true).append(true).read(true).open(path)?
            }
        };
        Ok(Self(Lockable::from(file)))
    }

    /// Says whether it was free.
    pub(crate) fn try_take(&self, access: Access) -> io::Result<bool> {
        match if access == Access::Shared { self.0.try_lock_shared() } else { self.0.try_lock() } {
            Ok(()) => Ok(true),
            Err(TryLockError::WouldBlock) => Ok(false),
            Err(TryLockError::Error(cause)) => Err(cause),
        }
    }

    pub(crate) async fn take(
        self,
        access: Access,
        wait: &mut Wait<impl FnOnce()>,
    ) -> io::Result<Self> {
        while !self.try_take(access)? {
            tokio::time::sleep(wait.pause()).await;
        }
        Ok(self)
    }

    /// [`Lock::take`] for a thread that may block.
    pub(crate) fn take_blocking(
        self,
        access: Access,
        wait: &mut Wait<impl FnOnce()>,
        cancel: &Cancel,
    ) -> io::Result<Self> {
        while !self.try_take(access)? {
            cancel.check().map_err(io::Error::other)?;
            std::thread::sleep(wait.pause());
        }
        Ok(self)
    }
}

impl Drop for Lock {
    /// Closing would not do: a child process holds a copy of the file from `fork` to `exec`.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

impl<F: FnOnce()> Wait<F> {
    /// `announce` tells the user, once the wait is long enough to notice.
    pub(crate) fn new(announce: F) -> Self {
        Self { so_far: Duration::ZERO, announce: Some(announce) }
    }

    fn pause(&mut self) -> Duration {
        if let Some(announce) = self.announce.take_if(|_| self.so_far >= QUIET) {
            announce();
        }
        let pause = (self.so_far / 8).clamp(Duration::from_millis(1), Duration::from_millis(100));
        self.so_far += pause;
        pause
    }
}
