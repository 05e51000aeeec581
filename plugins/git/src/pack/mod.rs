//! The pack and pack index formats, read and written a piece at a time.

pub mod delta;
mod file;
mod hasher;
mod index;
mod inflate;
mod spool;

use std::io::{self, BufRead, Read};

use cas_getter::{Error, ErrorKind, Result};
pub use gix_pack::data::Entry;
pub use gix_pack::data::entry::Header;

pub use self::file::File;
pub use self::hasher::{Hasher, blob_id, object_id};
pub use self::index::{Index, Row};
pub use self::inflate::Inflater;
pub use self::spool::Spool;
use crate::limits;

/// Reads the head of the entry at `offset`, leaving `input` at its compressed data.
pub fn read_entry(input: &mut impl Read, offset: u64, hash: gix_hash::Kind) -> Result<Entry> {
    Entry::from_read(input, offset, hash.len_in_bytes()).map_err(unreadable)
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
pub fn allocate(size: u64) -> Result<Vec<u8>> {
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
