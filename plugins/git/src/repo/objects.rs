//! The object database: a list of packs.

use std::rc::Rc;

use cas_getter::{Error, ErrorKind, Result};
use gix_hash::{ObjectId, Prefix, oid};
use gix_hashtable::HashMap;
use gix_object::{Kind, TagRefIter};

use super::cache::Cache;
use super::disk;
use crate::pack::{self, Entry, Header, Index, Inflater, delta};

/// A blob above this size passes through memory in pieces, unless it is part of a delta.
pub const LARGE: u64 = 4 << 20;

#[derive(Clone)]
pub struct Object {
    pub kind: Kind,
    pub data: Rc<Vec<u8>>,
}

/// Where an object's entry starts. Reading in this order suits the disk and the cache.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Location {
    pub(super) pack: usize,
    pub(super) offset: u64,
}

pub(super) struct Pack {
    pub file: pack::File,
    pub contents: Contents,
}

pub(super) enum Contents {
    Indexed(Index),
    /// The offsets of the objects decoded so far.
    Arriving(HashMap<ObjectId, u64>),
}

pub struct Objects {
    pub hash: gix_hash::Kind,
    pub(super) packs: Vec<Pack>,
    /// How many of the packs an earlier fetch left. Only these can have been damaged since.
    inherited: usize,
    pub(super) cache: Cache,
    pub(super) inflater: Inflater,
}

impl Objects {
    pub(super) fn new(hash: gix_hash::Kind, packs: Vec<Pack>) -> Self {
        Self {
            hash,
            inherited: packs.len(),
            packs,
            cache: Cache::default(),
            inflater: Inflater::default(),
        }
    }

    pub fn contains(&self, id: &oid) -> bool {
        self.find(id).is_some()
    }

    pub fn locate(&self, id: &oid) -> Result<Location> {
        self.find(id).ok_or_else(|| self.missing(id))
    }

    pub(super) fn find(&self, id: &oid) -> Option<Location> {
        (0..self.packs.len()).rev().find_map(|pack| self.find_in(pack, id))
    }

    pub(super) fn find_in(&self, pack: usize, id: &oid) -> Option<Location> {
        let offset = match &self.packs[pack].contents {
            Contents::Indexed(index) => index.offset(id),
            Contents::Arriving(offsets) => offsets.get(id).copied(),
        };
        offset.map(|offset| Location { pack, offset })
    }

    pub fn starting_with(&self, prefix: Prefix) -> Vec<ObjectId> {
        let indexes = self.packs.iter().filter_map(|pack| match &pack.contents {
            Contents::Indexed(index) => Some(index),
            Contents::Arriving(_) => None,
        });
        indexes.flat_map(|index| index.starting_with(prefix)).map(oid::to_owned).collect()
    }

    /// An object whose bytes are known to hash to `id`.
    pub fn read(&mut self, id: &oid) -> Result<Object> {
        let location = self.locate(id)?;
        let object = self.decode(location)?;
        if location.pack < self.inherited
            && pack::object_id(self.hash, object.kind, &object.data)? != id
        {
            return Err(changed(id));
        }
        Ok(object)
    }

    pub fn read_as(&mut self, kind: Kind, id: &oid) -> Result<Rc<Vec<u8>>> {
        let object = self.read(id)?;
        if object.kind != kind {
            return Err(invalid(id, &format!("is a {} where a {kind} should be", object.kind)));
        }
        Ok(object.data)
    }

    /// The commit that `id` is, or that it leads to through tags.
    pub fn peel(&mut self, mut id: ObjectId) -> Result<Option<ObjectId>> {
        while !self.is_large_blob(&id)? {
            let Object { kind, data } = self.read(&id)?;
            match kind {
                Kind::Commit => return Ok(Some(id)),
                Kind::Tree | Kind::Blob => break,
                Kind::Tag => {
                    let target = TagRefIter::from_bytes(&data, self.hash).target_id();
                    id = target.map_err(|_| invalid(&id, "is not a valid tag"))?;
                }
            }
        }
        Ok(None)
    }

