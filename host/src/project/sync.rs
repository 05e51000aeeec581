//! Making every target match the lock file.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::lock::LockFile;
use super::name::TargetName;
use super::syncing::{Outcome, Syncing};
use super::{LOCK_FILE, MANIFEST_FILE, Project};
use crate::checkout::CheckoutOptions;
use crate::error::{Error, ErrorKind, Result};
use crate::os::{Access, Lock, Wait};
use crate::resolve::{Freshness, Placed, Run};
use crate::{Cas, text};

/// How a project is synced.
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct SyncOptions {
    checkout: CheckoutOptions,
    locked: bool,
}

/// What a sync did. One target's failure does not stop the others, so look at `failed`.
#[derive(Clone, Debug, Default)]
#[must_use]
#[non_exhaustive]
pub struct SyncReport {
    /// The targets that hold their sources, in order of name.
    pub placed: Vec<Placed>,
    /// The targets that were dropped from the manifest, and are gone now.
    pub removed: Vec<PathBuf>,
    /// The targets that are as they were, as are their entries in the lock file.
    pub failed: Vec<Failed>,
}

/// A target that could not be filled or removed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Failed {
    /// The target, relative to the project.
    pub dest: PathBuf,
    /// Why.
    pub error: Error,
}

impl SyncOptions {
    /// The default checkout, and a lock file that may change.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets how targets are filled.
    pub fn checkout(self, checkout: CheckoutOptions) -> Self {
        Self { checkout, ..self }
    }

    /// Fails rather than change the lock file.
    pub fn locked(self, locked: bool) -> Self {
        Self { locked, ..self }
    }
}

impl Cas {
    /// Makes every target match the lock file, adds new sources to it, and removes dropped targets.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let temp = tempfile::tempdir()?;
    /// # let dir = temp.path();
    /// # std::fs::create_dir(dir.join("network"))?;
    /// # std::fs::write(dir.join("network/main.tf"), "")?;
    /// # let cas = cas::Cas::builder().store(dir.join("store")).state_dir(dir.join("state")).build()?;
    /// std::fs::write(dir.join("cas.toml"), "[sources]\n'vendor/network' = './network'")?;
    ///
    /// let report = cas.sync(&cas::Project::find(dir)?, cas::SyncOptions::new()).await?;
    /// assert!(report.failed.is_empty());
    /// assert!(dir.join("vendor/network/main.tf").exists() && dir.join("cas.lock").exists());
    /// # Ok(()) }
    /// ```
    pub async fn sync(&self, project: &Project, options: SyncOptions) -> Result<SyncReport> {
        self.converge(project, &BTreeSet::new(), options).await
    }

    /// Like [`Cas::sync`], but resolves `targets` anew and locks what they point at now. They are
    /// relative to the project; [`Project::targets`] gives them all.
    pub async fn update(
        &self,
        project: &Project,
        targets: impl IntoIterator<Item = impl AsRef<Path>>,
        options: SyncOptions,
    ) -> Result<SyncReport> {
        let names = targets.into_iter().map(|target| project.target_named(target.as_ref()));
        let renewed: BTreeSet<_> = names.collect::<Result<_>>()?;
        // A recorded probe may be older than the lock file, and would take it back in time.
        let is_remote = |name| !project.manifest.targets[name].source.is_local();
        if self.0.settings.offline && renewed.iter().any(is_remote) {
            let error = ErrorKind::Offline.error("an update must ask where each source points now");
            return Err(error.with_help("run this without --offline"));
        }
        self.converge(project, &renewed, options).await
    }

    async fn converge(
        &self,
        project: &Project,
        renewed: &BTreeSet<TargetName>,
        options: SyncOptions,
    ) -> Result<SyncReport> {
        let mut wait =
            Wait::new(|| self.0.events.waiting("another process that is syncing this project"));
        // Some network filesystems cannot lock a directory. The lock file is still replaced whole.
        let _turn =
            Lock::open(&project.root, Access::Exclusive)?.take(Access::Exclusive, &mut wait).await;
        let before = LockFile::read(&project.lock_path())?;
        if options.locked {
            project.check_locked(&before)?;
        }
        let freshness = if renewed.is_empty() { Freshness::Normal } else { Freshness::Refresh };
        let dropped = project.dropped(self, &before);
        let run = project.start(self, freshness, &dropped).await?;
        let remember = |dropped: &[TargetName]| {
            let names = project.manifest.targets.keys().chain(dropped).map(ToString::to_string);
            self.0.records.set_project_targets(&project.root, &Vec::from_iter(names));
        };
        remember(&dropped);
        let sync = Syncing::new(run, project, &before, renewed, options.checkout, options.locked);
        let Outcome { lock: after, report, kept } = sync.all(dropped).await;
        remember(&kept);
        if !options.locked && after != before {
            after.write(&project.lock_path())?;
        }
        Ok(report)
    }
}

impl Project {
    async fn start(&self, cas: &Cas, freshness: Freshness, dropped: &[TargetName]) -> Result<Run> {
        let mut run = Run::start(cas, freshness).await?;
        let targets =
            self.manifest.targets.keys().chain(dropped).flat_map(|name| name.locate(&self.root));
        // A source that held the lock file would change whenever it was locked.
        run.targets = targets.chain([self.lock_path()]).collect();
        run.base = self.root.clone();
        self.load_getters(&mut run).await?;
        Ok(run)
    }

    fn target_named(&self, path: &Path) -> Result<TargetName> {
        let name = TargetName::parse(&path.to_string_lossy())?;
        if !self.manifest.targets.contains_key(&name) {
            let error =
                ErrorKind::Invalid.error(format!("`{name}` is not a target in {MANIFEST_FILE}"));
            return Err(error.with_help(format!(
                "the targets are:{}",
                text::list(self.manifest.targets.keys())
            )));
        }
        Ok(name)
    }

    pub(super) fn check_locked(&self, lock: &LockFile) -> Result<()> {
        let unlocked = self.manifest.targets.iter().filter_map(|(name, target)| {
            match lock.targets.get(name) {
                None => Some(format!("{name} (not locked)")),
                Some(locked) => locked
                    .pin_for(&target.source)
                    .is_none()
                    .then(|| format!("{name} (its source has changed)")),
            }
        });
        let dropped = lock.targets.keys().filter(|name| !self.manifest.targets.contains_key(name));
        let stale: Vec<_> =
            unlocked.chain(dropped.map(|name| format!("{name} (dropped)"))).collect();
        if stale.is_empty() {
            return Ok(());
        }
        Err(ErrorKind::Mismatch
            .error(format!("{LOCK_FILE} does not match {MANIFEST_FILE}:{}", text::list(stale)))
            .with_help(format!("run `cas sync` without --locked, and commit {LOCK_FILE}")))
    }
}
