//! The `hash` import. A guest cannot use the processor's SHA instructions, and without them
//! hashing is half of the work of receiving a git pack.

use wasmtime::component::Resource;

use super::bindings::{guest_text, hash, types};
use super::instance::State;
use crate::error::{ErrorKind, Result};

/// A hash in progress.
pub enum Hasher {
    Sha1(Box<sha1dc::Hasher>),
    Sha256(Box<ring::digest::Context>),
}

impl Hasher {
    fn new(algorithm: &str) -> Result<Self> {
        match algorithm {
            "sha1" => Ok(Self::Sha1(Box::default())),
            "sha256" => Ok(Self::Sha256(ring::digest::Context::new(&ring::digest::SHA256).into())),
            other => Err(ErrorKind::NotFound
                .error(format!("this cas does not know the hash `{}`", guest_text(other)))),
        }
    }

    fn update(&mut self, bytes: &[u8]) {
        match self {
            Self::Sha1(hasher) => hasher.update(bytes),
            Self::Sha256(hasher) => hasher.update(bytes),
        }
    }

    fn finish(self) -> Result<Vec<u8>> {
        match self {
            Self::Sha1(hasher) => {
                hasher.finalize().map(|hash| hash.to_bytes().into()).map_err(|_| {
                    ErrorKind::Mismatch
                        .error("the source holds one half of a SHA-1 collision")
                        .with_help("do not trust this source; tell its owner")
                })
            }
            Self::Sha256(hasher) => Ok(hasher.finish().as_ref().into()),
        }
    }
}

type Reply<T> = wasmtime::Result<Result<T, types::Error>>;

impl hash::Host for State {}

impl hash::HostHasher for State {
    fn start(&mut self, algorithm: String) -> Reply<Resource<Hasher>> {
        Ok(match Hasher::new(&algorithm) {
            Ok(hasher) => Ok(self.table.push(hasher)?),
            Err(error) => Err((&error).into()),
        })
    }

    fn update(&mut self, hasher: Resource<Hasher>, bytes: Vec<u8>) -> wasmtime::Result<()> {
        self.table.get_mut(&hasher)?.update(&bytes);
        Ok(())
    }

    fn finish(&mut self, hasher: Resource<Hasher>) -> Reply<Vec<u8>> {
        Ok(self.table.delete(hasher)?.finish().map_err(|error| (&error).into()))
    }

    fn drop(&mut self, hasher: Resource<Hasher>) -> wasmtime::Result<()> {
        self.table.delete(hasher)?;
        Ok(())
    }
}
