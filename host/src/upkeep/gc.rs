//! Freeing space, least recently used first.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::time::{Duration, SystemTime};

use rayon::prelude::*;
use serde::Serialize;

use super::inventory::{Inventory, Item, bytes};
use crate::digest::Digest;
use crate::error::Result;
use crate::files;
use crate::store::{KeyRecord, ProbeRecord, RecordedRedirect, Store};
use crate::task::Cancel;

/// How much of the store to keep. With no bound, only what nothing can use is removed.
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct GcOptions {
    max_size: Option<u64>,
    pub(crate) max_age: Option<Duration>,
    pub(crate) dry_run: bool,
}

/// What was removed, or in a dry run would be.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct GcReport {
    /// How many trees.
    pub trees: u64,
    /// How many files' contents.
    pub blobs: u64,
    /// How many getters' state directories.
    pub states: u64,
    /// How many unfinished files and directories of processes that were killed.
    pub leftovers: u64,
    /// By how much the store shrank.
    pub bytes: u64,
    /// How much of that stays on the disk, because targets link to it.
    pub linked_bytes: u64,
    /// The size of what is left.
    pub kept_bytes: u64,
}

impl GcOptions {
    /// No bounds.
    pub fn new() -> Self {
        Self::default()
    }

    /// Removes what was used least recently until the rest takes no more than this many bytes.
    pub fn max_size(self, bytes: Option<u64>) -> Self {
        Self { max_size: bytes, ..self }
    }

    /// Removes what has not been used for this long.
    pub fn max_age(self, age: Option<Duration>) -> Self {
        Self { max_age: age, ..self }
    }

    /// Only reports.
    pub fn dry_run(self, dry_run: bool) -> Self {
        Self { dry_run, ..self }
    }
}

/// Needs the store to itself, unless it is a dry run. With `only`, no other tree and no state stays.
pub(crate) fn gc(
    store: &Store,
    options: GcOptions,
    only: Option<&HashSet<Digest>>,
    cancel: &Cancel,
) -> Result<GcReport> {
    let found = Inventory::take(store)?;
    let garbage = Garbage::of(&found, &Kept::choose(&found, options, only, cancel)?);
    if !options.dry_run {
        garbage.remove(cancel)?;
        if garbage.blobs.len() == found.blobs.len() {
            store.forget_unsynced()?;
        }
    }
    Ok(garbage.report())
}

/// The most recently used trees and state directories that fit the bounds.
#[derive(Default)]
struct Kept<'a> {
    trees: HashSet<Digest>,
    blobs: HashSet<Digest>,
    states: HashSet<&'a Path>,
    /// Nothing that was last used at or before this time is kept.
    horizon: Option<SystemTime>,
}

impl<'a> Kept<'a> {
    fn choose(
        found: &'a Inventory,
        options: GcOptions,
        only: Option<&HashSet<Digest>>,
        cancel: &Cancel,
    ) -> Result<Self> {
        let mut blob_bytes = HashMap::<Digest, u64>::new();
        for blob in &found.blobs {
            *blob_bytes.entry(blob.name).or_default() += blob.bytes;
        }
        let trees = found.trees.iter().map(|item| (item, true));
        let mut candidates: Vec<_> =
            trees.chain(found.states.iter().map(|item| (item, false))).collect();
        candidates
            .retain(|(item, is_tree)| only.is_none_or(|it| *is_tree && it.contains(&item.name)));
        candidates.sort_by_key(|(item, _)| Reverse(item.used));

        let horizon = options.max_age.and_then(|age| SystemTime::now().checked_sub(age));
        let mut kept = Self { horizon, ..Self::default() };
        let mut size = bytes(found.keys.iter().chain(&found.probes).chain(&found.provenance));
        for (item, is_tree) in candidates {
            cancel.check()?;
            let new_blobs: HashSet<_> = match is_tree.then(|| item.tree()) {
                Some(Some(tree)) => {
                    let names = tree.blobs().map(|blob| blob.content.digest);
                    names.filter(|name| !kept.blobs.contains(name)).collect()
                }
                Some(None) => continue,
                None => HashSet::new(),
            };
            size +=
                item.bytes + new_blobs.iter().flat_map(|name| blob_bytes.get(name)).sum::<u64>();
            if Some(item.used) <= horizon || options.max_size.is_some_and(|most| size > most) {
                kept.horizon = horizon.max(Some(item.used));
                break;
            }
            kept.blobs.extend(new_blobs);
            match is_tree {
                true => kept.trees.insert(item.name),
                false => kept.states.insert(&item.path),
            };
        }
        // So that only the probes of kept trees stay.
        kept.horizon = kept.horizon.max(only.map(|_| SystemTime::now()));
        Ok(kept)
    }

