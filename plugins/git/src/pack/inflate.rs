//! Decompressing one entry, and taking no byte beyond it.

use std::io::BufRead;

use cas_getter::Result;
use sirocco::Format;
use sirocco::inflate::{Decoder, Progress};

use super::{allocate, corrupt, unreadable};

/// The decoder leaves its fast loop when less than a longest match of room is left.
const SLACK: u64 = 320;

const PIECE: usize = 256 << 10;

pub struct Inflater(Box<Decoder>);

impl Default for Inflater {
    fn default() -> Self {
        Self(Box::new(Decoder::new(Format::Zlib)))
    }
}

impl Inflater {
    /// The whole of an entry that claims to hold `size` bytes.
    pub fn read(&mut self, input: &mut impl BufRead, size: u64) -> Result<Vec<u8>> {
        let mut data = allocate(size.saturating_add(SLACK))?;
        data.resize((size + SLACK) as usize, 0);
        self.0.reset();
        while !self.step(input, &mut data, size)?.done {}
        data.truncate(size as usize);
        Ok(data)
    }

    /// Gives `each` the entry in pieces.
    pub fn stream(
        &mut self,
        input: &mut impl BufRead,
        size: u64,
        mut each: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let mut buffer = vec![0; PIECE];
        self.0.reset();
        loop {
            let Progress { output, done, full, .. } = self.step(input, &mut buffer, size)?;
            each(output)?;
            if done {
                return Ok(());
            }
            if full {
                self.0.make_room(&mut buffer);
            }
        }
    }

    /// Decodes what `input` has at hand, going on in `buffer` where the last step stopped.
    fn step<'a>(
        &mut self,
        input: &mut impl BufRead,
        buffer: &'a mut [u8],
        size: u64,
    ) -> Result<Progress<'a>> {
        let compressed = input.fill_buf().map_err(unreadable)?;
        if compressed.is_empty() {
            return Err(corrupt("it is cut short"));
        }
        let progress = self.0.decompress(compressed, buffer, false);
        let progress = progress.map_err(|_| corrupt("an object does not decompress"))?;
        input.consume(progress.consumed);
        let total = self.0.total_out();
        if total > size || progress.done && total < size {
            return Err(corrupt("an object is not of the size that it claims"));
        }
        Ok(progress)
    }
}
