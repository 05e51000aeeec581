//! Commands on the store.

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::{Cas, Parts};
use crate::bundle::{self, Bundle, BundleInfo, Contents};
use crate::digest::Digest;
use crate::error::{Doing, Result};
use crate::os::Access;
use crate::project::Project;
use crate::store::Store;
use crate::task::{self, Cancel};
use crate::upkeep::{self, GcOptions, GcReport, StoreInfo, VerifyReport};

impl Cas {
    /// Measures the store.
    pub async fn store_info(&self) -> Result<StoreInfo> {
        self.on_store(Access::Shared, |store, _, _| upkeep::measure(store)).await
    }

    /// Rehashes every blob and tree, and reads every record. It changes nothing.
    pub async fn verify(&self) -> Result<VerifyReport> {
        self.examine(Access::Shared).await
    }

    /// Like [`Cas::verify`], but drops what is damaged and all that depends on it, so that the next
    /// fetch mends it. It waits for running fetches.
    pub async fn repair(&self) -> Result<VerifyReport> {
        self.examine(Access::Exclusive).await
    }

    /// Frees space in the store. It waits for running fetches, and harms no target.
    pub async fn gc(&self, options: GcOptions) -> Result<GcReport> {
        self.collect(options, |_| Ok(None)).await
    }

    /// Like [`Cas::gc`], but keeps only what a locked sync of `project` needs.
    pub async fn gc_keeping(&self, project: &Project, options: GcOptions) -> Result<GcReport> {
        let needs = project.needs()?;
        self.collect(options, move |store| needs(store, options.dry_run).map(Some)).await
    }

    /// Writes every tree in the store to `file`, with all keys and recorded probes.
    pub async fn export_all(&self, file: impl AsRef<Path>) -> Result<BundleInfo> {
        self.bundle_all().await?.save(file).await
    }

    /// What [`Cas::export_all`] would write.
    pub async fn bundle_all(&self) -> Result<Bundle> {
        let gather = |store: &Store, _: &Parts, _: &Cancel| {
            Ok(Bundle { contents: Contents::all_in(store)?, store: store.clone() })
        };
        self.on_store(Access::Shared, gather).await
    }

    /// Stores what a bundle holds and syncs it to disk, or fails and stores nothing.
    ///
    /// A lock file finds the trees by their digests. Keys and recorded probes, which no digest
    /// proves, are taken only with [`Builder::trust_keys`](super::Builder::trust_keys).
    pub async fn import(&self, file: impl AsRef<Path>) -> Result<BundleInfo> {
        let path = file.as_ref();
        let file = File::open(path).doing(|| format!("open {}", path.display()))?;
        self.import_from(file).await.map_err(|error| error.context(path.display()))
    }

    /// Like [`Cas::import`], from a stream.
    pub async fn import_from(&self, from: impl Read + Send + 'static) -> Result<BundleInfo> {
        self.0.policy.check_bundles()?;
        let import = self.on_store(Access::Shared, move |store, parts, cancel| {
            bundle::import(store, from, parts.policy.limits(), parts.settings.trust_keys, cancel)
        });
        import.await
    }

    /// `only` gives the trees that may stay, or `None` for any.
    async fn collect(
        &self,
        options: GcOptions,
        only: impl FnOnce(&Store) -> Result<Option<HashSet<Digest>>> + Send + 'static,
    ) -> Result<GcReport> {
        let access = if options.dry_run { Access::Shared } else { Access::Exclusive };
        let collect = self.on_store(access, move |store, parts, cancel| {
            let report = upkeep::gc(store, options, only(store)?.as_ref(), cancel)?;
            if let Some(Err(error)) =
                (!options.dry_run).then(|| parts.records.prune(options.max_age))
            {
                parts.events.warn(format_args!("old records of targets stay: {error}"));
            }
            Ok(report)
        });
        collect.await
    }

    async fn examine(&self, access: Access) -> Result<VerifyReport> {
        self.on_store(access, move |store, parts, cancel| {
            upkeep::verify(store, &parts.records, access, cancel)
        })
        .await
    }

    /// Runs blocking work on the open store.
    async fn on_store<T: Send + 'static>(
        &self,
        access: Access,
        work: impl FnOnce(&Store, &Parts, &Cancel) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (store, parts) = (self.open_store(access).await?, self.0.clone());
        task::blocking(move |cancel| work(&store, &parts, cancel)).await
    }
}
