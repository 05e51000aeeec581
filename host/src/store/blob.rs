//! What names a blob, and what it looks like on disk.

use std::io;
use std::time::SystemTime;

use super::date;
use crate::digest::Digest;
use crate::os::{FileKind, Mode, Stat};

/// What a file holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Content {
    pub(crate) digest: Digest,
    pub(crate) size: u64,
}

/// One inode in the store. Links share their mode, so executable content has its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Blob {
    pub(crate) content: Content,
    pub(crate) executable: bool,
}

impl Content {
    pub(crate) const ENCODED: usize = 40;

    pub(crate) fn of(bytes: &[u8]) -> Self {
        Self { digest: Digest::of(bytes), size: bytes.len() as u64 }
    }

    pub(crate) fn read(reader: impl io::Read) -> io::Result<Self> {
        Ok(Self::hashed(blake3::Hasher::new().update_reader(reader)?))
    }

    pub(crate) fn hashed(hasher: &blake3::Hasher) -> Self {
        Self { digest: hasher.finalize().into(), size: hasher.count() }
    }

    pub(crate) fn to_bytes(self) -> [u8; Self::ENCODED] {
        let mut bytes = [0; Self::ENCODED];
        bytes[..32].copy_from_slice(&self.digest.0);
        bytes[32..].copy_from_slice(&self.size.to_le_bytes());
        bytes
    }

    pub(crate) fn from_bytes(bytes: &[u8; Self::ENCODED]) -> Self {
        let (digest, size) =
            (bytes.first_chunk().expect("32 of 40"), bytes.last_chunk().expect("8 of 40"));
        Self { digest: Digest(*digest), size: u64::from_le_bytes(*size) }
    }

    pub(crate) fn plain(self) -> Blob {
        Blob { content: self, executable: false }
    }
}

impl Blob {
    /// The same content with the other mode.
    pub(super) fn twin(self) -> Self {
        Self { executable: !self.executable, ..self }
    }

    pub(crate) fn mode(self) -> Mode {
        Mode::read_only(self.executable)
    }

    pub(crate) fn date(self) -> SystemTime {
        date::of(self.content.digest)
    }

    /// Its path under `blobs`.
    pub(super) fn name(self) -> Vec<u8> {
        let hex = self.content.digest.hex();
        [&hex[..2], "/", &hex[2..], if self.executable { ".x" } else { "" }].concat().into()
    }

    /// Whether `found` is a file of this blob's size and exec bit.
    pub(crate) fn resembles(self, found: &Stat) -> bool {
        found.kind == FileKind::File
            && found.size == self.content.size
            && found.mode.runs_as(self.executable)
    }

    /// Whether `found` looks as this blob did when it was written, by this version or by 0.1.
    pub(super) fn is_untouched(self, found: &Stat) -> bool {
        let is_dated = date::fits(found.modified, self.content.digest)
            || date::is_from_version_0_1(found.modified);
        self.resembles(found) && found.mode.is_read_only() && is_dated
    }
}
