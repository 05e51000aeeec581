//! Whole files, written so that a reader never sees part of one.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::{Builder, NamedTempFile};

use crate::error::{Doing, Result};
use crate::os::{self, Dir};

/// How the name of every unfinished file starts.
pub(crate) const TEMPORARY: &str = ".tmp-";

/// When a file's content has to reach the disk.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Flush {
    /// Before it has its name, so that a power cut leaves the old file or the new one.
    Now,
    /// Whenever it suits the system. A power cut may tear it, so its reader must be able to tell.
    Later,
}

/// A temporary file that [`finish`] turns into `path`. Its directory is made if need be.
pub(crate) fn draft(path: &Path) -> io::Result<NamedTempFile> {
    let directory = directory_of(path);
    let create = || Builder::new().prefix(TEMPORARY).make_in(directory, |it| File::create_new(it));
    create().or_else(|_| std::fs::create_dir_all(directory).and_then(|()| create()))
}

pub(crate) fn finish(draft: NamedTempFile, path: &Path, flush: Flush) -> io::Result<()> {
    let rename = |draft: NamedTempFile| {
        let mut draft = draft.into_temp_path();
        os::rename(&draft, path).map(|()| draft.disable_cleanup(true))
    };
    if flush == Flush::Later {
        return rename(draft);
    }
    if let Ok(old) = path.metadata() {
        let _ = draft.as_file().set_permissions(old.permissions());
    }
    os::sync(draft.as_file())?;
    rename(draft)?;
    if let Ok(directory) = Dir::open(directory_of(path)) {
        directory.sync();
    }
    Ok(())
}

/// Writes `path` by rename.
pub(crate) fn publish(path: &Path, bytes: &[u8], flush: Flush) -> Result<()> {
    let write = || {
        let mut file = draft(path)?;
        file.as_file_mut().write_all(bytes)?;
        finish(file, path, flush)
    };
    write().doing(|| format!("write {}", path.display()))
}

pub(crate) fn publish_json(path: &Path, value: &impl Serialize, flush: Flush) -> Result<()> {
    publish(path, &serde_json::to_vec(value).expect("records have string keys"), flush)
}

fn directory_of(path: &Path) -> &Path {
    path.parent().filter(|parent| parent != &Path::new("")).unwrap_or(Path::new("."))
}

/// Whether the file at `path` holds just these bytes.
pub(crate) fn holds(path: &Path, bytes: &[u8]) -> bool {
    std::fs::read(path).is_ok_and(|found| found == bytes)
}

/// Reads a record that can be made again, so one that is absent or damaged is simply `None`.
pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&std::fs::read(path).ok()?).ok()
}

/// Fails if the disk that holds `path`, or would, is as good as full.
pub(crate) fn check_space(path: &Path) -> Result<()> {
    let directory = path.ancestors().find_map(|ancestor| Dir::open(ancestor).ok());
    if directory.and_then(|directory| directory.free_space()).is_some_and(|free| free < 1 << 20) {
        let cause = io::Error::new(io::ErrorKind::StorageFull, "No space left on device");
        return Err(cause).doing(|| format!("write to {}", path.display()));
    }
    Ok(())
}

/// Removes a file or a directory tree, if there is one, following no link.
pub(crate) fn remove(path: &Path) -> Result<()> {
    let Ok(found) = std::fs::symlink_metadata(path) else { return Ok(()) };
    let removed = if found.is_dir() { os::remove_all(path) } else { os::remove_file(path) };
    removed.doing(|| format!("remove {}", path.display()))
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
        let mut resolved = os::real_path(ancestor).ok()?;
        resolved.extend(path.strip_prefix(ancestor).ok()?);
        Some(resolved)
    });
    resolved.unwrap_or(path)
}
