//! Making every target match the lock file.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use futures::StreamExt;
use futures::stream::FuturesOrdered;

use super::lock::LockFile;
use super::name::TargetName;
use super::syncing::Syncing;
use super::{LOCK_FILE, MANIFEST_FILE, Project};
use crate::checkout::CheckoutOptions;
use crate::error::{Error, ErrorKind, Result};
use crate::resolve::{Freshness, Placed, Run};
use crate::store::{Access, Lock};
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
        let on_wait = || self.0.events.waiting("another process that is syncing this project");
        // Some network filesystems cannot lock a directory. The lock file is still replaced whole.
        let _turn = Lock::acquire(&project.root, Access::Exclusive, on_wait).await.ok();
        let before = LockFile::read(&project.lock_path())?;
        if options.locked {
            project.check_locked(&before)?;
        }
        let freshness = if renewed.is_empty() { Freshness::Normal } else { Freshness::Refresh };
        let run = project.start(self, freshness).await?;
        let sync = Syncing {
            run,
            project,
            before: &before,
            checkout: options.checkout,
            locked: options.locked,
        };

        let (mut after, mut report) = (before.clone(), SyncReport::default());
        let mut synced: Vec<_> = project.manifest.targets.keys().map(ToString::to_string).collect();
        // First, since a new target may lie where a dropped one did.
        for name in project.dropped(self, &before) {
            match sync.remove(&name).await {
                Ok(was_there) => {
                    after.targets.remove(&name);
                    report.removed.extend(was_there.then(|| name.as_ref().into()));
                }
                Err(error) => {
                    synced.push(name.to_string());
                    report.failed.push(Failed { dest: name.as_ref().into(), error });
                }
            }
        }
        self.0.records.set_project_targets(&project.root, &synced);

        let targets = &project.manifest.targets;
        let places =
            targets.iter().map(|(name, target)| sync.place(name, target, renewed.contains(name)));
        let results: Vec<_> = places.collect::<FuturesOrdered<_>>().collect().await;
        for (name, result) in targets.keys().zip(results) {
            match result {
                Ok((placed, locked)) => {
                    after.targets.insert(name.clone(), locked);
                    report.placed.push(placed);
                }
                Err(error) => report.failed.push(Failed { dest: name.as_ref().into(), error }),
            }
        }
        if !options.locked && after != before {
            after.write(&project.lock_path())?;
        }
        Ok(report)
    }
}

impl Project {
    async fn start(&self, cas: &Cas, freshness: Freshness) -> Result<Run> {
        let mut run = Run::start(cas, freshness).await?;
        let targets = self.manifest.targets.keys().map(|name| name.locate(&self.root));
        // A source that held the lock file would change whenever it was locked.
        run.targets = targets.chain([Ok(self.lock_path())]).collect::<Result<_>>()?;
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
