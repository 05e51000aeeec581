//! One command's use of the remote cache. Whatever goes wrong with it is a warning and a miss.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use tokio::sync::Semaphore;

use super::RemoteCache;
use crate::digest::Digest;
use crate::error::{ErrorKind, Result};
use crate::event::Events;
use crate::limits::Limits;
use crate::once::Memo;
use crate::store::{Key, KeyRecord, Store, Supplier, Tree};

const TRANSFERS: usize = 8;

/// Moves trees and keys between the store and the remote cache, each at most once.
pub(crate) struct CacheClient {
    cache: Arc<RemoteCache>,
    store: Store,
    limits: Limits,
    events: Events,
    turns: Semaphore,
    learnt: Learnt,
}

#[derive(Default)]
struct Learnt {
    /// Set at the first failure that would repeat, so that the delay is paid once.
    is_unreadable: AtomicBool,
    is_unwritable: AtomicBool,
    /// Whether it has a sound copy of each tree that was asked for.
    holds: Mutex<HashMap<Digest, bool>>,
    downloads: Memo<Download, Option<Tree>>,
    uploads: Memo<Digest, Option<()>>,
    shared_keys: Memo<Key, Option<()>>,
}

#[derive(PartialEq, Eq, Hash)]
struct Download {
    tree: Digest,
    is_repair: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Use {
    Read,
    Write,
}

impl CacheClient {
    pub(crate) fn new(
        cache: Arc<RemoteCache>,
        store: Store,
        limits: Limits,
        events: Events,
    ) -> Self {
        let learnt = Learnt { is_unwritable: (!cache.options.write).into(), ..Learnt::default() };
        Self { cache, store, limits, events, turns: Semaphore::new(TRANSFERS), learnt }
    }

    /// Brings a tree into the store. `is_repair` if an earlier download may have been lost since.
    pub(crate) async fn download(&self, digest: Digest, is_repair: bool) -> Option<Tree> {
        let download = async {
            let get = self.cache.get_tree(&self.store, digest, self.limits);
            let tree = self.attempt(Use::Read, get).await.flatten();
            self.learnt.holds.lock().unwrap().insert(digest, tree.is_some());
            tree.inspect(|_| self.store.add_provenance(digest, &[self.supplier()].into()))
        };
        self.learnt.downloads.get(Download { tree: digest, is_repair }, Box::pin(download)).await
    }

    pub(crate) fn supplier(&self) -> Supplier {
        Supplier::RemoteCache(self.cache.to_string())
    }

    /// Brings a key and its listing into the store, on the cache's word.
    pub(crate) async fn download_key(&self, key: Key, is_repair: bool) -> Option<()> {
        let record = Box::pin(self.attempt(Use::Read, self.cache.get_key(key))).await??;
        if self.store.load(record.listing, true).await.is_none() {
            self.download(record.listing, is_repair).await?;
        }
        self.store.put_key(key, KeyRecord { word_of: Some(self.supplier()), ..record }).ok()
    }

    /// Gives the cache what it lacks of a tree, and of the keys that led there.
    pub(crate) async fn share(&self, tree: &Tree, keys: Vec<Key>) {
        if self.is_fit(Use::Write) {
            Box::pin(self.upload(tree)).await;
            for key in keys {
                self.learnt.shared_keys.get(key, Box::pin(self.upload_key(key))).await;
            }
        }
    }

    async fn upload(&self, tree: &Tree) -> Option<()> {
        let upload = self.attempt(Use::Write, async {
            let known = self.learnt.holds.lock().unwrap().get(&tree.digest()).copied();
            let is_held = match known {
                Some(is_held) => is_held,
                None => self.cache.has_tree(tree.digest()).await?,
            };
            if is_held { Ok(()) } else { self.cache.put_tree(&self.store, tree.clone()).await }
        });
        self.learnt.uploads.get(tree.digest(), upload).await
    }

    /// The listing goes first, so that a key never names what is not there.
    async fn upload_key(&self, key: Key) -> Option<()> {
        let record = self.store.key_record(key)?;
        self.upload(&self.store.load(record.listing, false).await?).await?;
        let upload = async {
            match self.cache.get_key(key).await {
                Ok(Some(_)) => Ok(()),
                Err(error) if error.kind() != ErrorKind::Mismatch => Err(error),
                _ => self.cache.put_key(key, &record).await,
            }
        };
        self.attempt(Use::Write, upload).await
    }

    fn is_fit(&self, purpose: Use) -> bool {
        !self.learnt.is_unreadable.load(Relaxed)
            && (purpose == Use::Read || !self.learnt.is_unwritable.load(Relaxed))
    }

    async fn attempt<T>(&self, purpose: Use, work: impl Future<Output = Result<T>>) -> Option<T> {
        let _turn = self.turns.acquire().await;
        let error = match self.is_fit(purpose).then_some(work)?.await {
            Ok(done) => return Some(done),
            Err(error) => error,
        };
        let (verb, has_failed) = match purpose {
            Use::Read => ("read from", &self.learnt.is_unreadable),
            Use::Write => ("write to", &self.learnt.is_unwritable),
        };
        // S3 tells a reader who may not list the bucket that a missing object is forbidden.
        let is_isolated = error.kind() == ErrorKind::Mismatch
            || error.kind() == ErrorKind::Unauthorized && purpose == Use::Read;
        if is_isolated || !has_failed.swap(true, Relaxed) {
            let cache = &self.cache;
            self.events.warn(format_args!("cannot {verb} the remote cache {cache}: {error}"));
        }
        None
    }
}
