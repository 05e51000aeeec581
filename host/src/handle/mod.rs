//! The public handle. It builds the parts that each command needs, and calls them.

mod builder;
mod getters;
mod policy;
mod project;
mod store;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use self::builder::Builder;
use crate::audit;
use crate::checkout::{Checkout, CheckoutOptions, Records};
use crate::error::{ErrorKind, Result};
use crate::event::Events;
use crate::files;
use crate::getters::Getters;
use crate::install::{Installer, Placed, Request};
use crate::net::Network;
use crate::os::Access;
use crate::policy::Policy;
use crate::remote_cache::{CacheClient, RemoteCache};
use crate::resolve::{Command, Freshness, InFlight, Probe, Resolver, Scope, Settings, Setup};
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
pub struct Cas(Arc<Parts>);

struct Parts {
    store: PathBuf,
    settings: Settings,
    policy: Policy,
    network: Network,
    audit_log: audit::Log,
    remote_cache: Option<Arc<RemoteCache>>,
    getters: Getters,
    records: Records,
    in_flight: Arc<InFlight>,
    events: Events,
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
        let left_out = [locate_target(dest, source)?].into();
        let scope = Scope { base: "/".into(), left_out, ..Scope::default() };
        let installer = self.installer(self.resolver(Freshness::Normal, scope).await?);
        Ok(installer.install(Request::new(source, dest, options)).await?.0)
    }

    /// Asks what `source` points at now, without fetching it.
    pub async fn probe(&self, source: &Source) -> Result<Probe> {
        let resolver = self.resolver(Freshness::Refresh, Scope::default()).await?;
        resolver.probe(source).await.map_err(|error| error.context(source))
    }

    /// The store is opened for each operation, so an idle handle never keeps gc waiting.
    async fn open_store(&self, access: Access) -> Result<Store> {
        Store::open(&self.0.store, access, &self.0.events).await
    }

    async fn resolver(&self, freshness: Freshness, scope: Scope) -> Result<Resolver> {
        self.resolver_with(Settings { freshness, ..self.0.settings }, scope).await
    }

    async fn resolver_with(&self, settings: Settings, mut scope: Scope) -> Result<Resolver> {
        let Parts { policy, network, in_flight, events, .. } = &*self.0;
        let freshness = settings.freshness.max(self.0.settings.freshness);
        let store = self.open_store(Access::Shared).await?;
        let is_in_reach = |cache: &Arc<RemoteCache>| {
            freshness < Freshness::Offline || freshness == Freshness::Offline && cache.is_local()
        };
        let client =
            |cache| CacheClient::new(cache, store.clone(), policy.limits(), events.clone());
        let setup = Setup {
            remote_cache: self.0.remote_cache.clone().filter(is_in_reach).map(client),
            store,
            policy: policy.clone(),
            network: network.clone(),
            audit_log: self.0.audit_log.clone(),
            in_flight: in_flight.clone(),
            command: Command::new(self.0.settings.jobs),
            events: events.clone(),
            settings: Settings { freshness, ..settings },
        };
        scope.left_out.extend(self.0.records.root().map(files::canonical));
        Ok(Resolver::new(setup, self.0.getters.catalog()?, scope))
    }

    fn installer(&self, resolver: Resolver) -> Installer {
        Installer::new(self.checkout(resolver.store().clone()), resolver)
    }

    fn checkout(&self, store: Store) -> Checkout {
        Checkout::new(store, self.0.records.clone(), self.0.events.clone(), self.0.settings.jobs)
    }
}

/// Where `dest` really is, if it will do as a target for `source`.
fn locate_target(dest: &Path, source: &Source) -> Result<PathBuf> {
    // `github.com/o/r` is a fair name for a directory, but hardly for a copy of a local one.
    let text = dest.to_string_lossy();
    let is_remote = || text.parse().is_ok_and(|address: Source| !address.is_local());
    if text.contains("://") || source.is_local() && is_remote() {
        let error = ErrorKind::Invalid.error("the target is an address, not a directory");
        return Err(error.with_help("give the source first, and then the target; for a directory of that name, put `./` before it"));
    }
    // The source would pass for a file that `cas` placed, and a later update would remove it.
    let place = files::canonical(dest);
    if source.local_path().is_some_and(|path| files::canonical(&path).starts_with(&place)) {
        let error = ErrorKind::Invalid.error(format!("the target contains its source, {source}"));
        return Err(error.with_help("choose another target"));
    }
    Ok(place)
}

impl fmt::Debug for Cas {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cas").field("store", &self.0.store).finish_non_exhaustive()
    }
}
