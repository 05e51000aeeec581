//! Which blobs the host's store already has, so that a later commit decodes only what changed.
//!
//! The file is a log of ids, each followed by its digest. It needs no checksum: a damaged record has
//! an id that nobody asks for, or a digest that the host lacks.

use std::collections::HashSet;
use std::fs;
use std::io::{self, Seek, SeekFrom, Write};

use cas_getter::Result;
use cas_getter::sink::{self, Digest};
use gix_hash::{ObjectId, oid};
use gix_hashtable::HashMap;

use super::{Scope, disk};

pub const FILE: &str = "cas-digests";

/// The length of a [`Digest`].
const DIGEST: usize = 40;

/// The digests that can be used in this fetch.
pub struct Digests {
    file: String,
    stored: HashMap<ObjectId, Digest>,
    unsaved: Vec<u8>,
}

impl Digests {
    pub(super) fn new(scope: Scope) -> Self {
        Self { file: scope.path(FILE), stored: HashMap::default(), unsaved: Vec::new() }
    }

    pub fn get(&self, id: &oid) -> Option<&Digest> {
        self.stored.get(id)
    }

    /// Notes what the sink has just taken.
    pub fn insert(&mut self, id: ObjectId, digest: Digest) {
        self.unsaved.extend_from_slice(id.as_slice());
        self.unsaved.extend_from_slice(&digest);
        self.stored.insert(id, digest);
    }

    /// Takes up those of `ids` that an earlier fetch stored and that the host still has.
    pub fn recall(
        &mut self,
        hash: gix_hash::Kind,
        ids: impl Iterator<Item = ObjectId>,
    ) -> Result<()> {
        let mut wanted: gix_hashtable::HashSet = ids.filter(|id| self.get(id).is_none()).collect();
        if wanted.is_empty() {
            return Ok(());
        }
        let log = disk::read(&self.file)?.unwrap_or_default();
        let (ids, digests): (Vec<_>, Vec<_>) = log
            .chunks_exact(hash.len_in_bytes() + DIGEST)
            .rev()
            .map(|record| record.split_at(hash.len_in_bytes()))
            .filter_map(|(id, digest)| {
                Some((wanted.take(oid::from_bytes_unchecked(id))?, digest.to_vec()))
            })
            .unzip();
        let gone: HashSet<_> = sink::missing(&digests)?.into_iter().collect();
        self.stored
            .extend(ids.into_iter().zip(digests).filter(|(_, digest)| !gone.contains(digest)));
        Ok(())
    }

    pub fn save(&mut self, hash: gix_hash::Kind) -> Result<()> {
        let append = |records: Vec<u8>| -> io::Result<()> {
            let mut file = fs::File::options()
                .write(true)
                .create(true)
                .truncate(false)
                .open(disk::path(&self.file))?;
            // A killed fetch may have left part of a record.
            let length = file.metadata()?.len();
            file.seek(SeekFrom::Start(length - length % (hash.len_in_bytes() + DIGEST) as u64))?;
            file.write_all(&records)
        };
        if self.unsaved.is_empty() {
            return Ok(());
        }
        append(std::mem::take(&mut self.unsaved)).map_err(disk::failed("write", &self.file))
    }
}
