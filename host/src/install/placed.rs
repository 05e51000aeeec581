//! What an install reports.

use std::path::PathBuf;

use serde::Serialize;

use crate::checkout::Change;
use crate::digest::Digest;

/// A target that holds its source.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Placed {
    /// The address, without its secrets.
    pub source: String,
    /// The target, as it was given.
    #[serde(serialize_with = "crate::text::serialize_path")]
    pub dest: PathBuf,
    /// The name of the getter that serves the source.
    pub getter: String,
    /// The commit, version or validator, if the source has one.
    pub revision: Option<String>,
    /// The digest of what the target holds. Equal content has an equal digest, from any getter.
    pub tree: Digest,
    /// Whether anything had to be fetched.
    pub cache: Cache,
    /// How many files and symlinks the target holds.
    pub files: u64,
    /// The sum of the files' lengths.
    pub bytes: u64,
    /// What is different now; `None` if the target already held this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change: Option<Change>,
}

/// Whether the store held a source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Cache {
    /// No getter's `fetch` was called.
    Hit,
    /// One was.
    Miss,
}
