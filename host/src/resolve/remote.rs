//! One run's use of the remote cache. Whatever goes wrong with it is a warning and a miss.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tokio::sync::Semaphore;

use super::shared::Memo;
use super::{Resolved, Run, Ticket, fetch};
use crate::error::{ErrorKind, Result};
use crate::remote::Remote;
use crate::store::{Digest, Key, Tree};

const TRANSFERS: usize = 8;

/// What a run has learnt of the remote.
pub(super) struct Visit {
    turns: Semaphore,
    /// Set at the first failure that would repeat, so that the delay is paid once.
    is_unreadable: AtomicBool,
    is_unwritable: AtomicBool,
    /// Whether it has a sound copy of each tree that was asked for.
    holds: Mutex<HashMap<Digest, bool>>,
    downloads: Memo<(Digest, bool), Option<Tree>>,
    uploads: Memo<Digest, Option<()>>,
    shared_keys: Memo<Key, Option<()>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Use {
    Read,
    Write,
}

impl Default for Visit {
    fn default() -> Self {
        Self {
            turns: Semaphore::new(TRANSFERS),
            is_unreadable: AtomicBool::new(false),
            is_unwritable: AtomicBool::new(false),
            holds: Mutex::default(),
            downloads: Memo::default(),
            uploads: Memo::default(),
            shared_keys: Memo::default(),
        }
    }
}

impl Run {
    /// Brings a tree into the store. `is_repair` if an earlier download may have been lost since.
    pub(super) async fn download(&self, digest: Digest, is_repair: bool) -> Option<Tree> {
        let remote = self.remote(Use::Read)?;
        let download = async {
            let get = remote.get_tree(&self.store, digest, self.cas.0.limits);
            let tree = self.attempt(Use::Read, get).await.flatten();
            self.visit.holds.lock().unwrap().insert(digest, tree.is_some());
            tree
        };
        self.visit.downloads.get((digest, is_repair), Box::pin(download)).await
    }

    /// Brings a key and its listing into the store, if the remote's word is trusted.
    pub(super) async fn download_key(
        &self,
        ticket: &Ticket,
        key: Key,
        is_repair: bool,
    ) -> Option<()> {
        let is_shared = key != ticket.latest_key() && !ticket.source.is_working_copy();
        let remote =
            self.remote(Use::Read).filter(|_| self.cas.0.settings.trust_keys && is_shared)?;
        let filed = Box::pin(self.attempt(Use::Read, remote.get_key(key))).await??;
        if fetch::load(&self.store, filed.listing, true).await.is_none() {
            self.download(filed.listing, is_repair).await?;
        }
        self.store.file(key, filed).ok()
    }

    /// Gives the remote what it lacks of a target's tree, and of the keys that led there.
    pub(super) async fn share(&self, chosen: &Resolved) {
        let Some(remote) = self.remote(Use::Write) else { return };
        Box::pin(self.upload(remote, &chosen.tree)).await;
        let lasting = chosen.basis.iter().filter(|basis| basis.is_lasting);
        for key in lasting.filter_map(|basis| basis.key) {
            self.visit.shared_keys.get(key, Box::pin(self.upload_key(remote, key))).await;
        }
    }

    async fn upload(&self, remote: &Remote, tree: &Tree) -> Option<()> {
        let upload = self.attempt(Use::Write, async {
            let known = self.visit.holds.lock().unwrap().get(&tree.digest()).copied();
            let is_held = match known {
                Some(is_held) => is_held,
                None => remote.has_tree(tree.digest()).await?,
            };
            if is_held { Ok(()) } else { remote.put_tree(&self.store, tree.clone()).await }
        });
        self.visit.uploads.get(tree.digest(), upload).await
    }

    /// The listing goes first, so that a key never names what is not there.
    async fn upload_key(&self, remote: &Remote, key: Key) -> Option<()> {
        let filed = self.store.filed(key)?;
        self.upload(remote, &fetch::load(&self.store, filed.listing, false).await?).await?;
        let upload = async {
            match remote.get_key(key).await {
                Ok(Some(_)) => Ok(()),
                Err(error) if error.kind() != ErrorKind::Mismatch => Err(error),
                _ => remote.put_key(key, &filed).await,
            }
        };
        self.attempt(Use::Write, upload).await
    }

    /// The remote, if it may still be put to this use.
    fn remote(&self, purpose: Use) -> Option<&Remote> {
        let remote = self.cas.0.remote.as_ref().filter(|_| self.may_fetch)?;
        let is_reachable = remote.is_local() || !self.cas.0.settings.offline;
        let is_writable = remote.is_writable() && !self.visit.is_unwritable.load(Relaxed);
        let is_fit =
            !self.visit.is_unreadable.load(Relaxed) && (purpose == Use::Read || is_writable);
        (is_reachable && is_fit).then_some(remote)
    }

    async fn attempt<T>(&self, purpose: Use, work: impl Future<Output = Result<T>>) -> Option<T> {
        let _turn = self.visit.turns.acquire().await;
        let remote = self.remote(purpose)?;
        let error = match work.await {
            Ok(done) => return Some(done),
            Err(error) => error,
        };
        let (verb, has_failed) = match purpose {
            Use::Read => ("read from", &self.visit.is_unreadable),
            Use::Write => ("write to", &self.visit.is_unwritable),
        };
        // S3 tells a reader who may not list the bucket that a missing object is forbidden.
        let is_isolated = error.kind() == ErrorKind::Mismatch
            || error.kind() == ErrorKind::Unauthorized && purpose == Use::Read;
        if is_isolated || !has_failed.swap(true, Relaxed) {
            self.cas
                .0
                .events
                .warn(format_args!("cannot {verb} the remote cache {remote}: {error}"));
        }
        None
    }
}
