//! Rehashing a store, and dropping what is damaged.

use std::collections::{BTreeSet, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde::Serialize;

use super::inventory::{Inventory, Item, bytes};
use crate::checkout::Records;
use crate::digest::Digest;
use crate::error::{Doing, Result};
use crate::files;
use crate::os::Access;
use crate::store::{Area, Blob, Content, KeyRecord, Node, ProbeRecord, Store};
use crate::task::Cancel;

/// What a check of the whole store found.
#[derive(Clone, Debug, Serialize)]
#[must_use]
#[non_exhaustive]
pub struct VerifyReport {
    /// How many files' contents were hashed.
    pub blobs: u64,
    /// Their size.
    pub bytes: u64,
    /// How many trees were hashed.
    pub trees: u64,
    /// What is wrong, in order of path. The store is sound if this is empty.
    pub damage: Vec<Damage>,
    /// The targets that have a file whose content is damaged or missing in the store.
    pub targets: Vec<TouchedTarget>,
}

/// A file of the store's that is not as it should be.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[non_exhaustive]
pub struct Damage {
    /// Relative to the store.
    #[serde(serialize_with = "crate::text::serialize_path")]
    pub path: PathBuf,
    /// What is wrong with it.
    pub kind: DamageKind,
}

/// The ways in which a file can be damaged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum DamageKind {
    /// It does not match its digest, or cannot be parsed.
    Corrupt,
    /// A tree or a key names it, and it is not there.
    Missing,
}

/// A target that damage touches. A file that is a hard link to a corrupt one is corrupt too.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TouchedTarget {
    /// The directory.
    #[serde(serialize_with = "crate::text::serialize_path")]
    pub dest: PathBuf,
    /// The files in it.
    pub paths: Vec<String>,
}

/// With exclusive access, it also drops the damage and all that depends on it.
pub(crate) fn verify(
    store: &Store,
    records: &Records,
    access: Access,
    cancel: &Cancel,
) -> Result<VerifyReport> {
    let found = Inventory::take(store)?;
    let mut examination = Examination::new(store);
    let contents = examination.check_blobs(&found.blobs, cancel)?;
    let trees = examination.check_trees(&found.trees, &contents, cancel)?;
    examination.check_records(&found, &trees);
    let targets = examination.touched(records);
    if access == Access::Exclusive {
        examination.useless.iter().rev().try_for_each(|item| files::remove(&item.path))?;
    }
    Ok(VerifyReport {
        blobs: found.blobs.len() as u64,
        bytes: bytes(&found.blobs),
        trees: found.trees.len() as u64,
        damage: examination.damage.into_iter().collect(),
        targets,
    })
}

struct Examination<'a> {
    store: &'a Store,
    damage: BTreeSet<Damage>,
    /// The blobs among the damage.
    lost: HashSet<Digest>,
    /// What is corrupt or depends on damage, in the order of writes.
    useless: Vec<&'a Item>,
}

impl<'a> Examination<'a> {
    fn new(store: &'a Store) -> Self {
        Self { store, damage: BTreeSet::new(), lost: HashSet::new(), useless: Vec::new() }
    }

    /// Returns the content that is sound.
    fn check_blobs(&mut self, blobs: &'a [Item], cancel: &Cancel) -> Result<HashSet<Content>> {
        let store = self.store;
        let hashed = blobs.par_iter().map(|item| {
            cancel.check()?;
            let content = Content { digest: item.name, size: item.bytes };
            let blob = Blob { content, executable: item.path.extension().is_some() };
            match store.blobs().read(blob).and_then(Content::read) {
                // That says nothing of the blob, and is no reason to drop it.
                Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied => {
                    Err(cause).doing(|| format!("read {}", item.path.display()))
                }
                read => Ok(read.ok().filter(|content| content.digest == item.name)),
            }
        });
        let hashed: Vec<_> = hashed.collect::<Result<_>>()?;
        for (item, _) in blobs.iter().zip(&hashed).filter(|(_, content)| content.is_none()) {
            // A fetch that fails takes back the blobs that it wrote.
            if item.path.symlink_metadata().is_ok() {
                self.lost.insert(item.name);
                self.corrupt(item);
            }
        }
        Ok(hashed.into_iter().flatten().collect())
    }

    /// Returns the trees that are whole.
    fn check_trees(
        &mut self,
        trees: &'a [Item],
        sound: &HashSet<Content>,
        cancel: &Cancel,
    ) -> Result<HashSet<Digest>> {
        let lacking = trees.par_iter().map(|item| {
            cancel.check()?;
            let lacks = |blob: &Blob| !sound.contains(&blob.content);
            Ok(item.tree().map(|tree| tree.blobs().filter(lacks).collect::<Vec<_>>()))
        });
        let mut whole = HashSet::new();
        for (item, lacking) in trees.iter().zip(lacking.collect::<Result<Vec<_>>>()?) {
            match lacking.as_deref() {
                None => self.corrupt(item),
                Some([]) => whole.extend([item.name]),
                Some(lacking) => {
                    self.useless.push(item);
                    for &blob in lacking {
                        if self.lost.insert(blob.content.digest) {
                            self.note(&self.store.blobs().path(blob), DamageKind::Missing);
                        }
                    }
                }
            }
        }
        Ok(whole)
    }

    fn check_records(&mut self, found: &'a Inventory, whole: &HashSet<Digest>) {
        let keys = found.keys.iter().map(|item| {
            (item, files::read_json(&item.path).map(|record: KeyRecord| Some(record.listing)))
        });
        let probes = found.probes.iter().map(|item| {
            (item, files::read_json(&item.path).map(|probed: ProbeRecord| probed.tree()))
        });
        for (item, named) in keys.chain(probes) {
            match named {
                None => self.corrupt(item),
                Some(Some(tree)) if !whole.contains(&tree) => {
                    let path = self.store.path(Area::Trees, tree);
                    if !path.exists() {
                        self.note(&path, DamageKind::Missing);
                    }
                    self.useless.push(item);
                }
                Some(_) => {}
            }
        }
    }

    fn touched(&self, records: &Records) -> Vec<TouchedTarget> {
        if self.lost.is_empty() {
            return Vec::new();
        }
        let is_lost = |node: &Node| matches!(node, Node::File(blob) if self.lost.contains(&blob.content.digest));
        let mut targets = Vec::new();
        for (dest, trees) in records.targets() {
            let mut paths = BTreeSet::new();
            for tree in trees.into_iter().filter_map(|digest| records.tree(digest)) {
                let lost = tree.entries().iter().filter(|entry| is_lost(&entry.node));
                paths.extend(lost.map(|entry| entry.path.to_string()));
            }
            if !paths.is_empty() {
                targets.push(TouchedTarget { dest, paths: paths.into_iter().collect() });
            }
        }
        targets.sort_by(|left, right| left.dest.cmp(&right.dest));
        targets
    }

    fn corrupt(&mut self, item: &'a Item) {
        self.note(&item.path, DamageKind::Corrupt);
        self.useless.push(item);
    }

    fn note(&mut self, path: &Path, kind: DamageKind) {
        let path = path.strip_prefix(self.store.root()).unwrap_or(path).to_owned();
        self.damage.insert(Damage { path, kind });
    }
}
