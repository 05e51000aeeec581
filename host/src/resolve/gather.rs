//! Bringing together the sources of one remote that are resolved side by side.
//!
//! The first to arrive leads a batch. It waits until no other source is on its way, and then calls
//! the getter for all. Should it fail or be dropped, each of the others goes on alone.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use smart_default::SmartDefault;
use tokio::sync::{oneshot, watch};
use tokio::time::{sleep, timeout};

use super::bound::CallerRights;
use crate::digest::Digest;

/// The most sources in one call.
const LARGEST: usize = 1024;

/// How long a batch that nobody joins waits for sources that are slow to come.
const PATIENCE: Duration = Duration::from_millis(500);

/// How long a batch waits for sources that the resolver has yet to hear of.
const LINGER: Duration = Duration::from_millis(2);

/// Those who agree in all of this may share a call.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Group {
    pub(super) remote: Digest,
    /// A pipe leads to this, whatever the getter takes for one remote.
    pub(super) location: String,
    pub(super) rights: CallerRights,
}

/// The sources that may yet join a batch.
#[derive(Clone, Default)]
pub(super) struct Traffic(watch::Sender<Counts>);

#[derive(Default)]
struct Counts {
    /// By remote, or by none while that is not known. No count is zero.
    approaching: HashMap<Option<Digest>, usize>,
    /// How often the resolver was told to expect a source.
    announced: usize,
}

/// Keeps batches waiting for one source, until it is dropped.
pub(crate) struct Approach {
    traffic: Traffic,
    remote: Option<Digest>,
}

impl Traffic {
    /// For a source that comes from outside the resolver.
    pub(super) fn announce(&self) -> Approach {
        self.change(|counts| {
            counts.announced += 1;
            false
        });
        self.approach(None)
    }

    /// With no `remote`, every batch waits. With one, only the fetches from that remote do.
    pub(super) fn approach(&self, remote: Option<Digest>) -> Approach {
        self.change(|counts| {
            *counts.approaching.entry(remote).or_default() += 1;
            false
        });
        Approach { traffic: self.clone(), remote }
    }

    /// `change` says whether to wake those who wait.
    fn change(&self, change: impl FnOnce(&mut Counts) -> bool) {
        self.0.send_if_modified(change);
    }
}

impl Drop for Approach {
    fn drop(&mut self) {
        self.traffic.change(|Counts { approaching, .. }| {
            let count = approaching.get_mut(&self.remote).expect("this one is counted");
            *count -= 1;
            *count == 0 && approaching.remove(&self.remote).is_some()
        });
    }
}

/// What a source brings to a batch, and the way to give it its result.
pub(super) type Member<I, O> = (I, oneshot::Sender<O>);

/// `None` once the batch is closed.
type Members<I, O> = Mutex<Option<Vec<Member<I, O>>>>;

/// The open batches for one kind of call.
#[derive(SmartDefault)]
pub(super) struct Batches<I, O>(Mutex<HashMap<Group, Weak<Members<I, O>>>>);

/// A batch, as its leader holds it.
pub(super) struct Batch<I, O>(Arc<Members<I, O>>);

impl<I, O> Batches<I, O> {
    /// Gives the batch to whoever is to lead it.
    pub(super) fn join(
        &self,
        group: Group,
        item: I,
    ) -> (Option<Batch<I, O>>, oneshot::Receiver<O>) {
        let ((sender, receiver), mut open) = (oneshot::channel(), self.0.lock().unwrap());
        if let Some(members) = open.get(&group).and_then(Weak::upgrade)
            && let Some(members) = members.lock().unwrap().as_mut().filter(|it| it.len() < LARGEST)
        {
            members.push((item, sender));
            return (None, receiver);
        }
        let members = Arc::new(Mutex::new(Some(vec![(item, sender)])));
        open.insert(group, Arc::downgrade(&members));
        (Some(Batch(members)), receiver)
    }
}

impl<I, O> Batch<I, O> {
    /// Waits for the sources whose remote is not yet known, and for those that approach `remote`.
    pub(super) async fn fill(&self, traffic: &Traffic, remote: Option<Digest>) {
        let mut counts = traffic.0.subscribe();
        let is_quiet =
            |it: &Counts| [None, remote].iter().all(|key| !it.approaching.contains_key(key));
        loop {
            let size = self.size();
            let is_late = timeout(PATIENCE, counts.wait_for(is_quiet)).await.is_err();
            if !is_late && counts.borrow().announced > 1 {
                sleep(LINGER).await;
            }
            if self.size() == size && (is_late || is_quiet(&counts.borrow())) {
                return;
            }
        }
    }

    /// Whoever comes after this starts another batch.
    pub(super) fn close(self) -> Vec<Member<I, O>> {
        self.0.lock().unwrap().take().unwrap_or_default()
    }

    fn size(&self) -> usize {
        self.0.lock().unwrap().as_ref().map_or(0, Vec::len)
    }
}
