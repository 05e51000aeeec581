//! The name of a manifest or a blob.

use std::fmt;
use std::io::Read;

use cas_archive::Checksum;
use cas_getter::{ErrorKind, Result};
use sha2::{Digest as _, Sha256};

/// A SHA-256 or SHA-512 hash, spelt as the image specification asks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Digest(Checksum);

impl Digest {
    /// Reads `sha256:` or `sha512:` and lower-case hex.
    pub fn parse(text: &str) -> Option<Self> {
        let registered = text.starts_with("sha256:") || text.starts_with("sha512:");
        Checksum::parse(text).filter(|sum| registered && sum.to_string() == text).map(Self)
    }

    /// The SHA-256 of `bytes`, which is how a registry names them unless it says otherwise.
    pub fn of(bytes: &[u8]) -> Self {
        Self(Checksum::parse(&hex::encode(Sha256::digest(bytes))).expect("it is a SHA-256 in hex"))
    }

    /// Lets `work` read `input`, and fails unless the whole of it has this digest.
    pub fn verify(
        &self,
        what: &str,
        input: impl Read,
        work: impl FnOnce(&mut dyn Read) -> Result<()>,
    ) -> Result<()> {
        self.0.verify(input, work).map_err(|error| match error.kind {
            ErrorKind::Integrity => ErrorKind::Integrity
                .error(format!("the {what} has a {}", error.message))
                .with_help("the registry or a proxy has damaged it; have it pushed again"),
            _ => error,
        })
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
