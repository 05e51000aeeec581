//! Object ids and checksums, hashed by the host.

use std::io;

use cas_getter::{Result, hash};
use gix_hash::{Kind, ObjectId};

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

impl io::Write for Hasher {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn object_id(hash: Kind, kind: gix_object::Kind, data: &[u8]) -> Result<ObjectId> {
    let hasher = Hasher::for_object(hash, kind, data.len() as u64)?;
    hasher.update(data);
    hasher.finish()
}
