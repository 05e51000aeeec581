//! What each target holds. It is kept outside the store, so that gc or a deleted store orphans none.

use std::collections::HashSet;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::change::Edition;
use super::history::History;
use crate::digest::Digest;
use crate::error::{ErrorKind, Result};
use crate::event::Events;
use crate::files::{self, Flush};
use crate::os::Dir;
use crate::store::{Tree, date, read_tree};

/// How long gc spares a file that a checkout, perhaps from another store, may be about to name.
const GRACE: Duration = Duration::from_secs(60 * 60);

/// `targets/`, `trees/` and `projects/` in the user's state directory.
#[derive(Clone)]
pub(crate) struct Records {
    root: Option<PathBuf>,
    events: Events,
}

/// One target's record. It outlasts the directory, so that the next one there is dated as an update.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Record {
    #[serde(serialize_with = "crate::text::serialize_path")]
    path: PathBuf,
    directory: Identity,
    /// One, or several while an update runs.
    pub(super) trees: Vec<Digest>,
    /// Only for saying what an update changes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) edition: Option<Edition>,
    /// The last second in which a file was dated there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) dated: Option<u64>,
    /// The directory is a git clone, which the user forced `cas` to write to.
    #[serde(default, rename = "clone", skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_clone: bool,
}

/// Tells a directory from a later one at the same path. Inode numbers are reused at once.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Identity {
    inode: u64,
    born: Option<SystemTime>,
}

impl Identity {
    fn of(directory: &Dir) -> Self {
        let inode = directory.own_stat().map_or(0, |found| found.id.inode);
        Self { inode, born: directory.born() }
    }
}

impl Record {
    /// `directory` is `dest`, or is about to be.
    pub(super) fn new(dest: &Path, directory: &Dir) -> Self {
        Self { directory: Identity::of(directory), ..Self::removed(dest) }
    }

    /// For a target that has been removed, whether or not its directory has.
    pub(super) fn removed(dest: &Path) -> Self {
        let (path, directory) = (files::canonical(dest), Identity::default());
        Self { path, directory, trees: Vec::new(), edition: None, dated: None, is_clone: false }
    }

    pub(super) fn dated(self, date: Option<SystemTime>, history: &History) -> Self {
        Self { dated: date.map(date::second).or(history.dated), ..self }
    }

    pub(super) fn of_edition(self, edition: &Edition) -> Self {
        Self { edition: Some(edition.clone()).filter(|it| *it != Edition::default()), ..self }
    }

    pub(super) fn forced_clone(self, is_clone: bool) -> Self {
        Self { is_clone, ..self }
    }

    /// False once the directory has been replaced, if only by a copy of itself.
    pub(super) fn is_of(&self, directory: &Dir) -> bool {
        self.directory == Identity::of(directory)
    }
}

impl Records {
    pub(crate) fn new(root: Option<PathBuf>, events: Events) -> Self {
        Self { root, events }
    }

    pub(crate) fn root(&self) -> Option<&Path> {
        self.root.as_deref()
    }

    pub(super) fn read(&self, dest: &Path) -> Option<Record> {
        files::read_json(&self.path("targets", name_of(&files::canonical(dest)))?)
    }

    /// Whether there is a record for `dest`, even one that cannot be read.
    pub(super) fn exists(&self, dest: &Path) -> bool {
        self.path("targets", name_of(&files::canonical(dest))).is_some_and(|path| path.exists())
    }

    /// A tree that some target holds or held.
    pub(crate) fn tree(&self, digest: Digest) -> Option<Tree> {
        read_tree(&self.path("trees", digest)?, digest)
    }

