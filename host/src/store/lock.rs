//! Kernel file locks, which die with their process.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;
use std::time::Duration;

use crate::error::{Doing, Result};
use crate::event::QUIET_WAIT;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Shared,
    Exclusive,
}

/// Held until it is dropped.
pub(crate) struct Lock(File);

impl Lock {
    /// Waits for as long as it takes. It polls, because a blocked `flock` cannot be cancelled.
    pub(crate) async fn acquire(
        path: &Path,
        access: Access,
        on_wait: impl FnOnce(),
    ) -> Result<Self> {
        let locking = || format!("lock {}", path.display());
        let file = open(path, access).doing(locking)?;
        let (mut on_wait, mut waited) = (Some(on_wait), Duration::ZERO);
        loop {
            match if access == Access::Shared { file.try_lock_shared() } else { file.try_lock() } {
                Ok(()) => return Ok(Self(file)),
                Err(TryLockError::Error(cause)) => return Err(cause).doing(locking),
                Err(TryLockError::WouldBlock) => {}
            }
            if let Some(on_wait) = on_wait.take_if(|_| waited >= QUIET_WAIT) {
                on_wait();
            }
            let pause = (waited / 8).clamp(Duration::from_millis(1), Duration::from_millis(100));
            tokio::time::sleep(pause).await;
            waited += pause;
        }
    }
}

impl Drop for Lock {
    /// Closing would not do: a child process holds a copy of the file from `fork` to `exec`.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

/// A shared lock needs only to read, and so works on a read-only store.
fn open(path: &Path, access: Access) -> io::Result<File> {
    if let (true, Ok(file)) = (access == Access::Shared || path.is_dir(), File::open(path)) {
        return Ok(file);
    }
    path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
    File::options().create(true).append(true).read(true).open(path)
}
