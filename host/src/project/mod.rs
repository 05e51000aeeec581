//! Projects: many targets in `cas.toml`, pinned by `cas.lock`.

mod export;
mod getters;
mod lock;
mod manifest;
mod name;
mod status;
mod sync;
mod syncing;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use self::lock::LockFile;
use self::manifest::Manifest;
use self::name::TargetName;
pub use self::status::{Drift, TargetStatus};
pub use self::sync::{Failed, SyncOptions, SyncReport};
use crate::Cas;
use crate::error::{ErrorKind, Result};
use crate::files;
use crate::toml_file::TomlFile;

const MANIFEST_FILE: &str = "cas.toml";
const LOCK_FILE: &str = "cas.lock";

/// A directory with a `cas.toml`, read and checked.
#[derive(Debug)]
pub struct Project {
    root: PathBuf,
    manifest: Manifest,
}

impl Project {
    /// Reads the `cas.toml` in `directory`, or else in the nearest directory above it that has one.
    pub fn find(directory: impl AsRef<Path>) -> Result<Self> {
        let root = Self::locate(&directory).ok_or_else(|| {
            let start = files::canonical(directory.as_ref());
            ErrorKind::Invalid
                .error(format!("there is no {MANIFEST_FILE} in {} or above it", start.display()))
                .with_help("write one such as:\n  [sources]\n  \"vendor/vpc\" = \"github.com/org/vpc?ref=v1.0.0\"")
        })?;
        let manifest = Manifest::parse(&TomlFile::read(&root.join(MANIFEST_FILE))?, &root)?;
        Ok(Self { root, manifest })
    }

    /// The directory whose `cas.toml` [`Project::find`] would read, if there is one.
    pub fn locate(directory: impl AsRef<Path>) -> Option<PathBuf> {
        let start = files::canonical(directory.as_ref());
        start.ancestors().find(|root| root.join(MANIFEST_FILE).exists()).map(Path::to_owned)
    }

    /// The directory that holds `cas.toml`, to which targets are relative.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The targets, in order of name.
    pub fn targets(&self) -> impl Iterator<Item = &Path> {
        self.manifest.targets.keys().map(AsRef::as_ref)
    }

    /// The targets by where they really are.
    fn places(&self) -> BTreeMap<PathBuf, &TargetName> {
        self.manifest
            .targets
            .keys()
            .map(|name| (files::canonical(&self.root.join(name)), name))
            .collect()
    }

    fn local_sources(&self) -> impl Iterator<Item = PathBuf> {
        let paths = self.manifest.targets.values().filter_map(|target| target.source.local_path());
        paths.map(|path| files::canonical(&path))
    }

    fn lock_path(&self) -> PathBuf {
        self.root.join(LOCK_FILE)
    }

    /// The targets that the manifest no longer has: those in the lock file, and those that were
    /// synced here before someone else took them out of both.
    fn dropped(&self, cas: &Cas, lock: &LockFile) -> Vec<TargetName> {
        let synced = cas.0.records.project_targets(&self.root);
        let mut names: Vec<_> = synced
            .iter()
            .flat_map(|name| TargetName::parse(name))
            .filter(|name| self.root.join(name).exists())
            .chain(lock.targets.keys().cloned())
            .collect();
        names.retain(|name| !self.manifest.targets.contains_key(name));
        names.sort();
        names.dedup();
        names
    }
}