    /// Failing costs only a warning, unless the disk is full. That passes, and
    /// files that were placed meanwhile would then be taken for the user's.
    pub(super) fn write<'a>(
        &self,
        record: Record,
        trees: impl IntoIterator<Item = &'a Tree>,
        flush: Flush,
    ) -> Result<()> {
        let Err(error) = self.try_write(record, trees.into_iter(), flush) else { return Ok(()) };
        tracing::debug!(%error);
        self.root().map_or(Ok(()), files::check_space)?;
        let why = match self.root {
            Some(_) => "the state directory cannot be written",
            None => "HOME is not set",
        };
        self.events.warn(format_args!(
            "{why}, so targets are not recorded and updating one may need a lock file or --force; set XDG_STATE_HOME"
        ));
        Ok(())
    }

    /// Syncs a tree that a record is about to name. Failing is left for [`Self::write`] to meet.
    pub(super) fn write_ahead(&self, tree: &Tree) {
        if let Some(path) = self.path("trees", tree.digest()).filter(|path| !path.exists()) {
            let _ = files::publish(&path, tree.as_bytes(), Flush::Now);
        }
    }

    fn try_write<'a>(
        &self,
        mut record: Record,
        trees: impl Iterator<Item = &'a Tree>,
        flush: Flush,
    ) -> Result<()> {
        let path = |area, name| self.path(area, name).ok_or_else(|| ErrorKind::Io.error("no home"));
        let mut seen = HashSet::new();
        let trees: Vec<_> = trees.filter(|tree| seen.insert(tree.digest())).collect();
        record.trees = trees.iter().map(|tree| tree.digest()).collect();
        let own = path("targets", name_of(&record.path))?;
        let json = serde_json::to_vec(&record).expect("records have string keys");
        let is_current = files::holds(&own, &json);
        for tree in trees {
            let path = path("trees", tree.digest())?;
            if !files::holds(&path, tree.as_bytes()) {
                files::publish(&path, tree.as_bytes(), flush)?;
            } else if flush == Flush::Now && !is_current {
                crate::os::sync(&File::options().read(true).write(cfg!(windows)).open(path)?)?;
            }
        }
        if is_current { Ok(()) } else { files::publish(&own, &json, flush) }
    }

    /// The targets that the project in `directory` had at its last sync here.
    pub(crate) fn project_targets(&self, directory: &Path) -> Vec<String> {
        let path = self.path("projects", name_of(directory));
        path.and_then(|path| files::read_json(&path)).unwrap_or_default()
    }

    /// Failing is harmless: the lock file names the same targets until someone else changes it.
    pub(crate) fn set_project_targets(&self, directory: &Path, targets: &[String]) {
        let path = self.path("projects", name_of(directory));
        if let Some(path) = path.filter(|_| self.project_targets(directory) != targets) {
            let _ = files::publish_json(&path, &targets, Flush::Now);
        }
    }

    /// Every target that still exists, with its trees.
    pub(crate) fn targets(&self) -> impl Iterator<Item = (PathBuf, Vec<Digest>)> {
        let records = self.files_in("targets").filter_map(|path| files::read_json::<Record>(&path));
        let exists = |it: &Record| it.directory != Identity::default() && it.path.is_dir();
        records.filter(exists).map(|record| (record.path, record.trees))
    }

    /// Drops the records of targets that are gone, and then what no record leads to. A target whose
    /// parent is gone too may be on a disk that is not mounted, and keeps its record for `max_age`.
    pub(crate) fn prune(&self, max_age: Option<Duration>) -> Result<()> {
        let is_older = |path: &Path, age| {
            let modified = path.metadata().and_then(|found| found.modified());
            modified.is_ok_and(|at| at.elapsed().is_ok_and(|since| since > age))
        };
        let grace = max_age.map_or(GRACE, |age| age.min(GRACE));
        let is_stale = |path: &Path, dest: &Path| {
            let age = if dest.parent().is_some_and(Path::is_dir) { Some(grace) } else { max_age };
            // A path that is not UTF-8 was not recorded whole, and so cannot be looked for.
            path.ends_with(&*name_of(dest).hex())
                && matches!(dest.try_exists(), Ok(false))
                && age.is_some_and(|age| is_older(path, age))
        };
        let mut needed = HashSet::new();
        for path in self.files_in("targets") {
            match files::read_json::<Record>(&path) {
                Some(record) if !is_stale(&path, &record.path) => {
                    needed.extend(record.path.ancestors().map(name_of).chain(record.trees));
                }
                None if !is_older(&path, GRACE) => {}
                _ => files::remove(&path)?,
            }
        }
        let is_needed = |path: &Path| {
            let name = path.file_name().and_then(|name| Digest::from_hex(name.as_encoded_bytes()));
            name.is_some_and(|name| needed.contains(&name))
        };
        (self.files_in("trees").chain(self.files_in("projects")))
            .filter(|path| !is_needed(path) && is_older(path, grace))
            .try_for_each(|path| files::remove(&path))
    }

    fn path(&self, area: &str, name: Digest) -> Option<PathBuf> {
        Some(self.root.as_ref()?.join(area).join(&*name.hex()))
    }

    fn files_in(&self, area: &str) -> impl Iterator<Item = PathBuf> + use<> {
        let entries = self.root.as_ref().and_then(|root| std::fs::read_dir(root.join(area)).ok());
        entries.into_iter().flatten().flatten().map(|entry| entry.path())
    }
}

fn name_of(path: &Path) -> Digest {
    Digest::of(path.as_os_str().as_encoded_bytes())
}
