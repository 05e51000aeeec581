//! Refusing an archive on its own word, before its content is inflated.

use std::io::{self, Read};

use cas_getter::{Error, ErrorKind, Result, Source};

/// How much larger than its content an archive may be.
const OVERHEAD: u64 = 16 << 20;

/// How much a source may hold. The sink enforces the same limits, but only on what reaches it.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub(crate) bytes: u64,
    files: u64,
}

impl Limits {
    /// The limits that the host set for this source.
    pub fn of(source: &Source) -> Self {
        let setting = |name| source.setting(name).unwrap_or(u64::MAX);
        Self { bytes: setting("max-bytes"), files: setting("max-files") }
    }

    /// Bounds the bytes as they were published. Padding, empty members and what only a checksum
    /// reads never reach the sink.
    pub(crate) fn meter(self, input: impl Read) -> impl Read {
        Metered { input, limits: self, count: 0 }
    }

    pub(crate) fn check_bytes(self, bytes: u64) -> Result<()> {
        if bytes > self.bytes { Err(exceeded("bytes", self.bytes)) } else { Ok(()) }
    }

    pub(crate) fn check_files(self, files: u64) -> Result<()> {
        if files > self.files { Err(exceeded("files", self.files)) } else { Ok(()) }
    }
}

struct Metered<R> {
    input: R,
    limits: Limits,
    count: u64,
}

impl<R: Read> Read for Metered<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.input.read(buffer)?;
        self.count += count as u64;
        self.limits.check_bytes(self.count.saturating_sub(OVERHEAD))?;
        Ok(count)
    }
}

fn exceeded(unit: &str, limit: u64) -> Error {
    ErrorKind::Refused
        .error(format!("the source has more than {limit} {unit} (limits.{unit})"))
        .with_help(format!("if that is expected, raise `{unit}` under [limits] in a policy file"))
}
