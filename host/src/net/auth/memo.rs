//! Answers that are costly to get, and wanted by many requests at once.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex};

use crate::net::lock;

type Cell<V> = Arc<tokio::sync::Mutex<Option<V>>>;

pub(super) struct Memo<K, V>(Mutex<HashMap<K, Cell<V>>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    /// The answer, waiting for it if someone is getting it.
    pub(super) async fn get(&self, key: &K) -> Option<V> {
        let cell = lock(&self.0).get(key)?.clone();
        cell.lock().await.clone()
    }

    /// The answer if there is one that `is_good`, or else a new one from `ask`.
    pub(super) async fn renew(
        &self,
        key: K,
        is_good: impl Fn(&V) -> bool,
        ask: impl Future<Output = V>,
    ) -> V {
        let cell = lock(&self.0).entry(key).or_default().clone();
        let mut answer = cell.lock().await;
        match answer.take().filter(is_good) {
            Some(known) => answer.insert(known).clone(),
            None => answer.insert(ask.await).clone(),
        }
    }
}
