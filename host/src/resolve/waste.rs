//! Telling the user, once, that a sparse fetch would have moved much less.

use std::collections::HashMap;
use std::sync::Mutex;

use bytesize::ByteSize;

use super::Resolved;
use crate::checkout::Paths;
use crate::digest::Digest;
use crate::event::Events;
use crate::source::Subdir;
use crate::store::{Node, Tree};

/// A smaller source is not worth a word.
const LARGE: u64 = 16 << 20;

/// How many times larger than its use a fetch must be.
const WASTEFUL: u64 = 10;

/// It speaks when it is dropped, since until then another target may use more of a source.
pub(super) struct Waste {
    events: Events,
    fetches: Mutex<HashMap<Digest, Use>>,
}

struct Use {
    source: String,
    fetched: u64,
    used: u64,
}

impl Waste {
    pub(super) fn new(events: Events) -> Self {
        Self { events, fetches: Mutex::default() }
    }

    /// Notes a whole fetch that could have been sparse.
    pub(super) fn fetched(&self, source: String, tree: &Tree) {
        if let fetched @ LARGE.. = tree.size() {
            let unused = Use { source, fetched, used: 0 };
            self.fetches.lock().unwrap().entry(tree.digest()).or_insert(unused);
        }
    }

    pub(super) fn used(&self, whole: &Resolved, subdir: Option<&Subdir>) {
        let mut fetches = self.fetches.lock().unwrap();
        let Some(Use { used, .. }) = fetches.get_mut(&whole.tree.digest()) else { return };
        let within = |paths: Paths, subdir| paths.within(Some(subdir));
        let paths = whole.subdirs.iter().rev().fold(Paths::of(subdir), within).needs(&whole.tree);
        for entry in paths.entries_in(&whole.tree) {
            if let Node::File(blob) = entry.node {
                *used = used.saturating_add(blob.content.size);
            }
        }
    }
}

impl Drop for Waste {
    fn drop(&mut self) {
        let Ok(fetches) = self.fetches.get_mut() else { return };
        let wasteful = fetches.values().filter(|it| (1..it.fetched / WASTEFUL).contains(&it.used));
        if let Some(Use { source, fetched, used }) = wasteful.max_by_key(|it| it.fetched) {
            let (fetched, used) = (ByteSize(*fetched), ByteSize(*used));
            self.events.warn(format_args!(
                "{source}: {fetched} were fetched to use {used}; --sparse, or `sparse = true` in \
                 cas.toml, fetches only a subdirectory"
            ));
        }
    }
}
