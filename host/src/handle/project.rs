//! Commands on a project.

use std::collections::BTreeSet;
use std::path::Path;

use super::{Cas, Parts};
use crate::bundle::BundleInfo;
use crate::error::Result;
use crate::os::Access;
use crate::project::{Project, ProjectSync, SyncOptions, SyncReport, TargetName, TargetStatus};
use crate::resolve::{Freshness, Purpose, Scope};
use crate::task;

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
        self.sync_renewing(project, BTreeSet::new(), options).await
    }

    /// Like [`Cas::sync`], but resolves `targets` anew and locks what they point at now. They are
    /// relative to the project; [`Project::targets`] gives them all.
    pub async fn update(
        &self,
        project: &Project,
        targets: impl IntoIterator<Item = impl AsRef<Path>>,
        options: SyncOptions,
    ) -> Result<SyncReport> {
        let offline = self.0.settings.freshness == Freshness::Offline;
        self.sync_renewing(project, project.to_renew(targets, offline)?, options).await
    }

    /// The targets that are not as the lock file has them. It changes nothing and needs no network.
    pub async fn status(&self, project: &Project) -> Result<Vec<TargetStatus>> {
        project
            .status(&self.checkout(self.open_store(Access::Shared).await?), &self.0.records)
            .await
    }

    /// Writes to `file` all that a locked sync of `project` needs, from the store alone. The keys
    /// and recorded probes that lead to the locked trees go along.
    pub async fn export(&self, project: &Project, file: impl AsRef<Path>) -> Result<BundleInfo> {
        let scope =
            Scope { purpose: Purpose::Project, base: project.root().into(), ..Scope::default() };
        let mut resolver = self.resolver(Freshness::StoreOnly, scope).await?;
        let contents = project.gather(&mut resolver).await?;
        let (store, file) = (resolver.store().clone(), file.as_ref().to_owned());
        task::blocking(move |cancel| contents.save(&store, &file, cancel)).await
    }

    async fn sync_renewing(
        &self,
        project: &Project,
        renewed: BTreeSet<TargetName>,
        options: SyncOptions,
    ) -> Result<SyncReport> {
        let Parts { records, events, .. } = &*self.0;
        let freshness = if renewed.is_empty() { Freshness::Normal } else { Freshness::Refresh };
        let sync = ProjectSync::begin(project, renewed, options, records, events).await?;
        let mut resolver = self.resolver(freshness, sync.scope()).await?;
        project.load_getters(&mut resolver).await?;
        sync.run(&self.installer(resolver)).await
    }
}
