//! Exporting a store to a file, and importing one.

use std::fs::File;
use std::path::Path;

use super::{BundleInfo, Contents};
use crate::error::{Doing, ErrorKind, Result};
use crate::files::Flush;
use crate::os::Access;
use crate::store::{Area, Filed, Key, Probed, Request, Store};
use crate::upkeep::named_in;
use crate::{Cas, files, task, text};

impl Cas {
    /// Writes every tree in the store to `file`, with all keys and recorded probes.
    pub async fn export_all(&self, file: impl AsRef<Path>) -> Result<BundleInfo> {
        let store = self.open_store(Access::Shared).await?;
        let listed = store.clone();
        task::blocking(move |_| Contents::all_in(&listed)).await?.save(store, file.as_ref()).await
    }

    /// Stores what a bundle holds and syncs it to disk, or fails and stores nothing.
    ///
    /// A lock file finds the trees by their digests. Keys and recorded probes, which no digest
    /// proves, are taken only with [`Builder::trust_keys`](crate::Builder::trust_keys).
    pub async fn import(&self, file: impl AsRef<Path>) -> Result<BundleInfo> {
        let path = file.as_ref();
        let file = File::open(path).doing(|| format!("open {}", path.display()))?;
        let (cas, store) = (self.clone(), self.open_store(Access::Shared).await?);
        let import = task::blocking(move |cancel| {
            let contents = super::read(&store, file, None, cas.0.limits, cancel)?;
            let mut info = contents.info();
            match cas.0.settings.trust_keys {
                true => contents.trust(&store)?,
                false => info.ignored_records = std::mem::take(&mut info.records),
            }
            store.sync()?;
            Ok(info)
        });
        import.await.map_err(|error: crate::Error| error.context(path.display()))
    }
}

impl Contents {
    /// Writes the bundle. `path` appears whole or not at all.
    pub(crate) async fn save(self, store: Store, path: &Path) -> Result<BundleInfo> {
        if path.symlink_metadata().is_ok_and(|found| !found.is_file()) {
            let error = ErrorKind::Invalid.error(format!("{} is not a plain file", path.display()));
            return Err(error.with_help("name a file to write, such as sources.cas"));
        }
        let path = path.to_owned();
        task::blocking(move |cancel| {
            let save = || -> Result<()> {
                let draft = files::draft(&path)?;
                super::write(&store, &self, draft.as_file(), cancel)?;
                Ok(files::finish(draft, &path, Flush::Now)?)
            };
            save()
                .map_err(|error| error.context(format_args!("cannot write {}", path.display())))?;
            Ok(self.info())
        })
        .await
    }

    /// What is damaged reads as absent here too, but for blobs, which the writer checks.
    fn all_in(store: &Store) -> Result<Self> {
        let mut contents = Self::default();
        let trees = named_in(store, Area::Trees)?;
        trees.iter().filter_map(|item| item.tree()).for_each(|tree| contents.add(tree));
        let has = |tree| contents.trees.contains_key(&tree);
        for item in named_in(store, Area::Keys)? {
            let filed = files::read_json(&item.path).filter(|filed: &Filed| has(filed.listing));
            contents.keys.extend(filed.map(|filed| (item.name, filed)));
        }
        for item in named_in(store, Area::Probes)? {
            let probe =
                files::read_json(&item.path).filter(|it: &Probed| it.tree().is_none_or(has));
            contents.probes.extend(probe.map(|probe| (item.name, probe)));
        }
        Ok(contents)
    }

    /// Files the records. Of two answers to one request, the later stands.
    fn trust(self, store: &Store) -> Result<()> {
        for (name, mut filed) in self.keys {
            filed.revision = filed.revision.as_deref().map(text::printable);
            store.file(Key(name), filed)?;
        }
        for (name, mut probe) in self.probes {
            if store.probed(Request(name)).is_none_or(|own| own.at() < probe.at()) {
                probe.revision = probe.revision.as_deref().map(text::printable);
                store.record(Request(name), &probe)?;
            }
        }
        Ok(())
    }
}
