//! Input that may break off after its last byte.
//!
//! A server that gives no length and then closes TLS abruptly looks the same as one that was cut
//! off. Only the content can tell them apart.

use std::io::{self, Read};

use cas_getter::{Error, ErrorKind, Result};

/// Whether the content itself shows that nothing is missing from its end.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum End {
    Marked,
    Unmarked,
}

/// Ends where its input fails, and remembers why. Some decoders turn a failure into one of their
/// own, and a broken connection would pass for a broken archive.
pub(crate) struct Watched<R> {
    input: R,
    failure: Option<Error>,
}

impl<R> Watched<R> {
    pub(crate) fn new(input: R) -> Self {
        Self { input, failure: None }
    }

    /// The input's failure, unless that is a break after the content's `end`.
    pub(crate) fn finish(self, end: End) -> Result<()> {
        let is_harmless =
            |failure: &Error| failure.kind == ErrorKind::Unavailable && end == End::Marked;
        self.failure.filter(|failure| !is_harmless(failure)).map_or(Ok(()), Err)
    }
}

impl<R: Read> Read for Watched<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.failure.is_none() {
            match self.input.read(buffer) {
                Ok(count) => return Ok(count),
                Err(error) => self.failure = Some(error.into()),
            }
        }
        Ok(0)
    }
}
