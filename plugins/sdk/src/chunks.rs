//! `std::io` over the host's streams, which hand over whole buffers.

use std::io::{self, BufRead, Read};

use crate::Result;

/// The most that one call to the host returns.
pub(crate) const CHUNK: u32 = 256 << 10;

/// The last buffer that the host gave, and how much of it has been read.
#[derive(Default)]
pub(crate) struct Chunks {
    chunk: Vec<u8>,
    position: usize,
}

impl Chunks {
    /// The unread bytes, from `next` if there are none. `next` gives an empty buffer at the end.
    pub(crate) fn fill(&mut self, next: impl FnOnce() -> Result<Vec<u8>>) -> io::Result<&[u8]> {
        if self.position == self.chunk.len() {
            *self = Self { chunk: next()?, position: 0 };
        }
        Ok(&self.chunk[self.position..])
    }

    pub(crate) fn consume(&mut self, count: usize) {
        self.position += count;
    }
}

/// [`Read::read`] for a type whose real implementation is [`BufRead`].
pub(crate) fn read(reader: &mut impl BufRead, buffer: &mut [u8]) -> io::Result<usize> {
    let count = reader.fill_buf()?.read(buffer)?;
    reader.consume(count);
    Ok(count)
}
