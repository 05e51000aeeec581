//! Recently decoded objects, kept as delta bases.

use std::collections::{BTreeMap, VecDeque};

use gix_object::Kind;

use super::objects::{Location, Object};

/// git writes a blob's deltas right after it, so little is enough, and memory that is used again
/// is faster than fresh pages.
const BLOB_BYTES: usize = 8 << 20;

/// Trees come first in a pack and are needed again after its last blob.
const OTHER_BYTES: usize = 32 << 20;

/// Roughly what an entry costs beside its data.
const OVERHEAD: usize = 512;

#[derive(Default)]
pub struct Cache {
    objects: BTreeMap<Location, Object>,
    blobs: Queue,
    others: Queue,
}

#[derive(Default)]
struct Queue {
    oldest_first: VecDeque<(Location, usize)>,
    bytes: usize,
}

impl Cache {
    pub fn get(&self, location: Location) -> Option<Object> {
        self.objects.get(&location).cloned()
    }

    /// The newest object stays however large it is, so that a chain of large deltas takes linear time.
    pub fn insert(&mut self, location: Location, object: &Object) {
        let (queue, budget) = match object.kind {
            Kind::Blob => (&mut self.blobs, BLOB_BYTES),
            _ => (&mut self.others, OTHER_BYTES),
        };
        let cost = object.data.len() + OVERHEAD;
        queue.bytes += cost;
        while queue.bytes > budget
            && let Some((oldest, cost)) = queue.oldest_first.pop_front()
        {
            self.objects.remove(&oldest);
            queue.bytes -= cost;
        }
        queue.oldest_first.push_back((location, cost));
        self.objects.insert(location, object.clone());
    }
}
