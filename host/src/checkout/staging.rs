//! Directories in which a checkout is prepared, and the locks that keep two runs apart.

use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::fs::{CWD, FlockOperation};
use rustix::io::Errno;

use super::{Checkout, walk};
use crate::error::{Doing, Result};
use crate::event::QUIET_WAIT;
use crate::files;
use crate::store::Digest;

/// The name is fixed, so that the next run finds and clears what a killed one left.
pub(crate) const STAGING: &str = ".cas-staging";

/// Removed, with all that is still in it, when it is dropped.
pub(super) struct Staging {
    pub(super) directory: OwnedFd,
    path: Option<PathBuf>,
}

impl Staging {
    pub(super) fn create(path: PathBuf) -> Result<Self> {
        let creating = || format!("write to {}", path.parent().unwrap_or(&path).display());
        std::fs::create_dir(&path).doing(creating)?;
        let directory = walk::enter(CWD, path.as_os_str().as_bytes()).doing(creating)?;
        Ok(Self { directory, path: Some(path) })
    }

    /// The empty, locked directory beside `dest` that will become it. `None` if another run had it
    /// first, and may have made `dest` meanwhile.
    pub(super) fn claim(checkout: &Checkout<'_>, dest: &Path) -> Result<Option<Self>> {
        let name = Digest::of(dest.file_name().unwrap_or_default().as_bytes());
        let path = dest.with_file_name(format!("{STAGING}-{}", &name.hex()[..16]));
        let creating = || format!("create {}", dest.display());
        std::fs::create_dir_all(&path).doing(creating)?;
        let directory = match walk::enter(CWD, path.as_os_str().as_bytes()) {
            Err(Errno::NOENT) => return Ok(None),
            opened => opened.doing(creating)?,
        };
        lock(checkout, &directory, dest)?;
        let locked = rustix::fs::fstat(&directory).doing(creating)?;
        if !rustix::fs::lstat(&path).is_ok_and(|named| named.st_ino == locked.st_ino) {
            return Ok(None);
        }
        for left in fs_err::read_dir(&path)? {
            files::remove(&left?.path())?;
        }
        let staging = Self { directory, path: Some(path) };
        Ok((!dest.exists()).then_some(staging))
    }

    pub(super) fn rename_to(mut self, dest: &Path) -> Result<()> {
        let path = self.path.as_ref().expect("only this takes the path");
        std::fs::rename(path, dest).doing(|| format!("create {}", dest.display()))?;
        self.path = None;
        Ok(())
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        if let Some(path) = &self.path {
            let _ = files::remove(path);
        }
    }
}

/// Locks a directory until it is closed. The lock follows it through a rename, and leaves no file
/// in the target. A filesystem that cannot lock directories goes without.
pub(super) fn lock(checkout: &Checkout<'_>, directory: &OwnedFd, dest: &Path) -> Result<()> {
    const PAUSE: Duration = Duration::from_millis(5);
    let mut waited = Duration::ZERO;
    while rustix::fs::flock(directory, FlockOperation::NonBlockingLockExclusive)
        == Err(Errno::WOULDBLOCK)
    {
        checkout.cancel.check()?;
        if waited == QUIET_WAIT {
            checkout.events.waiting(format_args!("another run that is filling {}", dest.display()));
        }
        std::thread::sleep(PAUSE);
        waited += PAUSE;
    }
    Ok(())
}
