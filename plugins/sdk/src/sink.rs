//! Where a fetch puts what it got.

use std::io::{self, Read};

use crate::host::sink as host;
pub use crate::host::sink::{BlobWriter, Content, Digest, Entry, Nested, missing, put};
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
    prefix: Vec<Vec<u8>>,
}

impl Tree {
    /// An empty tree.
    pub fn new() -> Self {
        Self::default()
    }

    /// An empty tree that takes the directory `prefix` off the front of each path, as an archive
    /// needs whose files all lie in `tool-1.2/`. In `prefix`, the name `*` stands for whichever comes
    /// first. An entry that lies elsewhere is an error.
    pub fn stripping(prefix: &str) -> Self {
        let names = prefix.split('/').filter(|name| !matches!(*name, "" | "."));
        Self { prefix: names.map(Vec::from).collect(), ..Self::default() }
    }

    /// Adds an entry. Of two with one path, the later stands.
    pub fn add(&mut self, path: impl Into<Vec<u8>>, content: Content) -> Result<()> {
        let Some(path) = self.strip(path.into(), &content)? else { return Ok(()) };
        self.batch.push(Entry { path, content });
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

    /// `None` for the prefix's own directories.
    fn strip(&mut self, path: Vec<u8>, content: &Content) -> Result<Option<Vec<u8>>> {
        if self.prefix.is_empty() {
            return Ok(Some(path));
        }
        let mut names = path.splitn(self.prefix.len() + 1, |&byte| byte == b'/');
        let is_inside = self.prefix.iter_mut().zip(&mut names).all(|(expected, name)| {
            if expected == b"*" {
                *expected = name.into();
            }
            expected == name
        });
        match names.next() {
            Some(rest) if is_inside => Ok(Some(rest.into())),
            None if is_inside && *content == Content::Directory => Ok(None),
            _ => {
                let prefix = self.prefix.join(&b'/');
                let [path, prefix] = [&path, &prefix].map(|it| String::from_utf8_lossy(it));
                Err(ErrorKind::Refused.error(format!("`{path}` lies outside `{prefix}/`")))
            }
        }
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
