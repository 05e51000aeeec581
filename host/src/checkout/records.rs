//! What each target holds. It is kept outside the store, so that gc or a deleted store orphans none.

use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::error::{ErrorKind, Result};
use crate::event::Events;
use crate::files;
use crate::store::{Digest, Tree, read_tree};

/// How long gc spares a file that a checkout, perhaps from another store, may be about to name.
const GRACE: Duration = Duration::from_secs(60 * 60);

/// `targets/`, `trees/` and `projects/` in the user's state directory.
pub(crate) struct Records {
    root: Option<PathBuf>,
    events: Events,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Record {
    path: String,
    directory: Identity,
    /// One, or several while an update runs.
    trees: Vec<Digest>,
}

/// Tells a directory from a later one at the same path. Inode numbers are reused at once.
#[derive(PartialEq, Serialize, Deserialize)]
struct Identity {
    inode: u64,
    born: Option<SystemTime>,
}

impl Identity {
    fn of(directory: &OwnedFd) -> io::Result<Self> {
        let found = File::from(directory.try_clone()?).metadata()?;
        Ok(Self { inode: found.ino(), born: found.created().ok() })
    }
}

/// What is on record for a path.
#[derive(Default)]
pub(super) struct Recorded {
    pub(super) trees: Vec<Tree>,
    /// False once the directory has been replaced, if only by a copy of itself.
    pub(super) is_same_directory: bool,
}

impl Records {
    pub(crate) fn new(root: Option<PathBuf>, events: Events) -> Self {
        Self { root, events }
    }

    pub(crate) fn root(&self) -> Option<&Path> {
        self.root.as_deref()
    }

    /// `directory` is `dest`, open. `likely` saves reading a listing.
    pub(super) fn read(&self, dest: &Path, directory: &OwnedFd, likely: &Tree) -> Recorded {
        let path = self.root.as_ref().map(|root| record_path(root, &files::canonical(dest)));
        let Some(record) = path.and_then(|path| files::read_json::<Record>(&path)) else {
            return Recorded::default();
        };
        let load = |digest| {
            if digest == likely.digest() { Some(likely.clone()) } else { self.tree(digest) }
        };
        Recorded {
            trees: record.trees.into_iter().filter_map(load).collect(),
            is_same_directory: Identity::of(directory).is_ok_and(|now| now == record.directory),
        }
    }

    /// A listing that some target holds or held.
    pub(crate) fn tree(&self, digest: Digest) -> Option<Tree> {
        read_tree(&tree_path(self.root.as_ref()?, digest), digest)
    }

    /// `directory` is `dest`, or is about to be.
    pub(super) fn write<'a>(
        &self,
        dest: &Path,
        directory: &OwnedFd,
        trees: impl IntoIterator<Item = &'a Tree>,
    ) {
        if let Err(error) = self.try_write(&files::canonical(dest), directory, trees.into_iter()) {
            let why = if self.root.is_some() {
                "the state directory cannot be written".into()
            } else {
                error.to_string()
            };
            tracing::debug!(%error);
            self.events.warn(format_args!(
                "{why}, so targets are not recorded and updating one will need a lock file or --force; set XDG_STATE_HOME"
            ));
        }
    }

    fn try_write<'a>(
        &self,
        dest: &Path,
        directory: &OwnedFd,
        trees: impl Iterator<Item = &'a Tree>,
    ) -> Result<()> {
        let root = self.root.as_ref().ok_or_else(|| ErrorKind::Io.error("HOME is not set"))?;
        let mut record = Record {
            path: dest.to_string_lossy().into_owned(),
            directory: Identity::of(directory)?,
            trees: Vec::new(),
        };
        for tree in trees {
            let path = tree_path(root, tree.digest());
            if !path.metadata().is_ok_and(|found| found.len() == tree.as_bytes().len() as u64) {
                files::publish(&path, tree.as_bytes())?;
            }
            if !record.trees.contains(&tree.digest()) {
                record.trees.push(tree.digest());
            }
        }
        let path = record_path(root, dest);
        if files::read_json(&path).as_ref() == Some(&record) {
            return Ok(());
        }
        files::publish_json(&path, &record)
    }

    pub(super) fn forget(&self, dest: &Path) {
        if let Some(root) = &self.root {
            let _ = files::remove(&record_path(root, &files::canonical(dest)));
        }
    }

    /// The targets that the project in `directory` had at its last sync here.
    pub(crate) fn project_targets(&self, directory: &Path) -> Vec<String> {
        self.project_path(directory).and_then(|path| files::read_json(&path)).unwrap_or_default()
    }

    /// Failing is harmless: the lock file names the same targets until someone else changes it.
    pub(crate) fn set_project_targets(&self, directory: &Path, targets: &[String]) {
        if let Some(path) =
            self.project_path(directory).filter(|_| self.project_targets(directory) != targets)
        {
            let _ = files::publish_json(&path, &targets);
        }
    }

    fn project_path(&self, directory: &Path) -> Option<PathBuf> {
        Some(
            self.root
                .as_ref()?
                .join("projects")
                .join(&*Digest::of(directory.as_os_str().as_bytes()).hex()),
        )
    }

    /// Every target that still exists, with its trees.
    pub(crate) fn targets(&self) -> impl Iterator<Item = (PathBuf, Vec<Digest>)> {
        let records = self.files_in("targets").filter_map(|path| files::read_json::<Record>(&path));
        records
            .map(|record| (PathBuf::from(record.path), record.trees))
            .filter(|(path, _)| path.is_dir())
    }

    /// Drops the records of targets that are gone from a directory that is not, and the listings
    /// that no record names. A target on a disk that is not mounted keeps its record.
    pub(crate) fn prune(&self) -> Result<()> {
        let is_old = |path: &Path| {
            path.metadata()
                .and_then(|found| found.modified())
                .is_ok_and(|at| at.elapsed().is_ok_and(|age| age > GRACE))
        };
        let is_gone = |target: &Path| {
            matches!(target.try_exists(), Ok(false)) && target.parent().is_some_and(Path::is_dir)
        };
        let mut named = HashSet::new();
        for path in self.files_in("targets") {
            match files::read_json::<Record>(&path) {
                Some(record) if !(is_gone(record.path.as_ref()) && is_old(&path)) => {
                    named.extend(record.trees)
                }
                None if !is_old(&path) => {}
                _ => files::remove(&path)?,
            }
        }
        let is_named = |path: &Path| {
            path.file_name()
                .and_then(|name| Digest::from_hex(name.as_bytes()))
                .is_some_and(|digest| named.contains(&digest))
        };
        self.files_in("trees")
            .filter(|path| !is_named(path) && is_old(path))
            .try_for_each(|path| files::remove(&path))
    }

    fn files_in(&self, directory: &str) -> impl Iterator<Item = PathBuf> + use<> {
        let entries =
            self.root.as_ref().and_then(|root| std::fs::read_dir(root.join(directory)).ok());
        entries.into_iter().flatten().flatten().map(|entry| entry.path())
    }
}

fn record_path(root: &Path, dest: &Path) -> PathBuf {
    root.join("targets").join(&*Digest::of(dest.as_os_str().as_bytes()).hex())
}

fn tree_path(root: &Path, digest: Digest) -> PathBuf {
    root.join("trees").join(&*digest.hex())
}
