//! A state directory as it was before a call, so that a refusal gives back only what that call added.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use walkdir::WalkDir;

use crate::error::Result;
use crate::files;
use crate::store::Store;

/// A second name for each file, which keeps one that the getter removes or replaces. One that it
/// appends to is cut back. One that it overwrites in place is its own to check, as after a kill.
pub(super) struct Checkpoint {
    copy: TempDir,
    lengths: Vec<(PathBuf, u64)>,
}

impl Checkpoint {
    /// `None` if there is nothing to keep, or the filesystem has no hard links.
    pub(super) fn take(state: &Path, store: &Store) -> Option<Self> {
        let mut entries = WalkDir::new(state).into_iter().peekable();
        entries.next().and(entries.peek())?;
        let (copy, mut lengths) = (store.scratch_dir().ok()?, Vec::new());
        let root = copy.path().join("state");
        fs::create_dir(&root).ok()?;
        for entry in entries {
            let entry = entry.ok()?;
            let kept = root.join(entry.path().strip_prefix(state).ok()?);
            match entry.file_type().is_dir() {
                true => fs::create_dir(&kept).ok()?,
                false => fs::hard_link(entry.path(), &kept).ok()?,
            }
            if entry.file_type().is_file() {
                lengths.push((kept, entry.metadata().ok()?.len()));
            }
        }
        Some(Self { copy, lengths })
    }

    /// Puts it where the state directory was.
    pub(super) fn restore(self, state: &Path) -> Result<()> {
        for (path, length) in &self.lengths {
            if fs_err::metadata(path)?.len() > *length {
                File::options().write(true).open(path)?.set_len(*length)?;
            }
        }
        files::remove(state)?;
        Ok(fs_err::rename(self.copy.path().join("state"), state)?)
    }
}
