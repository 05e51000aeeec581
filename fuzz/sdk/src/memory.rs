//! The `sink` interface, kept in memory.

use std::cell::RefCell;
use std::hash::{DefaultHasher, Hasher};

pub use cas_getter::sink::{Content, Digest, Entry, Nested};

use crate::{ErrorKind, Result};

/// The most bytes that the sink takes between two calls of [`take`].
pub const MAX_BYTES: u64 = 8 << 20;

#[derive(Default)]
struct Sink {
    entries: Vec<Entry>,
    bytes: u64,
}

thread_local!(static SINK: RefCell<Sink> = RefCell::default());

/// Empties the sink, and returns the entries that it got.
pub fn take() -> Vec<Entry> {
    SINK.take().entries
}

/// A file on its way in.
#[derive(Default)]
pub struct BlobWriter(RefCell<DefaultHasher>);

impl BlobWriter {
    /// Starts an empty file.
    pub fn new() -> Self {
        Self::default()
    }

    /// Appends to the file.
    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        self.0.borrow_mut().write(bytes);
        SINK.with_borrow_mut(|sink| {
            sink.bytes += bytes.len() as u64;
            if sink.bytes > MAX_BYTES { Err(ErrorKind::Refused.error("too large")) } else { Ok(()) }
        })
    }

    /// Ends the file. Its digest is as long as the host's.
    pub fn finish(self) -> Result<Digest> {
        Ok(self.0.borrow().finish().to_le_bytes().repeat(5))
    }
}

/// Takes a whole file.
pub fn put(bytes: &[u8]) -> Result<Digest> {
    let writer = BlobWriter::new();
    writer.write(bytes)?;
    writer.finish()
}

/// All of them, since no file is kept.
pub fn missing(digests: &[Digest]) -> Result<Vec<Digest>> {
    Ok(digests.into())
}

/// Adds entries to the tree.
pub fn add(entries: &[Entry]) -> Result<()> {
    SINK.with_borrow_mut(|sink| sink.entries.extend_from_slice(entries));
    Ok(())
}
