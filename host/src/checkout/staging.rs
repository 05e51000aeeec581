//! Directories in which a checkout is prepared, and the locks that keep two runs apart.

use std::io;
use std::path::{Path, PathBuf};

use super::Checkout;
use crate::digest::Digest;
use crate::error::{Doing, Result};
use crate::files;
use crate::os::{self, Access, Dir, FileKind, Lock, Stat, Wait};

/// The name is fixed, so that the next run finds and clears what a killed one left.
pub(crate) const STAGING: &str = ".cas-staging";

/// Where a new target is prepared. Names that a filesystem may take for one share the place and so
/// take turns, and the second finds the first's target.
pub(crate) fn path_beside(dest: &Path) -> PathBuf {
    let name = dest.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    dest.with_file_name(format!("{STAGING}-{}", &Digest::of(name.as_bytes()).hex()[..16]))
}

/// Removed, with all that is still in it, when it is dropped.
pub(super) struct Staging {
    pub(super) directory: Dir,
    pub(super) stat: Stat,
    path: Option<PathBuf>,
    _lock: Option<Lock>,
}

impl Staging {
    /// One inside `dest`, which is locked.
    pub(super) fn within(dest: &Path) -> Result<Self> {
        let path = dest.join(STAGING);
        let create = || {
            std::fs::create_dir(&path)?;
            let directory = Dir::open(&path)?;
            Ok::<_, io::Error>((directory.own_stat()?, directory))
        };
        let (stat, directory) = create().doing(|| format!("write to {}", dest.display()))?;
        Ok(Self { directory, stat, path: Some(path), _lock: None })
    }

    /// The empty, locked directory beside `dest` that will become it. `None` if another run had it
    /// first, and may have made `dest` meanwhile.
    pub(super) fn beside(checkout: &Checkout, dest: &Path) -> Result<Option<Self>> {
        let path = path_beside(dest);
        let creating = || format!("create {}", dest.display());
        std::fs::create_dir_all(&path).doing(creating)?;
        let directory = match Dir::open(&path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
            opened => opened.doing(creating)?,
        };
        let lock = checkout.lock(&directory, dest)?;
        let stat = directory.own_stat().doing(creating)?;
        match os::stat(&path) {
            Ok(named) if named.id == stat.id => {}
            Ok(named) if named.kind != FileKind::Directory => {
                return files::remove(&path).map(|()| None);
            }
            _ => return Ok(None),
        }
        // One that a killed run left is dropped whole, since it may have another umask's mode.
        if !directory.list().doing(creating)?.is_empty() {
            return files::remove(&path).map(|()| None);
        }
        let staging = Self { directory, stat, path: Some(path), _lock: lock };
        Ok((!dest.exists()).then_some(staging))
    }

    pub(super) fn rename_to(&mut self, dest: &Path) -> Result<()> {
        let path = self.path.as_ref().expect("it is renamed once");
        os::rename(path, dest).doing(|| format!("create {}", dest.display()))?;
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

impl Checkout {
    /// A filesystem that cannot lock directories goes without.
    pub(super) fn lock(&self, directory: &Dir, dest: &Path) -> Result<Option<Lock>> {
        let dest = dest.display();
        let mut wait =
            Wait::new(|| self.events.waiting(format_args!("another run that is filling {dest}")));
        let take = |lock: Lock| lock.take_blocking(Access::Exclusive, &mut wait, &self.cancel);
        let lock = directory.lock().and_then(take).ok();
        self.cancel.check().map(|()| lock)
    }
}
