//! Answers that are costly to get, and wanted by many requests at once.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::net::lock;

/// How long a helper's login is used before it is asked again, since it may have expired.
pub(in crate::net) const FRESH: Duration = Duration::from_secs(300);

/// An answer, and when it was given.
type Cell<V> = Arc<tokio::sync::Mutex<Option<(V, Instant)>>>;

#[derive(smart_default::SmartDefault)]
pub(in crate::net) struct Memo<K, V>(Mutex<HashMap<K, Cell<V>>>);

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    /// The answer, waiting for it if someone is getting it.
    pub(in crate::net) async fn get(&self, key: &K) -> Option<V> {
        let cell = lock(&self.0).get(key)?.clone();
        Some(cell.lock().await.as_ref()?.0.clone())
    }

    /// The answer if it is recent, or else a new one from `ask`.
    pub(in crate::net) async fn recent(&self, key: K, ask: impl Future<Output = V>) -> V {
        self.renew(key, |_, age| age < FRESH, ask).await
    }

    /// The answer if there is one that `is_good` at its age, or else a new one from `ask`.
    pub(in crate::net) async fn renew(
        &self,
        key: K,
        is_good: impl Fn(&V, Duration) -> bool,
        ask: impl Future<Output = V>,
    ) -> V {
        let cell = lock(&self.0).entry(key).or_default().clone();
        let mut answer = cell.lock().await;
        match answer.take().filter(|(known, at)| is_good(known, at.elapsed())) {
            Some(known) => answer.insert(known).0.clone(),
            None => answer.insert((ask.await, Instant::now())).0.clone(),
        }
    }
}