    /// Offline use does not renew a probe, so an old one stays while it may lead to a kept tree.
    fn needs(&self, probe: &ProbeRecord, revisions: &HashSet<Option<String>>) -> bool {
        let is_recent = Some(probe.at()) > self.horizon;
        match &probe.redirect {
            Some(RecordedRedirect::Outcome { tree, .. }) => self.trees.contains(tree),
            _ if self.horizon.is_some() && self.trees.is_empty() => false,
            Some(RecordedRedirect::Address(_)) => true,
            None => is_recent || revisions.contains(&probe.revision),
        }
    }
}

struct Garbage<'a> {
    found: &'a Inventory,
    records: Vec<&'a Item>,
    trees: Vec<&'a Item>,
    blobs: Vec<&'a Item>,
    states: Vec<&'a Item>,
}

impl<'a> Garbage<'a> {
    fn of(found: &'a Inventory, kept: &Kept<'_>) -> Self {
        let (mut records, mut revisions) = (Vec::new(), HashSet::new());
        for key in &found.keys {
            match files::read_json::<KeyRecord>(&key.path) {
                Some(record) if kept.trees.contains(&record.listing) => {
                    revisions.insert(record.revision);
                }
                _ => records.push(key),
            }
        }
        records.extend(found.probes.iter().filter(|probe| {
            !files::read_json(&probe.path).is_some_and(|probe| kept.needs(&probe, &revisions))
        }));
        records.extend(found.provenance.iter().filter(|it| !kept.trees.contains(&it.name)));
        Self {
            found,
            records,
            trees: found.trees.iter().filter(|tree| !kept.trees.contains(&tree.name)).collect(),
            blobs: found.blobs.iter().filter(|blob| !kept.blobs.contains(&blob.name)).collect(),
            states: found.states.iter().filter(|it| !kept.states.contains(&*it.path)).collect(),
        }
    }

    /// In the reverse of the order of writes, so that a gc that is killed leaves no damage.
    fn remove(&self, cancel: &Cancel) -> Result<()> {
        let remove = |path: &Path| cancel.check().and_then(|()| files::remove(path));
        for items in [&self.records, &self.trees, &self.blobs, &self.states] {
            items.par_iter().try_for_each(|item| remove(&item.path))?;
        }
        // Whoever holds one of these locks holds the store's too, so nobody does.
        self.found.locks.iter().try_for_each(|lock| remove(&lock.path))?;
        self.found.leftovers.iter().try_for_each(|(path, _)| remove(path))
    }

    fn report(&self) -> GcReport {
        let items = [&self.records, &self.trees, &self.blobs, &self.states];
        let leftovers = self.found.leftovers.iter().map(|(_, bytes)| bytes);
        let removed = bytes(items.into_iter().flatten().copied()) + leftovers.sum::<u64>();
        GcReport {
            trees: self.trees.len() as u64,
            blobs: self.blobs.len() as u64,
            states: self.states.len() as u64,
            leftovers: self.found.leftovers.len() as u64,
            bytes: removed,
            linked_bytes: bytes(self.blobs.iter().copied().filter(|blob| blob.links > 1)),
            kept_bytes: self.found.bytes() - removed,
        }
    }
}
