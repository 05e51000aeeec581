//! A file's expected hash.

use std::fmt;
use std::io::{self, Read};

use cas_getter::{ErrorKind, Result};
use sha2::digest::DynDigest;

use crate::Tee;
use crate::watched::{End, Watched};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Algorithm {
    Md5,
    Sha1,
    Sha256,
    Sha512,
}

impl Algorithm {
    const ALL: [Self; 4] = [Self::Md5, Self::Sha1, Self::Sha256, Self::Sha512];

    fn name(self) -> &'static str {
        match self {
            Self::Md5 => "md5",
            Self::Sha1 => "sha1",
            Self::Sha256 => "sha256",
            Self::Sha512 => "sha512",
        }
    }

    fn hasher(self) -> Box<dyn DynDigest> {
        match self {
            Self::Md5 => Box::new(md5::Md5::default()),
            Self::Sha1 => Box::new(sha1::Sha1::default()),
            Self::Sha256 => Box::new(sha2::Sha256::default()),
            Self::Sha512 => Box::new(sha2::Sha512::default()),
        }
    }
}

/// An MD5, SHA-1, SHA-256 or SHA-512 hash. It is shown as `sha256:` and lower-case hex.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checksum {
    algorithm: Algorithm,
    value: Vec<u8>,
}

impl Checksum {
    /// Reads `type:hex`, or bare hex whose length tells the type, in either letter case.
    pub fn parse(text: &str) -> Option<Self> {
        match text.split_once(':') {
            Some((name, hex)) => Self::typed(name, hex),
            None => Self::guessed(text),
        }
    }

    pub(crate) fn typed(name: &str, hex: &str) -> Option<Self> {
        Self::guessed(hex).filter(|checksum| checksum.algorithm.name().eq_ignore_ascii_case(name))
    }

    pub(crate) fn guessed(hex: &str) -> Option<Self> {
        let value = hex::decode(hex).ok()?;
        let fits = |algorithm: &Algorithm| algorithm.hasher().output_size() == value.len();
        Some(Self { algorithm: Algorithm::ALL.into_iter().find(fits)?, value })
    }

    /// Lets `work` read `input`, reads what it left, and fails unless the whole has this checksum.
    ///
    /// If `work` found the content malformed, or a login page, a mismatch is still what is reported.
    /// A connection that breaks is no error if what came before has this checksum.
    pub fn verify<T>(
        &self,
        input: impl Read,
        work: impl FnOnce(&mut dyn Read) -> Result<T>,
    ) -> Result<T> {
        let mut hasher = self.algorithm.hasher();
        let mut watched = Watched::new(input);
        let mut input = Tee::new(&mut watched, |bytes| hasher.update(bytes));
        let result = match work(&mut input) {
            Err(error) if !matches!(error.kind, ErrorKind::Malformed | ErrorKind::Unauthorized) => {
                return watched.finish(End::Unmarked).and(Err(error));
            }
            result => result,
        };
        io::copy(&mut io::BufReader::with_capacity(256 << 10, input), &mut io::sink())?;
        let actual = Self { algorithm: self.algorithm, value: hasher.finalize().into() };
        if actual == *self {
            return watched.finish(End::Marked).and(result);
        }
        watched.finish(End::Unmarked)?;
        let also = result.err().map(|error| format!("; {}", error.message)).unwrap_or_default();
        Err(ErrorKind::Integrity
            .error(format!("checksum mismatch: expected {self}, got {actual}{also}"))
            .with_help("check the address; change the checksum only if you trust the new content"))
    }
}

impl fmt::Display for Checksum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.algorithm.name(), hex::encode(&self.value))
    }
}
