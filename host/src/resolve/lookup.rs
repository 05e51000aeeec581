//! Finding what a revision holds without a fetch: in the store, or in the remote cache.

use super::Resolved;
use super::admit::Gate;
use super::bound::BoundSource;
use super::compose::Supply;
use super::gather::Approach;
use super::probe::{self, RevisionFrom};
use crate::digest::Digest;
use crate::error::Result;
use crate::sandbox::{Answer, Redirect, Revision};
use crate::store::{Key, KeyRecord, ProbeRecord, RecordedRedirect, Tree};

/// One revision of one source.
#[derive(Clone)]
pub(super) struct Wanted {
    pub(super) source: BoundSource,
    pub(super) from: RevisionFrom,
    /// The one path that is wanted, if not all.
    pub(super) path: Option<Vec<u8>>,
    /// Under which the store may hold it.
    pub(super) key: Option<Key>,
    /// Count a tree as stored only if all of its blobs are.
    pub(super) verify: bool,
}

/// What a source turned out to be.
#[derive(Clone)]
pub(super) enum Found {
    Listing {
        listing: Tree,
        revision: Option<String>,
        supply: Supply,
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

impl Wanted {
    pub(super) async fn new(source: BoundSource, from: RevisionFrom, verify: bool) -> Result<Self> {
        let named = source.key(from.revision().as_ref()).await?;
        // While a record stands, so does the content that came with it.
        let is_recorded = matches!(
            from,
            RevisionFrom::Record(ProbeRecord { revision: None, redirect: None, .. })
        );
        let key = named.or_else(|| is_recorded.then(|| source.latest_key()));
        Ok(Self { source, from, path: None, key, verify })
    }

    /// One path of this revision. `None` unless the getter fetches parts, and has named the tree.
    pub(super) fn part(&self, path: &[u8]) -> Option<Self> {
        let source = &self.source;
        let key = self
            .key
            .filter(|&key| source.component.fetches_parts() && key != source.latest_key())?;
        let part = Self { path: Some(path.to_vec()), ..self.clone() };
        Some(Self { key: Some(part.narrowed(key)), ..part })
    }

    /// The key for what is wanted of another revision.
    pub(super) async fn key_at(&self, revision: Option<&Revision>) -> Result<Option<Key>> {
        Ok(self.source.key(revision).await?.map(|whole| self.narrowed(whole)))
    }

    /// A part is filed under its path as well, so that it can never pass for the whole.
    fn narrowed(&self, whole: Key) -> Key {
        self.path.as_deref().map_or(whole, |path| {
            Key(self.source.getter.hash("part", &format!("{} {}", whole.0, Digest::of(path))))
        })
    }

    /// Keeps the fetches from its remote waiting for it.
    pub(super) fn approach(&self) -> Approach {
        self.source.setup.command.traffic.approach(Some(self.source.remote))
    }

    pub(super) async fn look_up(&self, gate: &Gate) -> Result<Option<Found>> {
        let _lookup = self.source.setup.command.lookup().await;
        match &self.from {
            RevisionFrom::Probe(Answer::Redirect(redirect)) => {
                Ok(Some(Found::Redirect { redirect: redirect.clone(), is_current: true }))
            }
            RevisionFrom::Record(record) if record.redirect.is_some() => {
                self.recall(gate, record).await
            }
            _ => Ok(match self.stored().await {
                None => self.download().await,
                found => found,
            }),
        }
    }

    /// The key under which a fetch stored what it found, which may be another revision's.
    pub(super) async fn key_of(&self, found: &Found) -> Result<Option<Key>> {
        match found {
            Found::Listing { revision, .. }
                if *revision != self.from.revision().map(|it| it.id) =>
            {
                self.key_at(revision.clone().map(Revision::bare).as_ref()).await
            }
            _ => Ok(self.key),
        }
    }

    /// Under rules on sources, only an allowed remote's word for a key counts.
    pub(super) async fn stored(&self) -> Option<Found> {
        self.listing(false).await
    }

    async fn listing(&self, is_downloaded: bool) -> Option<Found> {
        let setup = &self.source.setup;
        let record = setup.store.key_record(self.key?).filter(|it| setup.believes(it))?;
        let KeyRecord { listing, revision, remotes, word_of } = record;
        let load = || setup.store.load(listing, self.verify);
        let shared =
            if self.verify { None } else { setup.command.listings.get(listing, load()).await };
        let listing = if let Some(listing) = shared { listing } else { load().await? };
        Some(Found::Listing {
            listing,
            revision,
            supply: Supply { remotes, word_of, is_downloaded },
        })
    }

    /// Asks the remote cache, if its word for a key is trusted.
    async fn download(&self) -> Option<Found> {
        let (source, key) = (&self.source, self.key?);
        let is_shared = key != source.latest_key() && !source.address.is_working_copy();
        let cache = source.setup.remote_cache.as_ref().filter(|_| source.setup.settings.trust_keys);
        cache.filter(|_| is_shared)?.download_key(key, self.verify).await?;
        self.listing(true).await
    }

    async fn recall(&self, gate: &Gate, record: &ProbeRecord) -> Result<Option<Found>> {
        match record.redirect.clone() {
            None => Ok(None),
            Some(RecordedRedirect::Address(to)) => {
                // Version 0.1 recorded a `#` in a URL's subdirectory unescaped, and never a fragment.
                let to = if to.contains("://") { to.replace('#', "%23") } else { to };
                let redirect = Redirect { to, revision: probe::recorded_revision(record) };
                Ok(Some(Found::Redirect { redirect, is_current: false }))
            }
            Some(RecordedRedirect::Outcome { tree, subdirs, trail }) => {
                if !gate.admit_trail(&trail)? {
                    return Ok(None);
                }
                let Some(suppliers) = self.source.setup.allowed_suppliers(tree) else {
                    return Ok(None);
                };
                let tree = self.source.setup.store.load(tree, self.verify).await;
                Ok(tree.map(|tree| Found::Outcome {
                    revision: record.revision.clone(),
                    resolved: Resolved { subdirs, suppliers, ..Resolved::stored(tree, trail) },
                }))
            }
        }
    }
}
