//! Object ids and checksums, hashed by the host.

use cas_getter::{Result, hash};
use gix_hash::{Kind, ObjectId};

use super::File;

/// An object up to this size is hashed here in less time than the calls to the host would take.
const TINY: usize = 512;

pub struct Hasher(hash::Hasher);

impl Hasher {
    pub fn new(hash: Kind) -> Result<Self> {
        hash::Hasher::start(if hash == Kind::Sha1 { "sha1" } else { "sha256" }).map(Self)
    }

    /// Starts on the id of an object whose content is still to come.
    pub fn for_object(hash: Kind, kind: gix_object::Kind, size: u64) -> Result<Self> {
        let hasher = Self::new(hash)?;
        hasher.update(&gix_object::encode::loose_header(kind, size));
        Ok(hasher)
    }

    pub fn update(&self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    /// Fails on one half of a SHA-1 collision.
    pub fn finish(self) -> Result<ObjectId> {
        hash::Hasher::finish(self.0).map(|bytes| ObjectId::from_bytes_or_panic(&bytes))
    }
}

pub fn object_id(hash: Kind, kind: gix_object::Kind, data: &[u8]) -> Result<ObjectId> {
    // The host has the words for a collision.
    if data.len() <= TINY
        && let Ok(id) = gix_object::compute_hash(hash, kind, data)
    {
        return Ok(id);
    }
    let hasher = Hasher::for_object(hash, kind, data.len() as u64)?;
    hasher.update(data);
    hasher.finish()
}

/// The id of the blob whose content is `file`, which `each` gets in pieces on the way.
pub fn blob_id(
    hash: Kind,
    file: &mut File,
    mut each: impl FnMut(&[u8]) -> Result<()>,
) -> Result<ObjectId> {
    let hasher = Hasher::for_object(hash, gix_object::Kind::Blob, file.len())?;
    file.stream(|piece| {
        hasher.update(piece);
        each(piece)
    })?;
    hasher.finish()
}
