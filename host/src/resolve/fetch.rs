//! Finding a listing in the store, and fetching one that is not there.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::SystemTime;

use super::admit::{Authority, Ticket};
use super::checkpoint::Checkpoint;
use super::probe::{self, Lead};
use super::shared::Flights;
use super::state::{Patience, RemoteLocks, StateDir};
use super::{Freshness, Resolved, Run};
use crate::error::{ErrorKind, Result};
use crate::event::{Event, Events};
use crate::sandbox::{Answer, Blame, Failure, Fetched, Redirect, Revision};
use crate::store::{Digest, Filed, Key, Onward, Probed, Store, Tree};
use crate::{files, task};

/// What a source turned out to be.
#[derive(Clone)]
pub(super) enum Found {
    Listing {
        listing: Tree,
        revision: Option<String>,
    },
    Redirect {
        redirect: Redirect,
        is_news: bool,
    },
    /// What a recorded redirect came to.
    Outcome {
        revision: Option<String>,
        resolved: Resolved,
    },
}

/// Requests that agree in all of this share a fetch.
#[derive(Clone, PartialEq, Eq, Hash)]
struct FetchId {
    remote: Digest,
    key: Key,
    revision: Option<String>,
    authority: Authority,
    verify: bool,
}

/// The fetches in flight. Each gives what it found, and whether it had to call the getter.
#[derive(Default)]
pub(crate) struct Fetches {
    flights: Flights<FetchId, Result<(Found, bool)>>,
    locks: RemoteLocks,
    started: AtomicU64,
}

impl Run {
    pub(super) async fn look_up(
        &self,
        ticket: &Ticket,
        lead: &Lead,
        key: Option<Key>,
        verify: bool,
    ) -> Result<Option<Found>> {
        match lead {
            Lead::Probed(Answer::Redirect(redirect)) => {
                Ok(Some(Found::Redirect { redirect: redirect.clone(), is_news: true }))
            }
            Lead::Recorded(record @ Probed { redirect: Some(onward), .. }) => {
                self.recall(record, onward, verify).await
            }
            _ => Ok(match (stored(&self.store, ticket, key, verify).await, key) {
                (None, Some(key)) if self.download_key(ticket, key, verify).await.is_some() => {
                    stored(&self.store, ticket, Some(key), verify).await
                }
                (found, _) => found,
            }),
        }
    }

    async fn recall(
        &self,
        record: &Probed,
        onward: &Onward,
        verify: bool,
    ) -> Result<Option<Found>> {
        match onward.clone() {
            Onward::Address(to) => {
                // Version 0.1 recorded a `#` in a URL's subdirectory unescaped, and never a fragment.
                let to = if to.contains("://") { to.replace('#', "%23") } else { to };
                let redirect = Redirect { to, revision: probe::recorded_revision(record) };
                Ok(Some(Found::Redirect { redirect, is_news: false }))
            }
            Onward::Outcome { tree, subdirs, trail } => {
                self.admit_trail(&trail)?;
                let resolved = load(&self.store, tree, verify).await.map(|tree| Resolved {
                    tree,
                    subdirs,
                    trail,
                    basis: Vec::new(),
                    fetched: false,
                });
                Ok(resolved
                    .map(|resolved| Found::Outcome { revision: record.revision.clone(), resolved }))
            }
        }
    }

    pub(super) async fn fetch(
        &self,
        ticket: &Ticket,
        lead: Lead,
        key: Option<Key>,
        verify: bool,
    ) -> Result<(Found, bool)> {
        let id = FetchId {
            remote: ticket.remote,
            key: key.unwrap_or_else(|| ticket.latest_key()),
            revision: lead.revision().map(|revision| revision.id),
            authority: ticket.authority(),
            verify,
        };
        let offline = self.freshness == Freshness::Offline && !ticket.source.is_local();
        let fetch = Fetch {
            ticket: ticket.clone(),
            store: self.store.clone(),
            lead,
            key,
            verify,
            offline,
            since: self.started,
            patience: self.patience.clone(),
        };
        self.cas.0.fetches.flights.join(id, fetch.run()).await
    }
}

impl Ticket {
    /// The key under which the store may hold what `lead` points at.
    pub(super) async fn key_for(&self, lead: &Lead) -> Result<Option<Key>> {
        let named = self.key(lead.revision().as_ref()).await?;
        // While a record stands, so does the content that came with it.
        let is_recorded =
            matches!(lead, Lead::Recorded(Probed { revision: None, redirect: None, .. }));
        Ok(named.or_else(|| is_recorded.then(|| self.latest_key())))
    }

    /// The key under which a fetch filed what it found. `asked` is the key for `lead`.
    pub(super) async fn key_of(
        &self,
        found: &Found,
        lead: &Lead,
        asked: Option<Key>,
    ) -> Result<Option<Key>> {
        match found {
            Found::Listing { revision, .. } if *revision != lead.revision().map(|it| it.id) => {
                let got =
                    revision.clone().map(|id| Revision { id, stable: false, hint: Vec::new() });
                self.key(got.as_ref()).await
            }
            _ => Ok(asked),
        }
    }
}

