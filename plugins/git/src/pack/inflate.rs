//! Decompressing one entry, and taking no byte beyond it.

use std::io::BufRead;

use cas_getter::Result;
use gix_zlib::{Decompress, FlushDecompress, Status};

use super::{allocate, corrupt, unreadable};

/// zlib leaves its fast loop when less than a longest match of room is left.
const SLACK: u64 = 320;

const PIECE: usize = 256 << 10;

#[derive(Default)]
pub struct Inflater(Decompress);

impl Inflater {
    /// The whole of an entry that claims to hold `size` bytes.
    pub fn read(&mut self, input: &mut impl BufRead, size: u64) -> Result<Vec<u8>> {
        let mut data = allocate(size.saturating_add(SLACK))?;
        data.resize((size + SLACK) as usize, 0);
        self.0.reset();
        let (length, _) = self.fill(input, &mut data, size)?;
        data.truncate(length);
        Ok(data)
    }

    /// Gives `each` the entry in pieces.
    pub fn stream(
        &mut self,
        input: &mut impl BufRead,
        size: u64,
        mut each: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let mut piece = vec![0; PIECE];
        self.0.reset();
        loop {
            let (length, ended) = self.fill(input, &mut piece, size)?;
            each(&piece[..length])?;
            if ended {
                return Ok(());
            }
        }
    }

    /// Writes until `output` is full or the entry ends. Returns how much, and whether it ended.
    fn fill(
        &mut self,
        input: &mut impl BufRead,
        output: &mut [u8],
        size: u64,
    ) -> Result<(usize, bool)> {
        let start = self.0.total_out();
        let mut written = 0;
        loop {
            let compressed = input.fill_buf().map_err(unreadable)?;
            if compressed.is_empty() {
                return Err(corrupt("it is cut short"));
            }
            let taken = self.0.total_in();
            let status =
                self.0.decompress(compressed, &mut output[written..], FlushDecompress::None);
            let ended =
                status.map_err(|_| corrupt("an object does not decompress"))? == Status::StreamEnd;
            input.consume((self.0.total_in() - taken) as usize);

            let total = self.0.total_out();
            if total > size || ended && total < size {
                return Err(corrupt("an object is not of the size that it claims"));
            }
            written = (total - start) as usize;
            if ended || written == output.len() {
                return Ok((written, ended));
            }
        }
    }
}
