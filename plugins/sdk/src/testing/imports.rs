//! The host's imports, played in memory, with the signatures that the bindings give them.

use super::call::Call;

pub(crate) mod wire {
    pub(crate) use crate::testing::wire::{Body, Exchange};
}

pub(crate) fn state_dir() -> std::path::PathBuf {
    Call::of_fetch(|call| call.state_dir.clone().unwrap_or_default())
}

/// Words for the user.
pub mod report {
    use super::Call;

    /// Says that `done` bytes of a phase are behind it.
    pub fn progress(_phase: &str, _done: u64, _total: Option<u64>) {}

    /// Says that something is odd but the work goes on.
    pub fn warn(message: &str) {
        Call::current(|call| call.warnings.push(message.into()));
    }
}

/// Hashing by the host.
pub mod hash {
    use std::cell::RefCell;

    use sha1::Sha1;
    use sha2::{Digest, Sha256};

    use crate::{ErrorKind, Result};

    /// A hash in progress.
    #[derive(Debug)]
    pub struct Hasher(RefCell<State>);

    #[derive(Debug)]
    enum State {
        Sha1(Sha1),
        Sha256(Sha256),
    }

    impl Hasher {
        /// Starts on `sha1` or `sha256`.
        pub fn start(algorithm: &str) -> Result<Self> {
            Ok(Self(RefCell::new(match algorithm {
                "sha1" => State::Sha1(Sha1::new()),
                "sha256" => State::Sha256(Sha256::new()),
                _ => {
                    return Err(
                        ErrorKind::NotFound.error(format!("there is no hash `{algorithm}`"))
                    );
                }
            })))
        }

        /// Appends to the input.
        pub fn update(&self, bytes: &[u8]) {
            match &mut *self.0.borrow_mut() {
                State::Sha1(state) => state.update(bytes),
                State::Sha256(state) => state.update(bytes),
            }
        }

        /// Gives the hash.
        pub fn finish(hasher: Self) -> Result<Vec<u8>> {
            Ok(match hasher.0.into_inner() {
                State::Sha1(state) => state.finalize().to_vec(),
                State::Sha256(state) => state.finalize().to_vec(),
            })
        }
    }
}

pub(crate) mod sink {
    use std::cell::RefCell;

    use sha2::{Digest as _, Sha256};

    use super::Call;
    pub use crate::bindings::cas::getter::sink::{Content, Digest, Entry, Nested};
    use crate::testing::Node;
    use crate::{ErrorKind, Result};

    /// Stores a file piece by piece.
    #[derive(Debug, Default)]
    pub struct BlobWriter(RefCell<Vec<u8>>);

    impl BlobWriter {
        /// Starts an empty file.
        pub fn new() -> Self {
            Self::default()
        }

        /// Appends to the file.
        pub fn write(&self, bytes: &[u8]) -> Result<()> {
            self.0.borrow_mut().extend(bytes);
            Ok(())
        }

        /// Ends the file.
        pub fn finish(writer: Self) -> Result<Digest> {
            put(&writer.0.into_inner())
        }
    }

    /// Stores a whole file.
    pub fn put(bytes: &[u8]) -> Result<Digest> {
        let digest = [&Sha256::digest(bytes)[..], &(bytes.len() as u64).to_le_bytes()].concat();
        Call::of_fetch(|call| call.blobs.insert(digest.clone(), bytes.into()));
        Ok(digest)
    }

    /// Which of these files must be put again. Here each fetch starts with none.
    pub fn missing(digests: &[Digest]) -> Result<Vec<Digest>> {
        Call::of_fetch(|call| {
            Ok(digests.iter().filter(|it| !call.blobs.contains_key(*it)).cloned().collect())
        })
    }

    pub(crate) fn add(entries: &[Entry]) -> Result<()> {
        Call::of_fetch(|call| entries.iter().try_for_each(|entry| add_one(call, entry)))
    }

    fn add_one(call: &mut Call, Entry { path, content }: &Entry) -> Result<()> {
        let path = String::from_utf8_lossy(path).into_owned();
        let refuse = |reason| ErrorKind::Refused.error(format!("the entry `{path}` {reason}"));
        let is_bad = |it: &str| matches!(it, "" | "." | "..") || it.eq_ignore_ascii_case(".git");
        if path.split('/').any(is_bad) {
            return Err(refuse("has a name that no tree may hold"));
        }
        let stored =
            |digest| call.blobs.get(digest).cloned().ok_or_else(|| refuse("was never put"));
        let node = match content {
            Content::File(digest) => Node::File(stored(digest)?),
            Content::Executable(digest) => Node::Executable(stored(digest)?),
            Content::Symlink(target) => Node::Symlink(target.clone()),
            Content::Directory => Node::Directory,
            Content::Nested(nested) => Node::Nested(nested.clone()),
        };
        call.tree.insert(path, node);
        Ok(())
    }
}
