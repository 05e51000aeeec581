//! A byte pipe to the source's own remote, for protocols that are not HTTP.

use std::io::{self, BufRead, Read, Write};

use crate::bindings::cas::getter::pipe as host;
use crate::chunks::{self, CHUNK, Chunks};
use crate::{ErrorKind, Result};

/// An open pipe. Reads are buffered and writes are not. Dropping it hangs up.
pub struct Pipe {
    connection: host::Connection,
    chunks: Chunks,
}

impl Pipe {
    /// Opens one of the services that the getter's manifest lists.
    pub fn connect(service: &str, options: &[(&str, &str)]) -> Result<Self> {
        if cfg!(not(target_arch = "wasm32")) {
            return Err(ErrorKind::Refused.error("the test host has no pipes"));
        }
        let options: Vec<_> =
            options.iter().map(|&(key, value)| (key.into(), value.into())).collect();
        Ok(Self { connection: host::connect(service, &options)?, chunks: Chunks::default() })
    }

    /// Closes the sending side and waits for the other end. After an unexpected end of the stream,
    /// the error from this call has the cause.
    pub fn finish(&mut self) -> Result<()> {
        self.connection.finish()
    }
}

impl BufRead for Pipe {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.chunks.fill(|| self.connection.read(CHUNK))
    }

    fn consume(&mut self, count: usize) {
        self.chunks.consume(count);
    }
}

impl Read for Pipe {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        chunks::read(self, buffer)
    }
}

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.connection.write(bytes)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
