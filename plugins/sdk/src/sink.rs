//! Where a fetch puts what it got.

use std::io::{self, Read};

use crate::bindings::cas::getter::sink as host;
pub use crate::bindings::cas::getter::sink::{
    BlobWriter, Content, Digest, Entry, Nested, missing, put,
};
use crate::{Error, ErrorKind, Result};

/// A file up to this size crosses to the host in one call, and a larger one in pieces of it.
const PIECE: usize = 256 << 10;

/// How many entries cross to the host in one call.
const BATCH: usize = 1024;

/// The tree that a fetch builds. Call [`Tree::finish`] when it is complete.
#[derive(Default)]
#[must_use]
pub struct Tree {
    batch: Vec<Entry>,
    buffer: Vec<u8>,
}

impl Tree {
    /// An empty tree.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an entry. Of two with one path, the later stands.
    pub fn add(&mut self, path: impl Into<Vec<u8>>, content: Content) -> Result<()> {
        self.batch.push(Entry { path: path.into(), content });
        if self.batch.len() == BATCH {
            host::add(&self.batch)?;
            self.batch.clear();
        }
        Ok(())
    }

    /// Stores all that `reader` gives, in bounded memory, for use in [`Content`].
    ///
    /// An error of the reader's own, such as a decoder's, is [`ErrorKind::Malformed`].
    pub fn store(&mut self, mut reader: impl Read) -> Result<Digest> {
        let mut piece = self.read_piece(&mut reader)?;
        if piece.len() < PIECE {
            return put(piece);
        }
        let writer = BlobWriter::new();
        while !piece.is_empty() {
            writer.write(piece)?;
            piece = self.read_piece(&mut reader)?;
        }
        BlobWriter::finish(writer)
    }

    /// Stores all that `reader` gives, and adds it as a file that is not executable.
    pub fn add_file(&mut self, path: impl Into<Vec<u8>>, reader: impl Read) -> Result<()> {
        let digest = self.store(reader)?;
        self.add(path, Content::File(digest))
    }

    /// Hands the last entries to the host.
    pub fn finish(self) -> Result<()> {
        host::add(&self.batch)
    }

    /// Reads a whole piece, or less at the end. The buffer is zeroed once, not for each file.
    fn read_piece(&mut self, reader: &mut impl Read) -> Result<&[u8]> {
        self.buffer.resize(PIECE, 0);
        let mut filled = 0;
        while filled < PIECE {
            match reader.read(&mut self.buffer[filled..]) {
                Ok(0) => break,
                Ok(count) => filled += count,
                Err(error) => return Err(Error::from_io(error, ErrorKind::Malformed)),
            }
        }
        Ok(&self.buffer[..filled])
    }
}

impl io::Write for BlobWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        BlobWriter::write(self, bytes)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