/// Under a source allowlist, only an allowed remote's word for a key counts.
async fn stored(store: &Store, ticket: &Ticket, key: Option<Key>, verify: bool) -> Option<Found> {
    let (filed, policy) = (store.filed(key?)?, &ticket.cas.0.policy);
    let is_allowed =
        |remote: &String| remote.parse().is_ok_and(|url| policy.check_source(&url).is_ok());
    if policy.restricts_sources() && !filed.remotes.iter().any(is_allowed) {
        return None;
    }
    Some(Found::Listing {
        listing: load(store, filed.listing, verify).await?,
        revision: filed.revision,
    })
}

/// A stored tree. With `verify`, only if all of its blobs are there too.
pub(super) async fn load(store: &Store, digest: Digest, verify: bool) -> Option<Tree> {
    let store = store.clone();
    task::blocking(move |_| {
        let _span = tracing::info_span!("read tree").entered();
        store.tree(digest).filter(|tree| !verify || store.is_whole(tree))
    })
    .await
}

struct Fetch {
    ticket: Ticket,
    store: Store,
    lead: Lead,
    key: Option<Key>,
    verify: bool,
    offline: bool,
    /// When the request was made.
    since: SystemTime,
    patience: Patience,
}

impl Fetch {
    async fn run(self) -> Result<(Found, bool)> {
        let Self { ticket, store, .. } = &self;
        let fetches = &ticket.cas.0.fetches;
        let state = Arc::new(
            StateDir::acquire(&fetches.locks, &self.patience, store, ticket).await.map_err(
                |error| match self.offline {
                    true => ErrorKind::Offline
                        .error("the store lacks it")
                        .with_help("run this once without --offline"),
                    false => error,
                },
            )?,
        );
        if let Some(found) = self.look_again().await? {
            return Ok((found, false));
        }
        let announced = Announced::new(
            &ticket.cas.0.events,
            fetches.started.fetch_add(1, Relaxed),
            ticket.shown(),
        );
        let found = match self.call_with_fallback(&state, announced.id).await? {
            Fetched::Listing(listing, revision) => self.file(listing, revision).await?,
            Fetched::Redirect(redirect) => Found::Redirect { redirect, is_news: self.is_current() },
        };
        Ok((found, true))
    }

    /// Whoever held the lock may have fetched it. Where the probe gave no key, an answer that was
    /// recorded since this request was made is as good as one's own.
    async fn look_again(&self) -> Result<Option<Found>> {
        let key = match (&self.lead, self.store.probed(self.ticket.request)) {
            (Lead::Probed(Answer::Unknown), Some(record))
                if (self.since..=SystemTime::now()).contains(&record.at()) =>
            {
                self.ticket.key_for(&Lead::Recorded(record)).await?
            }
            _ => self.key,
        };
        Ok(stored(&self.store, &self.ticket, key, self.verify).await)
    }

    async fn call_with_fallback(&self, state: &Arc<StateDir>, id: u64) -> Result<Fetched> {
        let Failure { error, blame } = match self.call(state, id).await {
            Ok(fetched) => return Ok(fetched),
            Err(failure) => failure,
        };
        if self.offline || matches!(blame, Blame::Final | Blame::Content) {
            return Err(error);
        }
        self.ticket.cas.0.events.warn(format_args!(
            "{}: {error}; fetching again in a temporary directory",
            self.ticket.shown()
        ));
        let fresh = Arc::new(StateDir::temporary(&self.store)?);
        let fetched = self.call(&fresh, id).await.map_err(|failure| match failure.blame {
            // WASI tells a getter that a write failed, and not why.
            Blame::State => files::check_space(self.store.root()).err().unwrap_or(failure.error),
            _ => failure.error,
        })?;
        if blame == Blame::State {
            state.replace_with(&fresh)?;
        }
        Ok(fetched)
    }

    async fn call(&self, state: &Arc<StateDir>, id: u64) -> Result<Fetched, Failure> {
        let call = self.ticket.call(self.lead.revision(), Some(id));
        let (kept, store) = (state.clone(), self.store.clone());
        let before = task::blocking(move |_| Checkpoint::take(kept.path(), &store)).await;
        let fetched = self.ticket.component.fetch(call, &self.store, StateDir::lease(state)).await;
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

    /// Files a listing under the revision that the getter really got.
    async fn file(&self, listing: Tree, revision: Option<Revision>) -> Result<Found> {
        let (ticket, id) = (&self.ticket, revision.as_ref().map(|revision| revision.id.clone()));
        let is_expected = id.is_some() && id == self.lead.revision().map(|asked| asked.id);
        let key = if is_expected { self.key } else { ticket.key(revision.as_ref()).await? };
        let filed = Filed {
            listing: listing.digest(),
            revision: id.clone(),
            remotes: [ticket.voucher()].into(),
        };
        if key.is_some() || self.is_current() {
            self.store.file(key.unwrap_or_else(|| ticket.latest_key()), filed)?;
        }
        if !is_expected && self.is_current() {
            probe::record(&self.store, ticket, revision.as_ref(), None);
        }
        Ok(Found::Listing { listing, revision: id })
    }

    /// Whether the getter's answer says where the source points now.
    fn is_current(&self) -> bool {
        !self.offline && matches!(self.lead, Lead::Probed(_) | Lead::Recorded(_))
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
