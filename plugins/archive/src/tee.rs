//! Looking at bytes on their way past.

use std::io::{self, Read};

/// A reader that shows all that it gives to a function, such as a hasher's.
pub struct Tee<R, F> {
    reader: R,
    observe: F,
}

impl<R: Read, F: FnMut(&[u8])> Tee<R, F> {
    /// Reads from `reader`, calling `observe` with each piece.
    pub fn new(reader: R, observe: F) -> Self {
        Self { reader, observe }
    }
}

impl<R: Read, F: FnMut(&[u8])> Read for Tee<R, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.reader.read(buffer)?;
        (self.observe)(&buffer[..count]);
        Ok(count)
    }
}
