//! Finding what a revision holds: in the store, in the remote cache, or else by a fetch.

use std::sync::Arc;
use std::time::SystemTime;

use super::admit::Gate;
use super::bound::BoundSource;
use super::fetch::Fetch;
use super::probe::{self, RevisionFrom};
use super::state::Patience;
use super::{Freshness, Resolved, Setup};
use crate::digest::Digest;
use crate::error::{ErrorKind, Result};
use crate::sandbox::{Answer, Redirect};
use crate::store::{Key, ProbeRecord, RecordedRedirect, Tree};

/// With `verify`, its methods count a tree as stored only if all of its blobs are.
pub(super) struct Lookup {
    started: SystemTime,
    patience: Patience,
    setup: Arc<Setup>,
}

/// What a source turned out to be.
#[derive(Clone)]
pub(super) enum Found {
    Listing {
        listing: Tree,
        revision: Option<String>,
    },
    Redirect {
        redirect: Redirect,
        /// Whether the getter has just said that the source leads there now.
        is_current: bool,
    },
    /// What a recorded redirect came to.
    Outcome {
        revision: Option<String>,
        resolved: Resolved,
    },
}

impl Lookup {
    pub(super) fn new(setup: &Arc<Setup>) -> Self {
        Self { started: SystemTime::now(), patience: Patience::default(), setup: setup.clone() }
    }

    pub(super) async fn tree(&self, digest: Digest, verify: bool) -> Option<Tree> {
        match self.setup.store.load(digest, verify).await {
            None => self.setup.remote_cache.as_ref()?.download(digest, verify).await,
            stored => stored,
        }
    }

    pub(super) async fn stored(
        &self,
        gate: &Gate,
        source: &BoundSource,
        wanted: &RevisionFrom,
        key: Option<Key>,
        verify: bool,
    ) -> Result<Option<Found>> {
        match wanted {
            RevisionFrom::Probe(Answer::Redirect(redirect)) => {
                Ok(Some(Found::Redirect { redirect: redirect.clone(), is_current: true }))
            }
            RevisionFrom::Record(record @ ProbeRecord { redirect: Some(redirect), .. }) => {
                self.recall(gate, record, redirect.clone(), verify).await
            }
            _ => Ok(match listing(&self.setup, key, verify).await {
                None => self.download(source, key, verify).await,
                found => found,
            }),
        }
    }

    /// Also says whether the getter had to be called, which it has not if another got there first.
    pub(super) async fn fetch(
        &self,
        source: &BoundSource,
        wanted: RevisionFrom,
        key: Option<Key>,
        verify: bool,
    ) -> Result<(Found, bool)> {
        if self.setup.settings.freshness == Freshness::StoreOnly {
            return Err(ErrorKind::Offline.error("the store lacks it"));
        }
        let (source, setup, patience) = (source.clone(), self.setup.clone(), self.patience.clone());
        Fetch { source, wanted, key, verify, since: self.started, patience, setup }.share().await
    }

    /// Asks the remote cache, if its word for a key is trusted.
    async fn download(
        &self,
        source: &BoundSource,
        key: Option<Key>,
        verify: bool,
    ) -> Option<Found> {
        let is_shared = key != Some(source.latest_key()) && !source.address.is_working_copy();
        let cache = self.setup.remote_cache.as_ref();
        cache
            .filter(|_| self.setup.settings.trust_keys && is_shared)?
            .download_key(key?, verify)
            .await?;
        listing(&self.setup, key, verify).await
    }

    async fn recall(
        &self,
        gate: &Gate,
        record: &ProbeRecord,
        redirect: RecordedRedirect,
        verify: bool,
    ) -> Result<Option<Found>> {
        match redirect {
            RecordedRedirect::Address(to) => {
                // Version 0.1 recorded a `#` in a URL's subdirectory unescaped, and never a fragment.
                let to = if to.contains("://") { to.replace('#', "%23") } else { to };
                let redirect = Redirect { to, revision: probe::recorded_revision(record) };
                Ok(Some(Found::Redirect { redirect, is_current: false }))
            }
            RecordedRedirect::Outcome { tree, subdirs, trail } => {
                gate.admit_trail(&trail)?;
                Ok(self.setup.store.load(tree, verify).await.map(|tree| Found::Outcome {
                    revision: record.revision.clone(),
                    resolved: Resolved { subdirs, ..Resolved::stored(tree, trail) },
                }))
            }
        }
    }
}

/// What the store has under a key. Under a source allowlist, only an allowed remote's word counts.
pub(super) async fn listing(setup: &Setup, key: Option<Key>, verify: bool) -> Option<Found> {
    let (record, policy) = (setup.store.key_record(key?)?, &setup.policy);
    let is_allowed =
        |remote: &String| remote.parse().is_ok_and(|url| policy.check_source(&url).is_ok());
    if policy.restricts_sources() && !record.remotes.iter().any(is_allowed) {
        return None;
    }
    let listing = setup.store.load(record.listing, verify).await?;
    Some(Found::Listing { listing, revision: record.revision })
}
