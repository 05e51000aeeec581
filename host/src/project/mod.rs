//! Projects: many targets in `cas.toml`, pinned by `cas.lock`.

mod calls;
mod candidates;
mod changes;
mod dropped;
mod edit;
mod entry;
mod export;
mod file;
mod getters;
mod inherit;
mod init;
mod lock;
mod merge;
mod modules;
mod name;
mod outdated;
mod report;
mod roots;
mod selection;
mod status;
mod sync;
mod targets;

use std::path::{Path, PathBuf};

pub use self::export::ExportOptions;
use self::file::{ProjectFile, Target};
pub use self::getters::TrustedGetter;
pub(crate) use self::lock::LockFile;
pub(crate) use self::modules::install_unlocked;
use self::name::TargetName;
pub use self::outdated::{OutdatedReport, Standing};
pub use self::report::{Failed, PinChange, RootReport, SyncOptions, SyncReport};
pub(crate) use self::selection::Selection;
pub(crate) use self::status::Proof;
pub use self::status::{Drift, TargetStatus};
pub(crate) use self::sync::{ProjectSync, Work};
use crate::error::{ErrorKind, Result};
use crate::event::Events;
use crate::modules::Tool;
use crate::os::{Access, Lock, Wait};
use crate::toml_file::TomlFile;
use crate::{files, text};

const PROJECT_FILE: &str = "cas.toml";
const LOCK_FILE: &str = "cas.lock";

/// A directory with a `cas.toml`, read and checked.
#[derive(Debug)]
pub struct Project {
    root: PathBuf,
    file: ProjectFile,
    selection: Selection,
}

impl Project {
    /// Reads the `cas.toml` in `directory`, or else in the nearest directory above it that has one.
    pub fn find(directory: impl AsRef<Path>) -> Result<Self> {
        let root = Self::locate(&directory).ok_or_else(|| {
            let start = files::canonical(directory.as_ref());
            ErrorKind::Invalid
                .error(format!("there is no {PROJECT_FILE} in {} or above it", start.display()))
                .with_help("run `cas init`, or write one such as:\n  [sources]\n  \"vendor/vpc\" = \"github.com/org/vpc?ref=v1.0.0\"")
        })?;
        let file = TomlFile::read(&root.join(PROJECT_FILE))?;
        file.check_merged("keep the lines that you want, and delete the markers")?;
        Self::parse(root, &file)
    }

    /// Narrows [`sync`](crate::Cas::sync), [`status`](crate::Cas::status) and
    /// [`outdated`](crate::Cas::outdated) to the targets and roots at or beneath `paths`, which are
    /// relative to the project.
    pub fn only(self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Self> {
        Ok(Self { selection: self.select(paths)?, ..self })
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

    /// The program whose modules it installs.
    pub fn tool(&self) -> Tool {
        self.file.modules.tool
    }

    /// Commands that may write a project's files take turns. Some network filesystems cannot lock a
    /// directory; each file is still replaced whole.
    pub(crate) async fn take_turn(&self, events: &Events) -> Result<Option<Lock>> {
        let mut wait = Wait::new(|| events.waiting("another process that is syncing this project"));
        Ok(Lock::open(&self.root, Access::Exclusive)?.take(Access::Exclusive, &mut wait).await.ok())
    }

    fn parse(root: PathBuf, file: &TomlFile) -> Result<Self> {
        Ok(Self { file: ProjectFile::parse(file, &root)?, root, selection: Selection::all() })
    }

    fn selected(&self) -> impl Iterator<Item = (&TargetName, &Target)> {
        self.file.targets.iter().filter(|(name, _)| self.selection.has(name))
    }

    fn lock_path(&self) -> PathBuf {
        self.root.join(LOCK_FILE)
    }

    fn check_locked(&self, lock: &LockFile) -> Result<()> {
        let unlocked =
            self.file.targets.iter().filter_map(|(name, target)| match lock.targets.get(name) {
                None => Some(format!("{name} (not locked)")),
                Some(locked) if locked.fits(target) => None,
                Some(locked) if locked.pin_for(&target.source).is_some() => {
                    Some(format!("{name} (what it leaves out has changed)"))
                }
                Some(locked) if !locked.is_intact() => {
                    Some(format!("{name} (its entry was edited, or merged from two)"))
                }
                Some(_) => Some(format!("{name} (its source has changed)")),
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
