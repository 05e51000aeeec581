//! Projects: many targets in `cas.toml`, pinned by `cas.lock`.

mod candidates;
mod dropped;
mod export;
mod file;
mod getters;
mod inherit;
mod lock;
mod name;
mod report;
mod status;
mod sync;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use self::file::ProjectFile;
pub(crate) use self::lock::LockFile;
pub(crate) use self::name::TargetName;
pub use self::report::{Failed, SyncOptions, SyncReport};
pub use self::status::{Drift, TargetStatus};
pub(crate) use self::sync::ProjectSync;
use crate::error::{ErrorKind, Result};
use crate::toml_file::TomlFile;
use crate::{files, text};

const PROJECT_FILE: &str = "cas.toml";
const LOCK_FILE: &str = "cas.lock";

/// A directory with a `cas.toml`, read and checked.
#[derive(Debug)]
pub struct Project {
    root: PathBuf,
    file: ProjectFile,
}

impl Project {
    /// Reads the `cas.toml` in `directory`, or else in the nearest directory above it that has one.
    pub fn find(directory: impl AsRef<Path>) -> Result<Self> {
        let root = Self::locate(&directory).ok_or_else(|| {
            let start = files::canonical(directory.as_ref());
            ErrorKind::Invalid
                .error(format!("there is no {PROJECT_FILE} in {} or above it", start.display()))
                .with_help("write one such as:\n  [sources]\n  \"vendor/vpc\" = \"github.com/org/vpc?ref=v1.0.0\"")
        })?;
        let file = ProjectFile::parse(&TomlFile::read(&root.join(PROJECT_FILE))?, &root)?;
        Ok(Self { root, file })
    }

    /// The directory whose `cas.toml` [`Project::find`] would read, if there is one.
    pub fn locate(directory: impl AsRef<Path>) -> Option<PathBuf> {
        let start = files::canonical(directory.as_ref());
        start.ancestors().find(|root| root.join(PROJECT_FILE).exists()).map(Path::to_owned)
    }

    /// The directory that holds `cas.toml`, to which targets are relative.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The targets, in order of name.
    pub fn targets(&self) -> impl Iterator<Item = &Path> {
        self.file.targets.keys().map(AsRef::as_ref)
    }

    /// The targets that an update names. Offline, it may name only local ones: a recorded probe may
    /// be older than the lock file, and would take it back in time.
    pub(crate) fn to_renew(
        &self,
        targets: impl IntoIterator<Item = impl AsRef<Path>>,
        offline: bool,
    ) -> Result<BTreeSet<TargetName>> {
        let names = targets.into_iter().map(|target| self.target_named(target.as_ref()));
        let names: BTreeSet<_> = names.collect::<Result<_>>()?;
        if offline && names.iter().any(|name| !self.file.targets[name].source.is_local()) {
            let error = ErrorKind::Offline.error("an update must ask where each source points now");
            return Err(error.with_help("run this without --offline"));
        }
        Ok(names)
    }

    fn lock_path(&self) -> PathBuf {
        self.root.join(LOCK_FILE)
    }

    fn target_named(&self, path: &Path) -> Result<TargetName> {
        let name = TargetName::parse(&path.to_string_lossy())?;
        if !self.file.targets.contains_key(&name) {
            let error =
                ErrorKind::Invalid.error(format!("`{name}` is not a target in {PROJECT_FILE}"));
            return Err(error
                .with_help(format!("the targets are:{}", text::list(self.file.targets.keys()))));
        }
        Ok(name)
    }

    fn check_locked(&self, lock: &LockFile) -> Result<()> {
        let unlocked =
            self.file.targets.iter().filter_map(|(name, target)| match lock.targets.get(name) {
                None => Some(format!("{name} (not locked)")),
                Some(locked) => locked
                    .pin_for(&target.source)
                    .is_none()
                    .then(|| format!("{name} (its source has changed)")),
            });
        let dropped = lock.targets.keys().filter(|name| !self.file.targets.contains_key(name));
        let stale: Vec<_> =
            unlocked.chain(dropped.map(|name| format!("{name} (dropped)"))).collect();
        if stale.is_empty() {
            return Ok(());
        }
        Err(ErrorKind::Mismatch
            .error(format!("{LOCK_FILE} does not match {PROJECT_FILE}:{}", text::list(stale)))
            .with_help(format!("run `cas sync` without --locked, and commit {LOCK_FILE}")))
    }
}
