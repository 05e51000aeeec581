//! The private parsers, for `cargo xtask fuzz`. No other build has this module.

use std::fmt::Debug;
use std::path::Path;

use crate::digest::Digest;
use crate::error::Result;
use crate::project::LockFile;
use crate::store::Tree;

/// The paths in a listing, and its entries encoded anew.
pub fn tree(bytes: &[u8]) -> Option<(Vec<Vec<u8>>, Vec<u8>)> {
    let entries = Tree::decode(Digest::of(bytes), bytes.to_vec().into())?.entries().to_vec();
    let paths = entries.iter().map(|entry| entry.path.as_bytes().into()).collect();
    Some((paths, Tree::new(entries).expect("they were accepted").as_bytes().into()))
}

/// Reads a lock file, and writes it back.
pub fn rewrite_lock(path: &Path) -> Result<impl Debug + PartialEq> {
    LockFile::read(path).and_then(|lock| lock.write(path).map(|()| lock))
}
