//! What a store holds, in figures.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use rayon::prelude::*;
use serde::Serialize;

use super::inventory::{Inventory, bytes};
use crate::digest::Digest;
use crate::error::Result;
use crate::store::{KeyRecord, Store};
use crate::{files, text};

const LARGEST: usize = 10;

/// The size of a store and of its parts. Sizes are sums of file lengths.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct StoreInfo {
    /// Where it is.
    #[serde(serialize_with = "crate::text::serialize_path")]
    pub path: PathBuf,
    /// Its whole size.
    pub bytes: u64,
    /// How many files' contents it holds.
    pub blobs: u64,
    /// Their size.
    pub blob_bytes: u64,
    /// How many trees it holds.
    pub trees: u64,
    /// How many keys name them.
    pub keys: u64,
    /// How many probes are on record.
    pub probes: u64,
    /// How many state directories getters keep, such as git's repositories.
    pub states: u64,
    /// Their size.
    pub state_bytes: u64,
    /// How much more the trees would take if each had its own copy of every file.
    pub saved_by_sharing: u64,
    /// How much more the targets would take if they held copies.
    pub saved_by_linking: u64,
    /// The ten largest sources, largest first.
    pub largest: Vec<SourceSize>,
}

/// One revision of a source in the store.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SourceSize {
    /// A URL that it was fetched from.
    pub source: String,
    /// The commit, version or validator, if it has one.
    pub revision: Option<String>,
    /// How many files and symlinks it has.
    pub files: u64,
    /// The sum of the files' lengths, some of which other sources may share.
    pub bytes: u64,
}

pub(crate) fn measure(store: &Store) -> Result<StoreInfo> {
    let found = Inventory::take(store)?;
    let trees = found.trees.par_iter().filter_map(|item| item.tree());
    let sizes: HashMap<_, _> =
        trees.map(|tree| (tree.digest(), (tree.files(), tree.size()))).collect();
    let unshared = sizes.values().fold(0, |sum: u64, &(_, bytes)| sum.saturating_add(bytes));
    let blob_bytes = bytes(&found.blobs);
    let linked = found.blobs.iter().map(|blob| blob.bytes * blob.links.saturating_sub(1));
    Ok(StoreInfo {
        path: store.root().to_owned(),
        bytes: found.bytes(),
        blobs: found.blobs.len() as u64,
        blob_bytes,
        trees: found.trees.len() as u64,
        keys: found.keys.len() as u64,
        probes: found.probes.len() as u64,
        states: found.states.len() as u64,
        state_bytes: bytes(&found.states),
        saved_by_sharing: unshared.saturating_sub(blob_bytes),
        saved_by_linking: linked.sum(),
        largest: largest(&found, &sizes),
    })
}

fn largest(found: &Inventory, sizes: &HashMap<Digest, (u64, u64)>) -> Vec<SourceSize> {
    let keys = found.keys.iter().filter_map(|key| files::read_json::<KeyRecord>(&key.path));
    let by_listing: BTreeMap<_, _> = keys.map(|record| (record.listing, record)).collect();
    let describe = |record: KeyRecord| {
        let &(files, bytes) = sizes.get(&record.listing)?;
        let revision = record.revision.as_deref().map(text::printable);
        Some(SourceSize { source: text::clean(record.remotes.first()?), revision, files, bytes })
    };
    let mut sources: Vec<_> = by_listing.into_values().filter_map(describe).collect();
    sources.sort_by_key(|source| Reverse(source.bytes));
    sources.truncate(LARGEST);
    sources
}
