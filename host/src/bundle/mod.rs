//! Bundles: trees with their blobs and records, as one compressed stream. They carry a store across
//! an air gap, and one tree to or from a remote cache. `docs/store.md` has the format.

mod read;
mod transfer;
mod write;

use std::collections::{BTreeMap, HashSet};

use serde::Serialize;

pub(crate) use self::read::{LONGEST_RECORD, read};
pub use self::transfer::Bundle;
pub(crate) use self::transfer::import;
pub(crate) use self::write::write;
use crate::digest::Digest;
use crate::store::{Content, KeyRecord, ProbeRecord, Tree};

const MAGIC: &[u8] = b"cas bundle ";
const VERSION: &[u8] = b"1\n";

/// The first byte of each kind of section.
mod tag {
    pub(super) const TREE: u8 = b't';
    pub(super) const BLOB: u8 = b'b';
    pub(super) const KEY: u8 = b'k';
    pub(super) const PROBE: u8 = b'p';
    pub(super) const END: u8 = b'e';
}

/// What a bundle holds, apart from the blobs that its trees name.
#[derive(Default)]
pub(crate) struct Contents {
    pub(crate) trees: BTreeMap<Digest, Tree>,
    pub(crate) keys: BTreeMap<Digest, KeyRecord>,
    pub(crate) probes: BTreeMap<Digest, ProbeRecord>,
    /// The blobs that the store at the other end is known to hold.
    pub(crate) left_out: HashSet<Content>,
}

/// What went into a bundle, or came out of one.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct BundleInfo {
    /// How many trees.
    pub trees: u64,
    /// How many distinct files' contents.
    pub blobs: u64,
    /// Their size, uncompressed.
    pub bytes: u64,
    /// How many keys and recorded probes.
    pub records: u64,
    /// How many more an import left out, because keys are not trusted.
    pub ignored_records: u64,
}

impl Contents {
    pub(crate) fn add(&mut self, tree: Tree) {
        self.trees.insert(tree.digest(), tree);
    }

    /// Each once, in the trees' order, which keeps like files together for the compressor.
    fn blobs(&self) -> impl Iterator<Item = Content> {
        let mut seen = self.left_out.clone();
        let blobs = self.trees.values().flat_map(Tree::blobs);
        blobs.map(|blob| blob.content).filter(move |&content| seen.insert(content))
    }

    fn info(&self) -> BundleInfo {
        let (blobs, bytes) =
            self.blobs().fold((0, 0), |(count, bytes), blob| (count + 1, bytes + blob.size));
        let records = (self.keys.len() + self.probes.len()) as u64;
        BundleInfo { trees: self.trees.len() as u64, blobs, bytes, records, ignored_records: 0 }
    }
}
