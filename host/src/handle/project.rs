//! Commands on a project.

use std::path::Path;

use super::{Cas, Parts};
use crate::bundle::{Bundle, BundleInfo};
use crate::error::{ErrorKind, Result};
use crate::install::Installer;
use crate::os::Access;
use crate::project::{
    self, ExportOptions, OutdatedReport, Project, ProjectSync, Proof, Selection, SyncOptions,
    SyncReport, TargetStatus, Work,
};
use crate::resolve::{Freshness, Purpose, Scope, Settings};

impl Cas {
    /// Makes every target match the lock file, adds new sources to it, and removes dropped targets.
    /// Then it installs the modules of the roots that the project lists.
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
        let _turn = project.take_turn(&self.0.events).await?;
        self.run_sync(project, Work::Renewing(Selection::default()), options).await
    }

    /// Like [`Cas::sync`], but resolves anew the targets and roots at or beneath `targets`, and locks
    /// what they point at now. The paths are relative to the project, and `.` is all of it.
    pub async fn update(
        &self,
        project: &Project,
        targets: impl IntoIterator<Item = impl AsRef<Path>>,
        options: SyncOptions,
    ) -> Result<SyncReport> {
        let work = Work::Renewing(project.select(targets)?);
        let _turn = project.take_turn(&self.0.events).await?;
        self.run_sync(project, work, options).await
    }

    /// Installs the modules that `roots` call, so that OpenTofu's or Terraform's `init` downloads
    /// none. With a project, its lock file pins them; no target of it is touched.
    pub async fn modules(
        &self,
        project: Option<&Project>,
        roots: impl IntoIterator<Item = impl AsRef<Path>>,
        options: SyncOptions,
    ) -> Result<SyncReport> {
        let roots = Vec::from_iter(roots.into_iter().map(|root| root.as_ref().to_owned()));
        match project {
            Some(project) if options.locked => {
                self.run_sync(project, Work::Modules(roots), options).await
            }
            Some(project) => {
                let _turn = project.take_turn(&self.0.events).await?;
                self.run_sync(project, Work::Modules(roots), options).await
            }
            None if options.locked => Err(ErrorKind::Invalid
                .error("there is no cas.toml here or above, and so no lock file to keep to")
                .with_help("run `cas init` and `cas sync`, and commit cas.toml and cas.lock")),
            None => {
                let scope = Scope { base: "/".into(), ..Scope::default() };
                let installer = self.installer(self.resolver(Freshness::Normal, scope).await?);
                Ok(project::install_unlocked(&installer, &roots, options).await)
            }
        }
    }

    /// Writes a source in `cas.toml`, locks it and fills its target, or else changes nothing.
    ///
    /// `dest` and a local `address` are relative to the project. With no `dest` the target is
    /// `vendor/` and the source's name; one that exists gets the new source.
    pub async fn add(
        &self,
        project: &Project,
        address: &str,
        dest: Option<&Path>,
        options: SyncOptions,
    ) -> Result<SyncReport> {
        let (Parts { records, events, .. }, root) = (&*self.0, project.root());
        let _turn = project.take_turn(events).await?;
        // Added getters say which parameters are no secret.
        self.0.getters.catalog()?;
        let edited = Project::find(root)?.with_source(address, dest, events)?;
        let known = records.project_targets(root);
        let report = self.run_sync(&edited, Work::Renewing(Selection::default()), options).await?;
        match report.placed.is_empty() || options.dry_run {
            true => records.set_project_targets(root, &known),
            false => edited.save()?,
        }
        Ok(report)
    }

    /// Takes targets out of `cas.toml` and the lock file, and removes them. One that fails stays in both.
    pub async fn remove(
        &self,
        project: &Project,
        targets: impl IntoIterator<Item = impl AsRef<Path>>,
        options: SyncOptions,
    ) -> Result<SyncReport> {
        let mut names = project.targets_named(targets)?;
        let _turn = project.take_turn(&self.0.events).await?;
        let current = Project::find(project.root())?;
        let edited = current.without(&names)?;
        let report = self.run_sync(&edited, Work::Renewing(Selection::default()), options).await?;
        names.retain(|name| report.failed.iter().all(|failed| failed.dest != name.as_ref()));
        if !names.is_empty() && !options.dry_run {
            current.without(&names)?.save()?;
        }
        Ok(report)
    }

    /// The targets that are not as the lock file has them. It changes nothing and needs no network.
    pub async fn status(&self, project: &Project) -> Result<Vec<TargetStatus>> {
        self.check(project, Proof::Listed).await
    }

    /// Like [`Cas::status`], but hashes all that is in each target, so that an extra file counts and
    /// neither the store nor any record is needed.
    pub async fn status_exact(&self, project: &Project) -> Result<Vec<TargetStatus>> {
        self.check(project, Proof::Exact).await
    }

    /// Asks every remote what is new. It changes nothing, not even a recorded probe.
    pub async fn outdated(&self, project: &Project) -> Result<OutdatedReport> {
        let subjects = project.subjects(&self.on_store_alone(project).await?).await?;
        let settings =
            Settings { freshness: Freshness::Refresh, records_probes: false, ..self.0.settings };
        let mut resolver = self.resolver_with(settings, scope_of(project)).await?;
        project.load_getters(&mut resolver).await?;
        Ok(OutdatedReport::of(&subjects, &resolver).await)
    }

    /// Writes to `file` all that a locked sync of `project` needs, from the store alone. The keys
    /// and recorded probes that lead to the locked trees go along.
    pub async fn export(&self, project: &Project, file: impl AsRef<Path>) -> Result<BundleInfo> {
        self.bundle(project, &ExportOptions::new()).await?.save(file).await
    }

    /// What [`Cas::export`] would write, or less.
    pub async fn bundle(&self, project: &Project, options: &ExportOptions) -> Result<Bundle> {
        let mut installer = self.on_store_alone(project).await?;
        project.load_getters(&mut installer.resolver).await.map_err(|error| {
            match error.kind() {
                ErrorKind::Offline => error.with_help("run `cas sync` first"),
                _ => error,
            }
        })?;
        let contents = project.gather(&installer, options).await?;
        Ok(Bundle { contents, store: installer.store().clone() })
    }

    async fn check(&self, project: &Project, proof: Proof) -> Result<Vec<TargetStatus>> {
        let checkout = self.checkout(self.open_store(Access::Shared).await?);
        let installer = match project.lists_roots() {
            true => Some(self.on_store_alone(project).await?),
            false => None,
        };
        project.status(&checkout, installer.as_ref(), &self.0.records, proof).await
    }

    pub(super) async fn on_store_alone(&self, project: &Project) -> Result<Installer> {
        Ok(self.installer(self.resolver(Freshness::StoreOnly, scope_of(project)).await?))
    }

    async fn run_sync(
        &self,
        project: &Project,
        work: Work,
        options: SyncOptions,
    ) -> Result<SyncReport> {
        let Parts { records, events, settings, .. } = &*self.0;
        let sync = ProjectSync::begin(project, work, options, records, events)?;
        if settings.is_offline() {
            sync.check_offline()?;
        }
        let freshness = if sync.renews() { Freshness::Refresh } else { Freshness::Normal };
        let settings = Settings { freshness, records_probes: !options.dry_run, ..*settings };
        let mut resolver = self.resolver_with(settings, sync.scope()).await?;
        project.load_getters(&mut resolver).await?;
        sync.run(&self.installer(resolver)).await
    }
}

pub(super) fn scope_of(project: &Project) -> Scope {
    Scope { purpose: Purpose::Project, base: project.root().into(), ..Scope::default() }
}
