//! A pack on its way from the server to the disk.

use std::io::{self, BufRead, Read};

use cas_getter::{Error, ErrorKind, Result, report};
use gix_hash::{Kind, ObjectId};

use super::{File, Hasher, corrupt, unreadable};

/// How many bytes pass between two reports of progress.
const PROGRESS_STEP: u64 = 256 << 10;

/// How many bytes go to the host's hasher in one call. An entry's head is taken a byte at a time.
const HASH_STEP: usize = 32 << 10;

/// The server's bytes, and the running sums of those that were used.
pub struct Spool<'a> {
    input: &'a mut dyn BufRead,
    checksum: Hasher,
    unhashed: Vec<u8>,
    crc: crc32fast::Hasher,
    reported: u64,
}

impl<'a> Spool<'a> {
    pub fn new(input: &'a mut dyn BufRead, hash: Kind) -> Result<Self> {
        let (checksum, crc) = (Hasher::new(hash)?, crc32fast::Hasher::new());
        Ok(Self { input, checksum, unhashed: Vec::new(), crc, reported: 0 })
    }

    /// A reader that copies to `file` whatever is taken from it.
    pub fn tap<'b>(&'b mut self, file: &'b mut File) -> Tap<'a, 'b> {
        Tap { spool: self, file }
    }

    /// The CRC of what was taken since the last call.
    pub fn take_crc(&mut self) -> u32 {
        std::mem::take(&mut self.crc).finalize()
    }

    /// Reads the checksum that ends the pack, and returns it if it is right.
    pub fn finish(self, hash: Kind) -> Result<ObjectId> {
        let mut claimed = hash.null();
        self.input.read_exact(claimed.as_mut_slice()).map_err(unreadable)?;
        self.checksum.update(&self.unhashed);
        if self.checksum.finish()? != claimed {
            return Err(Error {
                kind: ErrorKind::Integrity,
                ..corrupt("it does not match its checksum")
            });
        }
        Ok(claimed)
    }
}

pub struct Tap<'a, 'b> {
    spool: &'b mut Spool<'a>,
    file: &'b mut File,
}

impl BufRead for Tap<'_, '_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.file.spill()?;
        if self.file.len() - self.spool.reported > PROGRESS_STEP {
            self.spool.reported = self.file.len();
            report::progress("receiving", self.spool.reported, None);
        }
        self.spool.input.fill_buf()
    }

    fn consume(&mut self, count: usize) {
        let Spool { input, checksum, unhashed, crc, .. } = self.spool;
        let used = &input.fill_buf().expect("the bytes are buffered")[..count];
        unhashed.extend_from_slice(used);
        if unhashed.len() >= HASH_STEP {
            checksum.update(unhashed);
            unhashed.clear();
        }
        crc.update(used);
        self.file.append(used);
        input.consume(count);
    }
}

impl Read for Tap<'_, '_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        super::read_buffered(self, buffer)
    }
}
