//! Listing what a store holds. Nothing here marks anything as used.

use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rayon::prelude::*;

use crate::digest::Digest;
use crate::error::Result;
use crate::files::{self, TEMPORARY};
use crate::os::{self, FileKind, Stat};
use crate::store::{Area, Store, Tree, read_tree};

/// Everything in a store that has a name of the format's. All else is left alone.
pub(super) struct Inventory {
    pub(super) provenance: Vec<Item>,
    pub(super) probes: Vec<Item>,
    pub(super) keys: Vec<Item>,
    pub(super) trees: Vec<Item>,
    pub(super) blobs: Vec<Item>,
    pub(super) states: Vec<Item>,
    pub(super) locks: Vec<Item>,
    /// Unfinished work, with its size.
    pub(super) leftovers: Vec<(PathBuf, u64)>,
}

/// A file or directory that is named by a digest.
pub(super) struct Item {
    pub(super) name: Digest,
    pub(super) path: PathBuf,
    pub(super) bytes: u64,
    pub(super) links: u64,
    pub(super) used: SystemTime,
}

#[derive(Default)]
struct Scan {
    items: Vec<Item>,
    leftovers: Vec<(PathBuf, u64)>,
}

impl Inventory {
    /// It lists in the reverse of the order of writes, so what a running fetch adds never seems to
    /// name something that is missing.
    pub(super) fn take(store: &Store) -> Result<Self> {
        let mut leftovers = Vec::new();
        let mut items = |scan: Scan| {
            leftovers.extend(scan.leftovers);
            scan.items
        };
        let mut area = |area| Scan::of(&store.directory(area), b"").map(&mut items);
        let provenance = area(Area::Provenance)?;
        let (probes, keys) = (area(Area::Probes)?, area(Area::Keys)?);
        let (trees, locks) = (area(Area::Trees)?, area(Area::Locks)?);

        let prefixes = entries(&store.root().join("blobs"))?;
        let scans = prefixes.par_iter().map(|(path, _)| Scan::of(path, file_name(path)));
        let blobs = scans.collect::<Result<Vec<_>>>()?.into_iter().flat_map(items).collect();

        let mut states = Vec::new();
        for (path, found) in entries(store.root())? {
            if is_temporary(&path) {
                leftovers.push((path, found.size));
            } else if found.kind == FileKind::Directory && store.holds_states(&path) {
                states.extend(Scan::of(&path, b"")?.items);
            }
        }
        for state in &mut states {
            for (path, bytes) in unfinished_in(&state.path) {
                state.bytes = state.bytes.saturating_sub(bytes);
                leftovers.push((path, bytes));
            }
        }
        let unfinished = entries(&store.scratch())?.into_iter();
        leftovers.extend(unfinished.map(|(path, found)| (path.clone(), size(&path, &found))));
        Ok(Self { provenance, probes, keys, trees, blobs, states, locks, leftovers })
    }

    pub(super) fn bytes(&self) -> u64 {
        let items =
            [&self.provenance, &self.probes, &self.keys, &self.trees, &self.blobs, &self.states];
        let leftovers = self.leftovers.iter().map(|(_, bytes)| bytes);
        bytes(items.into_iter().flatten()) + leftovers.sum::<u64>()
    }
}

impl Item {
    pub(super) fn tree(&self) -> Option<Tree> {
        read_tree(&self.path, self.name)
    }
}

impl Scan {
    /// `prefix` is the start of each name's hex digits.
    fn of(directory: &Path, prefix: &[u8]) -> Result<Self> {
        let mut scan = Self::default();
        for (path, found) in entries(directory)? {
            let file = file_name(&path);
            let hex = [prefix, file.strip_suffix(b".x").unwrap_or(file)].concat();
            if let Some(name) = Digest::from_hex(hex) {
                let (bytes, links, used) = (size(&path, &found), found.links, found.modified);
                scan.items.push(Item { name, path, bytes, links, used });
            } else if is_temporary(&path) {
                scan.leftovers.push((path, found.size));
            }
        }
        scan.items.sort_by(|left, right| left.path.cmp(&right.path));
        Ok(scan)
    }
}

pub(super) fn bytes<'a>(items: impl IntoIterator<Item = &'a Item>) -> u64 {
    items.into_iter().map(|item| item.bytes).sum()
}

/// What is not there, or vanishes meanwhile, is simply not listed.
fn entries(directory: &Path) -> Result<Vec<(PathBuf, Stat)>> {
    use io::ErrorKind::{NotADirectory, NotFound};
    let listed = match fs_err::read_dir(directory) {
        Err(cause) if matches!(cause.kind(), NotFound | NotADirectory) => return Ok(Vec::new()),
        listed => listed?.collect::<io::Result<Vec<_>>>()?,
    };
    let paths = listed.iter().map(fs_err::DirEntry::path);
    Ok(paths.filter_map(|path| os::stat(&path).ok().map(|found| (path, found))).collect())
}

/// The temporary files in a state directory. A getter can make links there, and none is followed.
fn unfinished_in(state: &Path) -> impl Iterator<Item = (PathBuf, u64)> + use<> {
    let entries = walkdir::WalkDir::new(state).follow_root_links(false).into_iter().flatten();
    entries
        .filter(|entry| entry.file_type().is_file() && is_temporary(entry.path()))
        .filter_map(|entry| Some((entry.path().to_owned(), entry.metadata().ok()?.len())))
}

fn is_temporary(path: &Path) -> bool {
    file_name(path).starts_with(TEMPORARY.as_bytes())
}

fn size(path: &Path, found: &Stat) -> u64 {
    if found.kind == FileKind::Directory { files::measure(path).1 } else { found.size }
}

fn file_name(path: &Path) -> &[u8] {
    path.file_name().unwrap_or_default().as_encoded_bytes()
}
