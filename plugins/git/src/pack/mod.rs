//! The pack and pack index formats, read and written a piece at a time.

pub mod delta;
mod file;
mod index;
mod inflate;
mod spool;

use std::io::{self, BufRead, Read};

use cas_getter::{Error, ErrorKind, Result};
use gix_hash::{Hasher, ObjectId};
pub use gix_pack::data::Entry;
pub use gix_pack::data::entry::Header;

pub use self::file::File;
pub use self::index::{Index, Row};
pub use self::inflate::Inflater;
pub use self::spool::Spool;
use crate::limits;

/// Reads the head of the entry at `offset`, leaving `input` at its compressed data.
pub fn read_entry(input: &mut impl Read, offset: u64, hash: gix_hash::Kind) -> Result<Entry> {
    Entry::from_read(input, offset, hash.len_in_bytes()).map_err(unreadable)
}

/// Starts on the id of an object whose content is still to come.
pub fn object_hasher(hash: gix_hash::Kind, kind: gix_object::Kind, size: u64) -> Hasher {
    let mut hasher = gix_hash::hasher(hash);
    hasher.update(&gix_object::encode::loose_header(kind, size));
    hasher
}

pub fn object_id(hash: gix_hash::Kind, kind: gix_object::Kind, data: &[u8]) -> Result<ObjectId> {
    let mut hasher = object_hasher(hash, kind, data.len() as u64);
    hasher.update(data);
    finish(hasher)
}

pub fn finish(hasher: Hasher) -> Result<ObjectId> {
    hasher.try_finalize().map_err(|_| {
        ErrorKind::Integrity
            .error("the repository holds one half of a SHA-1 collision")
            .with_help("do not trust this repository; tell its owner")
    })
}

/// Says what is wrong with a pack.
pub fn corrupt(fault: impl std::fmt::Display) -> Error {
    ErrorKind::Malformed
        .error(format!("the pack is corrupt: {fault}"))
        .with_help("run `git fsck` on the server's repository, and check any proxy on the way")
}

/// A failure to read a pack: the source's own error if there is one, or else the pack's fault.
pub fn unreadable(error: io::Error) -> Error {
    error.downcast().unwrap_or_else(|error| match error.kind() {
        io::ErrorKind::UnexpectedEof => corrupt("it is cut short"),
        _ => corrupt(error),
    })
}

/// An empty buffer with room for an object whose size the server claims.
fn allocate(size: u64) -> Result<Vec<u8>> {
    let mut buffer = Vec::new();
    match usize::try_from(size).map(|size| buffer.try_reserve_exact(size)) {
        Ok(Ok(())) => Ok(buffer),
        _ => Err(limits::exceeded(
            "memory",
            format!("an object of {size} bytes does not fit in memory"),
        )),
    }
}

/// [`Read::read`] for a type whose real implementation is [`BufRead`].
pub fn read_buffered(reader: &mut impl BufRead, buffer: &mut [u8]) -> io::Result<usize> {
    let count = reader.fill_buf()?.read(buffer)?;
    reader.consume(count);
    Ok(count)
}