    /// Whether `id` is best read with [`Self::stream_blob`].
    pub fn is_large_blob(&mut self, id: &oid) -> Result<bool> {
        let entry = self.entry(self.locate(id)?)?;
        Ok(entry.header == Header::Blob && entry.decompressed_size > LARGE)
    }

    /// Gives `each` a large blob in pieces, which are known to be right only once this succeeds.
    pub fn stream_blob(
        &mut self,
        id: &oid,
        mut each: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let location = self.locate(id)?;
        let Entry { decompressed_size: size, data_offset, .. } = self.entry(location)?;
        let hasher = pack::Hasher::for_object(self.hash, Kind::Blob, size)?;
        let mut input = self.packs[location.pack].file.reader(data_offset);
        let streamed = self.inflater.stream(&mut input, size, |piece| {
            hasher.update(piece);
            each(piece)
        });
        streamed.map_err(as_damage)?;
        if hasher.finish()? == id { Ok(()) } else { Err(changed(id)) }
    }

    /// Follows deltas down to an object that is whole or cached, and applies them on the way back.
    pub(super) fn decode(&mut self, mut location: Location) -> Result<Object> {
        let mut deltas = Vec::new();
        let mut object = loop {
            if let Some(object) = self.cache.get(location) {
                break object;
            }
            let entry = self.entry(location)?;
            if let Some(kind) = entry.header.as_kind() {
                let object = Object { kind, data: self.inflate(location, &entry)?.into() };
                self.cache.insert(location, &object);
                break object;
            }
            let base = self.base(location, entry.header).filter(|_| deltas.len() < self.count());
            deltas.push((location, entry));
            location = base.ok_or_else(|| disk::damaged("a delta has no base"))?;
        };
        for (location, entry) in deltas.into_iter().rev() {
            let delta = self.inflate(location, &entry)?;
            object.data = delta::apply(&object.data, &delta).map_err(as_damage)?.into();
            self.cache.insert(location, &object);
        }
        Ok(object)
    }

    fn base(&self, delta: Location, header: Header) -> Option<Location> {
        match header {
            Header::OfsDelta { base_distance } => {
                let offset = Header::verified_base_pack_offset(delta.offset, base_distance)?;
                Some(Location { offset, ..delta })
            }
            // A newer pack may hold the base as a delta of this very object.
            Header::RefDelta { base_id } => {
                self.find_in(delta.pack, &base_id).or_else(|| self.find(&base_id))
            }
            _ => None,
        }
    }

    /// No chain of deltas is longer than this, unless it is a cycle.
    fn count(&self) -> usize {
        let count = |pack: &Pack| match &pack.contents {
            Contents::Indexed(index) => index.count(),
            Contents::Arriving(offsets) => offsets.len(),
        };
        self.packs.iter().map(count).sum()
    }

    pub(super) fn entry(&mut self, Location { pack, offset }: Location) -> Result<Entry> {
        pack::read_entry(&mut self.packs[pack].file.reader(offset), offset, self.hash)
            .map_err(as_damage)
    }

    pub(super) fn inflate(&mut self, location: Location, entry: &Entry) -> Result<Vec<u8>> {
        let mut input = self.packs[location.pack].file.reader(entry.data_offset);
        self.inflater.read(&mut input, entry.decompressed_size).map_err(as_damage)
    }

    /// The server leaves out what earlier fetches got, so it is to blame only if there were none.
    pub(super) fn missing(&self, id: &oid) -> Error {
        if self.inherited > 0 {
            return disk::damaged(format!("object {id} is missing"));
        }
        ErrorKind::Integrity
            .error(format!("nothing that the server sent hashes to {id}"))
            .with_help("the server or a proxy changed or left out content; run `git fsck` on its repository")
    }
}

/// Says that an object has the right id, and content that git would not accept.
pub fn invalid(id: &oid, fault: &str) -> Error {
    ErrorKind::Malformed
        .error(format!("object {id} {fault}"))
        .with_help("run `git fsck` on the server's repository")
}

fn changed(id: &oid) -> Error {
    disk::damaged(format!("object {id} has changed"))
}

/// What is on disk was sound when it arrived, so a fault in it is not the server's.
fn as_damage(error: Error) -> Error {
    if error.kind == ErrorKind::Malformed { disk::damaged(error.message) } else { error }
}
