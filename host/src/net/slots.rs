//! The cap on connections to one host.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use url::Url;

use super::lock;
use crate::error::{Error, ErrorKind, Result};

/// How many responses and pipes one getter call may hold open.
const MAX_OPEN: usize = 128;

/// The slots of every host and port.
pub(super) struct Hosts {
    cap: usize,
    slots: Mutex<HashMap<String, Arc<Semaphore>>>,
}

impl Hosts {
    pub(super) fn new(cap: usize) -> Self {
        Self { cap, slots: Mutex::default() }
    }

    fn of(&self, url: &Url) -> Arc<Semaphore> {
        let mut slots = lock(&self.slots);
        slots
            .entry(url.authority().to_owned())
            .or_insert_with(|| Semaphore::new(self.cap).into())
            .clone()
    }
}

/// The slots that one session holds.
pub(super) struct Holder {
    open: Arc<Semaphore>,
    turn: tokio::sync::Mutex<()>,
}

/// The right to one connection, until dropped.
pub(super) struct Slot {
    _session: OwnedSemaphorePermit,
    _host: Option<OwnedSemaphorePermit>,
}

impl Holder {
    pub(super) fn new() -> Self {
        Self { open: Semaphore::new(MAX_OPEN).into(), turn: tokio::sync::Mutex::default() }
    }

    /// Only a session that holds nothing waits. One that does goes over the cap instead, since the
    /// slot it would wait for may be its own, or that of a session that is waiting for its own.
    pub(super) async fn acquire(&self, hosts: &Hosts, url: &Url) -> Result<Slot> {
        let _turn = self.turn.lock().await;
        let slots = hosts.of(url);
        let host = match self.open.available_permits() {
            MAX_OPEN => slots.acquire_owned().await.ok(),
            _ => slots.try_acquire_owned().ok(),
        };
        let session = self.open.clone().try_acquire_owned().map_err(|_| {
            Error::new(
                ErrorKind::Refused,
                format!("the getter has more than {MAX_OPEN} connections open"),
            )
            .with_help("report this to the getter's author")
        })?;
        Ok(Slot { _session: session, _host: host })
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn a_session_waits_for_others_but_never_for_itself() {
        let (hosts, url) = (Hosts::new(1), "https://a.test/".parse().unwrap());
        let (one, other) = (Holder::new(), Holder::new());
        let acquire = |holder: &Holder| holder.acquire(&hosts, &url).now_or_never();

        let held: Vec<_> = (0..MAX_OPEN).map(|_| acquire(&one).unwrap().unwrap()).collect();
        assert!(acquire(&one).unwrap().is_err());
        assert!(acquire(&other).is_none());
        drop(held);
        assert!(acquire(&other).unwrap().is_ok());
    }
}
