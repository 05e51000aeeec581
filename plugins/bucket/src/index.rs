//! Which stored file each object of the last fetch became.
//!
//! It is one file, published by rename: pairs of an object's hash and a digest, and then a hash of
//! them all. Nothing is synced, so that hash is what shows a file that a power cut tore.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use cas_getter::sink::{self, Digest};
use cas_getter::{Result, STATE_DIR};
use sha2::{Digest as _, Sha256};

use crate::Object;

const HASH: usize = 32;
const DIGEST: usize = 40;

/// How many digests cross to the host in one call.
const BATCH: usize = 1024;

type Hash = [u8; HASH];

pub struct Index {
    /// From an earlier fetch. The store may have lost these since.
    earlier: HashMap<Hash, Digest>,
    stored: HashMap<Hash, Digest>,
}

impl Index {
    /// One that is absent or damaged is empty.
    pub fn load() -> Self {
        let bytes = fs::read(path("index")).unwrap_or_default();
        let pairs = match bytes.split_last_chunk::<HASH>() {
            Some((pairs, sum)) if Sha256::digest(pairs)[..] == sum[..] => pairs,
            _ => &[],
        };
        let pairs = pairs.chunks_exact(HASH + DIGEST).filter_map(<[u8]>::split_first_chunk);
        let earlier = pairs.map(|(hash, digest)| (*hash, digest.to_vec())).collect();
        Self { earlier, stored: HashMap::new() }
    }

    /// Forgets all but those of `objects` that the store holds.
    pub fn keep_only(&mut self, objects: &[Object]) -> Result<()> {
        if self.earlier.is_empty() && self.stored.is_empty() {
            return Ok(());
        }
        let wanted: HashSet<_> = objects.iter().map(hash).collect();
        self.stored.retain(|hash, _| wanted.contains(hash));
        let earlier: Vec<_> = self.earlier.extract_if(|hash, _| wanted.contains(hash)).collect();
        for batch in earlier.chunks(BATCH) {
            let digests: Vec<_> = batch.iter().map(|(_, digest)| digest.clone()).collect();
            let gone: HashSet<_> = sink::missing(&digests)?.into_iter().collect();
            self.stored.extend(batch.iter().filter(|(_, digest)| !gone.contains(digest)).cloned());
        }
        Ok(())
    }

    pub fn get(&self, object: &Object) -> Option<&Digest> {
        self.stored.get(&hash(object))
    }

    pub fn insert(&mut self, object: &Object, digest: Digest) {
        self.stored.insert(hash(object), digest);
    }

    /// It is a saving only, so a failure is no error.
    pub fn save(&self) {
        let pairs = self.stored.iter().flat_map(|(hash, digest)| hash.iter().chain(digest));
        let mut bytes: Vec<u8> = pairs.copied().collect();
        bytes.extend(Sha256::digest(&bytes));
        if fs::write(path(".tmp-index"), bytes).is_ok() {
            // Renaming onto an existing file would make ext4 flush the new one first.
            let _ = fs::remove_file(path("index"));
            let _ = fs::rename(path(".tmp-index"), path("index"));
        }
    }
}

fn hash(Object { key, tag, size, .. }: &Object) -> Hash {
    Sha256::digest(format!("{size} {} {tag}{key}", tag.len())).into()
}

fn path(name: &str) -> PathBuf {
    Path::new(STATE_DIR).join(name)
}
