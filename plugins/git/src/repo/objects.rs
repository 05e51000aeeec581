//! The object database: a list of packs.

use std::io::Read;
use std::rc::Rc;

use cas_getter::{Error, ErrorKind, Result};
use gix_hash::{ObjectId, Prefix, oid};
use gix_hashtable::HashMap;
use gix_object::{Kind, TagRefIter};

use super::cache::Cache;
use super::large::{BULKY, Scratch};
use super::{Scope, disk};
use crate::pack::{self, Entry, Header, Index, Inflater, delta};

/// A blob above this size passes through memory in pieces, unless it is part of a small delta.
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

impl Pack {
    /// `None` while it arrives.
    pub fn index(&self) -> Option<&Index> {
        match &self.contents {
            Contents::Indexed(index) => Some(index),
            Contents::Arriving(_) => None,
        }
    }
}

pub struct Objects {
    pub(super) scope: Scope,
    pub hash: gix_hash::Kind,
    pub(super) packs: Vec<Pack>,
    /// How many of the packs an earlier fetch left. Only these can have been damaged since.
    inherited: usize,
    pub(super) cache: Cache,
    pub(super) inflater: Inflater,
    /// The bulky blob that was last put together.
    pub(super) unpacked: Option<(Location, Scratch)>,
    /// How many scratch files were made.
    pub(super) scratches: usize,
}

impl Objects {
    pub(super) fn new(scope: Scope, hash: gix_hash::Kind, packs: Vec<Pack>) -> Self {
        Self {
            scope,
            hash,
            inherited: packs.len(),
            packs,
            cache: Cache::default(),
            inflater: Inflater::default(),
            unpacked: None,
            scratches: 0,
        }
    }

    /// Whether a tree may name blobs that are not here.
    pub fn is_partial(&self) -> bool {
        self.scope == Scope::Partial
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
        let indexes = self.packs.iter().filter_map(Pack::index);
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
        let location = self.locate(id)?;
        let entry = self.entry(location)?;
        if entry.header.is_base() {
            return Ok(entry.header == Header::Blob && entry.decompressed_size > LARGE);
        }
        let is_bulky = self.cache.get(location).is_none()
            && (entry.decompressed_size > BULKY
                || delta::sizes(&self.inflate(location, &entry)?)
                    .is_some_and(|it| it.result > BULKY));
        Ok(is_bulky && self.kind(location)? == Kind::Blob)
    }

    /// Gives `each` a large blob in pieces, which are known to be right only once this succeeds.
    pub fn stream_blob(
        &mut self,
        id: &oid,
        mut each: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let location = self.locate(id)?;
        let Entry { header, decompressed_size: size, data_offset, .. } = self.entry(location)?;
        if header.is_delta() {
            return self.with_blob(id, |_, blob| blob.stream(each));
        }
        let hasher = pack::Hasher::for_object(self.hash, Kind::Blob, size)?;
        let mut input = self.packs[location.pack].file.reader(data_offset);
        let streamed = self.inflater.stream(&mut input, size, |piece| {
            hasher.update(piece);
            each(piece)
        });
        streamed.map_err(as_damage)?;
        if hasher.finish()? == id { Ok(()) } else { Err(changed(id)) }
    }

    /// Gives `work` a file with a blob's content, which is known to hash to `id`.
    pub(super) fn with_blob<T>(
        &mut self,
        id: &oid,
        work: impl FnOnce(&mut Self, &mut pack::File) -> Result<T>,
    ) -> Result<T> {
        let checked = self.with_unpacked(self.locate(id)?, |objects, blob| {
            let found = pack::blob_id(objects.hash, blob, |_| Ok(()))?;
            if found == id { work(objects, blob) } else { Err(changed(id)) }
        });
        checked.map_err(as_damage)
    }

    /// Follows deltas down to an object that is whole or cached, and applies them on the way back.
    pub(super) fn decode(&mut self, wanted: Location) -> Result<Object> {
        let (mut location, mut deltas) = (wanted, Vec::new());
        let mut object = loop {
            if let Some(object) = self.cache.get(location) {
                break object;
            }
            let entry = self.entry(location)?;
            if entry.header == Header::Blob && entry.decompressed_size > BULKY && location != wanted
            {
                return self.decode_on_disk(wanted);
            }
            if let Some(kind) = entry.header.as_kind() {
                let object = Object { kind, data: self.inflate(location, &entry)?.into() };
                self.cache.insert(location, &object);
                break object;
            }
            let base = self.base(location, entry.header, deltas.len())?;
            deltas.push((location, entry));
            location = base;
        };
        for (location, entry) in deltas.into_iter().rev() {
            let delta = self.inflate(location, &entry)?;
            object.data = delta::apply(&object.data, &delta).map_err(as_damage)?.into();
            self.cache.insert(location, &object);
        }
        Ok(object)
    }

    /// For a blob that fits in memory, made from one that may not.
    fn decode_on_disk(&mut self, location: Location) -> Result<Object> {
        let data = self.with_unpacked(location, |_, blob| {
            let mut data = pack::allocate(blob.len())?;
            blob.reader(0).read_to_end(&mut data)?;
            Ok(data)
        });
        let object = Object { kind: Kind::Blob, data: data.map_err(as_damage)?.into() };
        self.cache.insert(location, &object);
        Ok(object)
    }

    /// The base of a delta that `depth` others have led to.
    pub(super) fn base(&self, delta: Location, header: Header, depth: usize) -> Result<Location> {
        let base = match header {
            Header::OfsDelta { base_distance } => {
                let offset = Header::verified_base_pack_offset(delta.offset, base_distance);
                offset.map(|offset| Location { offset, ..delta })
            }
            // A newer pack may hold the base as a delta of this very object.
            Header::RefDelta { base_id } => {
                self.find_in(delta.pack, &base_id).or_else(|| self.find(&base_id))
            }
            _ => None,
        };
        base.filter(|_| depth < self.count()).ok_or_else(|| disk::damaged("a delta has no base"))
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
pub(super) fn as_damage(error: Error) -> Error {
    if error.kind == ErrorKind::Malformed { disk::damaged(error.message) } else { error }
}
