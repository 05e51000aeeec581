//! One fetch: under its remote's lock, shared by all who want it, and tried again if that may help.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::SystemTime;

use super::Setup;
use super::bound::{BoundSource, Rights};
use super::checkpoint::Checkpoint;
use super::lookup::{self, Found};
use super::probe::{self, RevisionFrom};
use super::state::{Patience, RemoteLocks, StateDir};
use crate::digest::Digest;
use crate::error::{ErrorKind, Result};
use crate::event::{Event, Events};
use crate::once::Flights;
use crate::sandbox::{Answer, Blame, Failure, Fetched, Revision};
use crate::store::{Key, KeyRecord, Tree};
use crate::{files, task};

/// The fetches in flight. Each gives what it found, and whether it had to call the getter.
#[derive(Default)]
pub(super) struct Fetches {
    flights: Flights<FetchId, Result<(Found, bool)>>,
    pub(super) locks: RemoteLocks,
    started: AtomicU64,
}

/// Those who agree in all of this share a fetch.
#[derive(Clone, PartialEq, Eq, Hash)]
struct FetchId {
    remote: Digest,
    key: Key,
    revision: Option<String>,
    rights: Rights,
    verify: bool,
}

pub(super) struct Fetch {
    pub(super) source: BoundSource,
    pub(super) wanted: RevisionFrom,
    pub(super) key: Option<Key>,
    pub(super) verify: bool,
    /// When the command began.
    pub(super) since: SystemTime,
    pub(super) patience: Patience,
    pub(super) setup: Arc<Setup>,
}

impl Fetch {
    /// Runs it, unless an equal one is in flight.
    pub(super) async fn share(self) -> Result<(Found, bool)> {
        let id = FetchId {
            remote: self.source.remote,
            key: self.key.unwrap_or_else(|| self.source.latest_key()),
            revision: self.wanted.revision().map(|revision| revision.id),
            rights: self.source.rights(),
            verify: self.verify,
        };
        self.setup.in_flight.clone().fetches.flights.join(id, self.run()).await
    }

    async fn run(self) -> Result<(Found, bool)> {
        let state = StateDir::acquire(&self.setup, &self.patience, &self.source).await;
        let state = Arc::new(state.map_err(|error| {
            match self.is_offline() {
                true => ErrorKind::Offline
                    .error("the store lacks it")
                    .with_help("run this once without --offline"),
                false => error,
            }
        })?);
        if let Some(found) = self.look_again().await? {
            return Ok((found, false));
        }
        let id = self.setup.in_flight.fetches.started.fetch_add(1, Relaxed);
        let _announced = Announced::new(&self.setup.events, id, self.source.shown());
        let found = match self.call_with_fallback(&state, id).await? {
            Fetched::Listing(listing, revision) => self.store_listing(listing, revision).await?,
            Fetched::Redirect(redirect) => {
                Found::Redirect { redirect, is_current: self.is_current() }
            }
        };
        Ok((found, true))
    }

    /// Whoever held the lock may have fetched it. Where the probe gave no key, an answer that was
    /// recorded since this command began is as good as one's own.
    async fn look_again(&self) -> Result<Option<Found>> {
        let key = match (&self.wanted, self.setup.store.probe_record(self.source.probe_key)) {
            (RevisionFrom::Probe(Answer::Unknown), Some(record))
                if (self.since..=SystemTime::now()).contains(&record.at()) =>
            {
                self.source.key_for(&RevisionFrom::Record(record)).await?
            }
            _ => self.key,
        };
        Ok(lookup::listing(&self.setup, key, self.verify).await)
    }

    async fn call_with_fallback(&self, state: &Arc<StateDir>, id: u64) -> Result<Fetched> {
        let Failure { error, blame } = match self.call(state, id).await {
            Ok(fetched) => return Ok(fetched),
            Err(failure) => failure,
        };
        if self.is_offline() || matches!(blame, Blame::Final | Blame::Content) {
            return Err(error);
        }
        self.setup.events.warn(format_args!(
            "{}: {error}; fetching again in a temporary directory",
            self.source.shown()
        ));
        let fresh = Arc::new(StateDir::temporary(&self.setup.store)?);
        let fetched = self.call(&fresh, id).await.map_err(|failure| match failure.blame {
            // WASI tells a getter that a write failed, and not why.
            Blame::State => {
                files::check_space(self.setup.store.root()).err().unwrap_or(failure.error)
            }
            _ => failure.error,
        })?;
        if blame == Blame::State {
            state.replace_with(&fresh)?;
        }
        Ok(fetched)
    }

    async fn call(&self, state: &Arc<StateDir>, id: u64) -> Result<Fetched, Failure> {
        let call = self.source.call(self.wanted.revision(), Some(id));
        let (kept, store) = (state.clone(), self.setup.store.clone());
        let before = task::blocking(move |_| Checkpoint::take(kept.path(), &store)).await;
        let fetched =
            self.source.component.fetch(call, &self.setup.store, StateDir::lease(state)).await;
        let Err(Failure { error, blame: blame @ (Blame::Content | Blame::StateSize) }) = fetched
        else {
            return fetched;
        };
        // An empty directory may do where earlier calls have filled this one.
        let blame = if before.is_some() { blame } else { Blame::Content };
        before
            .map_or_else(|| files::remove(state.path()), |before| before.restore(state.path()))?;
        Err(Failure { error, blame })
    }

    /// Stores a listing under the revision that the getter really got.
    async fn store_listing(&self, listing: Tree, revision: Option<Revision>) -> Result<Found> {
        let (source, id) = (&self.source, revision.as_ref().map(|revision| revision.id.clone()));
        let is_expected = id.is_some() && id == self.wanted.revision().map(|asked| asked.id);
        let key = if is_expected { self.key } else { source.key(revision.as_ref()).await? };
        let record = KeyRecord {
            listing: listing.digest(),
            revision: id.clone(),
            remotes: [source.remote_url()].into(),
        };
        if key.is_some() || self.is_current() {
            self.setup.store.put_key(key.unwrap_or_else(|| source.latest_key()), record)?;
        }
        if !is_expected && self.is_current() {
            probe::record(&self.setup.store, source.probe_key, revision.as_ref(), None);
        }
        Ok(Found::Listing { listing, revision: id })
    }

    fn is_offline(&self) -> bool {
        self.setup.settings.freshness.cuts_off(&self.source.address)
    }

    /// Whether the getter's answer says where the source points now.
    fn is_current(&self) -> bool {
        !self.is_offline()
            && matches!(self.wanted, RevisionFrom::Probe(_) | RevisionFrom::Record(_))
    }
}

/// Brackets a fetch with its events, however it ends.
struct Announced<'a> {
    events: &'a Events,
    id: u64,
}

impl<'a> Announced<'a> {
    fn new(events: &'a Events, id: u64, source: String) -> Self {
        events.send(Event::FetchStarted { id, source });
        Self { events, id }
    }
}

impl Drop for Announced<'_> {
    fn drop(&mut self) {
        self.events.send(Event::FetchEnded { id: self.id });
    }
}
