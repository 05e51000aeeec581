//! Exporting a store to a file, and importing one.

use std::io::{Read, Write};
use std::path::Path;

use super::{BundleInfo, Contents};
use crate::error::{ErrorKind, Result};
use crate::files::{self, Flush};
use crate::limits::Limits;
use crate::store::{Area, Key, KeyRecord, ProbeKey, ProbeRecord, Store, Supplier, read_tree};
use crate::task::{self, Cancel};
use crate::text;

/// Stores what a bundle holds and syncs it to disk, or fails and stores nothing.
pub(crate) fn import(
    store: &Store,
    file: impl Read,
    limits: Limits,
    trust_keys: bool,
    cancel: &Cancel,
) -> Result<BundleInfo> {
    let contents = super::read(store, file, None, limits, cancel)?;
    contents.trees.keys().for_each(|&tree| store.add_provenance(tree, &[Supplier::Bundle].into()));
    let mut info = contents.info();
    match trust_keys {
        true => contents.trust(store)?,
        false => info.ignored_records = std::mem::take(&mut info.records),
    }
    store.sync().map(|()| info)
}

/// Trees that have been chosen for export. The store keeps them until this is written or dropped.
pub struct Bundle {
    pub(crate) contents: Contents,
    pub(crate) store: Store,
}

impl Bundle {
    /// Writes it to a file, which appears whole or not at all.
    pub async fn save(self, file: impl AsRef<Path>) -> Result<BundleInfo> {
        let file = file.as_ref().to_owned();
        task::blocking(move |cancel| self.contents.save(&self.store, &file, cancel)).await
    }

    /// Writes it to a stream. One that is cut short is refused when it is imported.
    pub async fn write(self, to: impl Write + Send + 'static) -> Result<BundleInfo> {
        task::blocking(move |cancel| {
            let written = super::write(&self.store, &self.contents, to, cancel);
            written
                .map(|()| self.contents.info())
                .map_err(|it| it.context("cannot write the bundle"))
        })
        .await
    }
}

impl std::fmt::Debug for Bundle {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Bundle").field(&self.contents.info()).finish()
    }
}

impl Contents {
    fn save(&self, store: &Store, path: &Path, cancel: &Cancel) -> Result<BundleInfo> {
        if path.symlink_metadata().is_ok_and(|found| !found.is_file()) {
            let error = ErrorKind::Invalid.error(format!("{} is not a plain file", path.display()));
            return Err(error.with_help("name a file to write, such as sources.cas"));
        }
        let save = || -> Result<BundleInfo> {
            let draft = files::draft(path)?;
            super::write(store, self, draft.as_file(), cancel)?;
            files::finish(draft, path, Flush::Now)?;
            Ok(self.info())
        };
        save().map_err(|error| error.context(format_args!("cannot write {}", path.display())))
    }

    /// What is damaged reads as absent here too, but for blobs, which the writer checks.
    pub(crate) fn all_in(store: &Store) -> Result<Self> {
        let mut contents = Self::default();
        let trees = store.list(Area::Trees)?.into_iter();
        trees.filter_map(|(name, path)| read_tree(&path, name)).for_each(|tree| contents.add(tree));
        let has = |tree| contents.trees.contains_key(&tree);
        for (name, path) in store.list(Area::Keys)? {
            let record = files::read_json(&path).filter(|record: &KeyRecord| has(record.listing));
            contents.keys.extend(record.map(|record| (name, record)));
        }
        for (name, path) in store.list(Area::Probes)? {
            let probe =
                files::read_json(&path).filter(|it: &ProbeRecord| it.tree().is_none_or(has));
            contents.probes.extend(probe.map(|probe| (name, probe)));
        }
        Ok(contents)
    }

    /// Stores the records. Of two answers to one probe, the later stands.
    fn trust(self, store: &Store) -> Result<()> {
        for (name, mut record) in self.keys {
            record.revision = record.revision.as_deref().map(text::printable);
            store.put_key(Key(name), KeyRecord { word_of: Some(Supplier::Bundle), ..record })?;
        }
        for (name, mut probe) in self.probes {
            if store.probe_record(ProbeKey(name)).is_none_or(|own| own.at() < probe.at()) {
                probe.revision = probe.revision.as_deref().map(text::printable);
                store.put_probe(ProbeKey(name), &probe)?;
            }
        }
        Ok(())
    }
}
