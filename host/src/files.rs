//! Whole files, written so that a reader never sees part of one.

use std::fs::Permissions;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;

use crate::error::{Doing, Result};

/// How the name of every unfinished file starts.
pub(crate) const TEMPORARY: &str = ".tmp-";

/// A temporary file that becomes `path` when it is persisted. Its directory is made if need be.
pub(crate) fn draft(path: &Path) -> io::Result<NamedTempFile> {
    let directory =
        path.parent().filter(|parent| parent != &Path::new("")).unwrap_or(Path::new("."));
    let create = || {
        tempfile::Builder::new()
            .prefix(TEMPORARY)
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(directory)
    };
    create().or_else(|_| std::fs::create_dir_all(directory).and_then(|()| create()))
}

/// Writes `path` by rename.
pub(crate) fn publish(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || {
        let mut file = draft(path)?;
        file.as_file_mut().write_all(bytes)?;
        file.persist(path).map(drop).map_err(io::Error::from)
    };
    write().doing(|| format!("write {}", path.display()))
}

pub(crate) fn publish_json(path: &Path, value: &impl Serialize) -> Result<()> {
    publish(path, &serde_json::to_vec(value).expect("records have string keys"))
}

/// Reads a record that can be made again, so one that is absent or damaged is simply `None`.
pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&std::fs::read(path).ok()?).ok()
}

/// Removes a file or a directory tree, if there is one, following no link.
pub(crate) fn remove(path: &Path) -> Result<()> {
    match std::fs::symlink_metadata(path) {
        Ok(found) if found.is_dir() => Ok(fs_err::remove_dir_all(path)?),
        Ok(_) => Ok(fs_err::remove_file(path)?),
        Err(_) => Ok(()),
    }
}

/// How many entries lie beneath `path`, and the sum of their lengths.
pub(crate) fn measure(path: &Path) -> (u64, u64) {
    let entries = walkdir::WalkDir::new(path).min_depth(1).into_iter().flatten();
    entries.fold((0, 0), |(count, bytes), entry| {
        let length =
            entry.metadata().map_or(0, |found| if found.is_dir() { 0 } else { found.len() });
        (count + 1, bytes.saturating_add(length))
    })
}

/// The absolute path with no links in it, of something that need not exist yet.
pub(crate) fn canonical(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let resolved = path.ancestors().find_map(|ancestor| {
        let mut resolved = ancestor.canonicalize().ok()?;
        resolved.extend(path.strip_prefix(ancestor).ok()?);
        Some(resolved)
    });
    resolved.unwrap_or(path)
}
