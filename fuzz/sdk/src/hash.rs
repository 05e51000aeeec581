//! The `hash` interface.

use std::cell::RefCell;

use gix_hash::Kind;

use crate::{ErrorKind, Result};

/// A hash in progress.
pub struct Hasher(RefCell<gix_hash::Hasher>);

impl Hasher {
    /// Starts on `sha1` or `sha256`.
    pub fn start(algorithm: &str) -> Result<Self> {
        let kind = if algorithm == "sha1" { Kind::Sha1 } else { Kind::Sha256 };
        Ok(Self(gix_hash::hasher(kind).into()))
    }

    /// Appends to the input.
    pub fn update(&self, bytes: &[u8]) {
        self.0.borrow_mut().update(bytes);
    }

    /// Gives the hash.
    pub fn finish(self) -> Result<Vec<u8>> {
        let id = self.0.into_inner().try_finalize();
        Ok(id.map_err(|_| ErrorKind::Integrity.error("a collision"))?.as_slice().into())
    }
}
