//! One fetch: under its remote's lock, shared by all who want it, and tried again if that may help.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::SystemTime;

use super::bound::CallerRights;
use super::checkpoint::Checkpoint;
use super::lookup::{Found, Wanted};
use super::probe::RevisionFrom;
use super::state::{StateDir, Turn};
use super::{Freshness, Setup};
use crate::digest::Digest;
use crate::error::{Error, ErrorKind, Result};
use crate::event::{Event, Events};
use crate::sandbox::{Answer, Blame, Call, Failure, Fetched, Revision};
use crate::store::{Key, KeyRecord, Store, Tree};
use crate::{files, task, text};

/// Those who agree in all of this share a fetch.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct FetchId {
    remote: Digest,
    key: Key,
    revision: Option<String>,
    rights: CallerRights,
    verify: bool,
}

impl Wanted {
    /// Also says whether the getter had to be called, which it has not if another got there first.
    pub(super) async fn fetch(&self) -> Result<(Found, bool)> {
        if self.setup().settings.freshness == Freshness::StoreOnly {
            return Err(ErrorKind::Offline.error("the store lacks it"));
        }
        let id = FetchId {
            remote: self.source.remote,
            key: self.key.unwrap_or_else(|| self.source.latest_key()),
            revision: self.from.revision().map(|revision| revision.id),
            rights: self.source.rights(),
            verify: self.verify,
        };
        self.setup().in_flight.fetches.join(id, self.clone().fetch_alone()).await
    }

    async fn fetch_alone(self) -> Result<(Found, bool)> {
        let led = if self.is_offline() { None } else { self.prefetch_with_others().await };
        let turn = match led {
            Some(turn) => turn,
            None => match Turn::take(&self.source).await {
                Err(_) if self.is_offline() => return Err(Error::offline("the store lacks it")),
                turn => turn?,
            },
        };
        if let Some(found) = self.look_again().await? {
            return Ok((found, false));
        }
        // Offline, the getter only looks in its state directory.
        let announced = (!self.is_offline()).then(|| announce(self.setup(), &self.source.shown()));
        let is_current = self.is_current();
        let found = match self
            .call_with_fallback(&turn.state, announced.as_ref().map(|it| it.id))
            .await?
        {
            Fetched::Listing(listing, revision) => self.store_listing(listing, revision).await?,
            Fetched::Redirect(redirect) => Found::Redirect { redirect, is_current },
        };
        Ok((found, true))
    }

    /// Whoever held the lock may have fetched it. Where the probe gave no key, an answer that was
    /// recorded since this command began is as good as one's own.
    async fn look_again(&self) -> Result<Option<Found>> {
        let Setup { store, command, .. } = self.setup();
        match (&self.from, store.probe_record(self.source.probe_key)) {
            (RevisionFrom::Probe(Answer::Unknown), Some(record))
                if (command.started..=SystemTime::now()).contains(&record.at()) =>
            {
                let recorded =
                    Self::new(self.source.clone(), RevisionFrom::Record(record), self.verify);
                Ok(recorded.await?.stored().await)
            }
            _ => Ok(self.stored().await),
        }
    }

    async fn call_with_fallback(&self, state: &Arc<StateDir>, id: Option<u64>) -> Result<Fetched> {
        let Failure { error, blame } = match self.call(state, id).await {
            Ok(fetched) => return Ok(fetched),
            Err(failure) => failure,
        };
        if self.is_offline() || matches!(blame, Blame::Final | Blame::Content) {
            return Err(error);
        }
        let (Setup { store, events, .. }, source) = (self.setup(), self.source.shown());
        events.warn(format_args!("{source}: {error}; fetching again in a temporary directory"));
        let fresh = Arc::new(StateDir::Temporary(store.scratch_dir()?));
        let fetched = self.call(&fresh, id).await.map_err(|failure| match failure.blame {
            // WASI tells a getter that a write failed, and not why.
            Blame::State => files::check_space(store.root()).err().unwrap_or(failure.error),
            _ => failure.error,
        })?;
        if blame == Blame::State {
            state.replace_with(&fresh)?;
        }
        Ok(fetched)
    }

    async fn call(&self, state: &Arc<StateDir>, id: Option<u64>) -> Result<Fetched, Failure> {
        let (call, store) = (self.call_for(id), &self.setup().store);
        undone_if_refused(state, store, self.source.component.fetch(call, store, state.clone()))
            .await
    }

    pub(super) fn call_for(&self, fetch_id: Option<u64>) -> Call {
        Call { path: self.path.clone(), ..self.source.call(self.from.revision(), fetch_id) }
    }

    /// Stores a listing under the revision that the getter really got.
    async fn store_listing(&self, listing: Tree, revision: Option<Revision>) -> Result<Found> {
        let (source, id) = (&self.source, revision.as_ref().map(|revision| revision.id.clone()));
        let is_expected = id.is_some() && id == self.from.revision().map(|asked| asked.id);
        let key = if is_expected { self.key } else { self.key_at(revision.as_ref()).await? };
        let record = KeyRecord {
            listing: listing.digest(),
            revision: id.clone(),
            remotes: [source.remote_url()].into(),
            word_of: None,
        };
        let is_latest = self.is_current() && self.path.is_none();
        if key.is_some() || is_latest && self.setup().settings.records_probes {
            self.setup().store.put_key(key.unwrap_or_else(|| source.latest_key()), record)?;
        }
        if !is_expected && self.is_current() {
            source.record(revision.as_ref(), None);
        }
        Ok(source.fetched(listing, id))
    }

    fn setup(&self) -> &Setup {
        &self.source.setup
    }

    fn is_offline(&self) -> bool {
        self.setup().settings.freshness.cuts_off(&self.source.address)
    }

    /// Whether the getter's answer says where the source points now.
    fn is_current(&self) -> bool {
        !self.is_offline() && matches!(self.from, RevisionFrom::Probe(_) | RevisionFrom::Record(_))
    }
}

/// Makes a call that writes to `state`, and gives back what it added if that is refused.
pub(super) async fn undone_if_refused<T>(
    state: &Arc<StateDir>,
    store: &Store,
    call: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    let (kept, store) = (state.clone(), store.clone());
    let before = task::blocking(move |_| Checkpoint::take(kept.path(), &store)).await;
    let outcome = call.await;
    let Err(Failure { error, blame: blame @ (Blame::Content | Blame::StateSize) }) = outcome else {
        return outcome;
    };
    // An empty directory may do where earlier calls have filled this one.
    let blame = if before.is_some() { blame } else { Blame::Content };
    before.map_or_else(|| files::remove(state.path()), |before| before.restore(state.path()))?;
    Err(Failure { error, blame })
}

/// Announces the start of a fetch.
pub(super) fn announce<'a>(setup: &'a Setup, source: &str) -> Ending<'a> {
    let id = setup.in_flight.last_fetch_id.fetch_add(1, Relaxed);
    setup.events.send(Event::FetchStarted { id, source: text::clean(source) });
    Ending { events: &setup.events, id }
}

/// Announces the end of a fetch, however that comes.
pub(super) struct Ending<'a> {
    events: &'a Events,
    pub(super) id: u64,
}

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        self.events.send(Event::FetchEnded { id: self.id });
    }
}
