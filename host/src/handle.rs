//! The handle through which everything is done.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use crate::builder::{Builder, Settings};
use crate::checkout::{CheckoutOptions, Records};
use crate::error::{ErrorKind, Result};
use crate::event::Events;
use crate::files;
use crate::getters::Catalog;
use crate::net::Network;
use crate::os::Access;
use crate::policy::{Limits, Policy};
use crate::remote::Remote;
use crate::resolve::{Fetches, Freshness, Placed, Probe, Probes, Run, Wanted};
use crate::source::Source;
use crate::store::Store;

/// A store, and the settings with which sources are fetched into it.
///
/// Clones are cheap, and share connections, compiled getters and work in flight: equal requests
/// made at one time cause one probe and one fetch.
///
/// Its futures need a tokio runtime with I/O and time enabled. Dropping one cancels it and leaves
/// nothing half-made; work that it shares goes on for the other requests.
#[derive(Clone)]
pub struct Cas(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub(crate) store: PathBuf,
    pub(crate) settings: Settings,
    pub(crate) policy: Policy,
    pub(crate) limits: Limits,
    pub(crate) network: Network,
    pub(crate) remote: Option<Remote>,
    pub(crate) records: Records,
    pub(crate) events: Events,
    pub(crate) probes: Probes,
    pub(crate) fetches: Fetches,
    pub(crate) catalog: Mutex<Option<Catalog>>,
}

impl Cas {
    /// Starts from the default settings.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// Makes the directory `dest` hold `source`, fetching it unless the store has it.
    ///
    /// A new target appears whole or not at all. In one that `cas` filled before, only what differs
    /// is changed; if that would lose a file of the user's, nothing is.
    pub async fn get(
        &self,
        source: &Source,
        dest: impl AsRef<Path>,
        options: CheckoutOptions,
    ) -> Result<Placed> {
        let dest = dest.as_ref();
        if dest.to_string_lossy().contains("://") {
            let error = ErrorKind::Invalid.error("the target is an address, not a directory");
            return Err(error.with_help("give the source first, and then the target"));
        }
        // The source would pass for a file that `cas` placed, and a later update would remove it.
        let place = files::canonical(dest);
        if source.local_path().is_some_and(|path| files::canonical(&path).starts_with(&place)) {
            let error =
                ErrorKind::Invalid.error(format!("the target contains its source, {source}"));
            return Err(error.with_help("choose another target"));
        }
        let mut run = Run::start(self, Freshness::Normal).await?;
        run.targets.insert(place);
        Ok(run
            .place(Wanted { source, dest, options, pin: None, recheck: false, earlier: None })
            .await?
            .0)
    }

    /// Asks what `source` points at now, without fetching it.
    pub async fn probe(&self, source: &Source) -> Result<Probe> {
        let run = Run::start(self, Freshness::Refresh).await?;
        run.report(source).await.map_err(|error| error.context(source))
    }

    /// The store is opened for each operation, so an idle handle never keeps gc waiting.
    pub(crate) async fn open_store(&self, access: Access) -> Result<Store> {
        Store::open(&self.0.store, access, &self.0.events).await
    }

    pub(crate) fn catalog(&self) -> Result<Catalog> {
        match &mut *self.0.catalog.lock().unwrap() {
            Some(catalog) => Ok(catalog.clone()),
            none => Ok(none.insert(Catalog::load(self.0.limits)?).clone()),
        }
    }

    pub(crate) fn forget_catalog(&self) {
        self.0.catalog.lock().unwrap().take();
    }
}

impl fmt::Debug for Cas {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cas").field("store", &self.0.store).finish_non_exhaustive()
    }
}
