//! What the checkouts of one command share.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, SystemTime};

use tempfile::TempDir;

use super::fill::Spot;
use crate::os::{Dir, FileId, Mode};
use crate::store::{Blob, Store, date};

#[derive(Default)]
pub(super) struct Batch {
    /// The directories that have been filled, and by which name.
    filled: Mutex<HashMap<FileId, PathBuf>>,
    /// What a dry run would have removed by now.
    cleared: Mutex<BTreeSet<PathBuf>>,
    /// The date of the files that updates change.
    date: Mutex<Option<SystemTime>>,
    /// Where each such file has one more name, through which other targets link it.
    changed: OnceLock<Option<(Dir, TempDir)>>,
    /// Each guards a share of those names.
    turns: [Mutex<()>; 32],
}

impl Batch {
    pub(super) fn note_filled(&self, directory: FileId, dest: &Path) {
        self.filled.lock().unwrap().insert(directory, dest.to_owned());
    }

    pub(super) fn filled_as(&self, directory: FileId) -> Option<PathBuf> {
        self.filled.lock().unwrap().get(&directory).cloned()
    }

    pub(super) fn note_cleared(&self, dest: &Path) {
        self.cleared.lock().unwrap().insert(dest.to_owned());
    }

    /// Whether `dest` is, holds or lies in something that a dry run would have removed.
    pub(super) fn is_cleared(&self, dest: &Path) -> bool {
        let cleared = self.cleared.lock().unwrap();
        let beneath = cleared.range(dest.to_owned()..).next().filter(|it| it.starts_with(dest));
        beneath.is_some() || dest.ancestors().any(|above| cleared.contains(above))
    }

    /// A date since the command began, in none of the whole seconds that are `taken`. It waits for
    /// the next second rather than give a date in the future, which `make` would never catch up with.
    pub(super) fn date(&self, taken: &[u64]) -> SystemTime {
        let mut shared = self.date.lock().unwrap();
        loop {
            match shared.filter(|&date| !taken.contains(&date::second(date))) {
                Some(date) => return date,
                None if shared.is_some() => std::thread::sleep(Duration::from_millis(10)),
                None => {}
            }
            *shared = Some(date::now());
        }
    }

    /// Links a changed file that another target has made, or else has `make` make it.
    pub(super) fn share(
        &self,
        store: &Store,
        (blob, mode, date): (Blob, Mode, SystemTime),
        Spot { directory, name }: Spot<'_>,
        make: impl FnOnce() -> io::Result<()>,
    ) -> io::Result<()> {
        let open =
            || store.scratch_dir().ok().and_then(|it| Some((Dir::open(it.path()).ok()?, it)));
        let Some((changed, _)) = self.changed.get_or_init(open) else { return make() };
        let digest = blob.content.digest;
        let shared = format!("{}-{:o}-{}", digest.hex(), mode.0, date::second(date)).into_bytes();
        let _turn = self.turns[usize::from(digest.0[0]) % self.turns.len()].lock();
        if changed.link(&shared, directory, name).is_err() {
            make()?;
            let _ = directory.link(name, changed, &shared);
        }
        Ok(())
    }
}
