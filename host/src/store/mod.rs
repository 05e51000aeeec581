//! The content-addressed store. `docs/store.md` has its format.
//!
//! Blobs are published first, then the tree that lists them, then the key that names the tree, each
//! whole or not at all. Whatever is missing or damaged reads as absent, and the next fetch mends it.

mod abandoned;
mod blob;
mod blobs;
pub(crate) mod date;
mod intake;
mod path;
mod provenance;
mod records;
mod tree;
mod turns;
mod unsynced;
mod writers;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use rayon::prelude::*;
use tempfile::TempDir;

use self::abandoned::Abandoned;
pub(crate) use self::blob::{Blob, Content};
pub(crate) use self::blobs::{Blobs, Condition};
pub(crate) use self::intake::Intake;
pub use self::intake::Upload;
pub(crate) use self::path::{TreePath, fold, is_dot_git, show};
pub(crate) use self::provenance::{Supplier, Suppliers};
pub(crate) use self::records::{Hop, Key, KeyRecord, ProbeKey, ProbeRecord, RecordedRedirect};
#[cfg(test)]
pub(crate) use self::tree::tests::tree;
pub(crate) use self::tree::{Entry, Nested, Node, Tree};
use crate::digest::Digest;
use crate::error::{Doing, ErrorKind, Result};
use crate::event::Events;
use crate::files::{self, Flush};
use crate::os::{self, Access, Dir, Lock};
use crate::task;

const FORMAT: u32 = 1;

/// An open store. It holds the store's lock until the last clone is dropped.
#[derive(Clone)]
pub(crate) struct Store(Arc<Inner>);

struct Inner {
    root: PathBuf,
    blobs: Blobs,
    abandoned: Mutex<Vec<Abandoned>>,
    _lock: Option<Lock>,
}

/// The directories whose files are named by a digest alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Area {
    Trees,
    Keys,
    Probes,
    Provenance,
    Locks,
}

impl Area {
    const ALL: [Self; 5] = [Self::Trees, Self::Keys, Self::Probes, Self::Provenance, Self::Locks];

    fn name(self) -> &'static str {
        match self {
            Self::Trees => "trees",
            Self::Keys => "keys",
            Self::Probes => "probes",
            Self::Provenance => "provenance",
            Self::Locks => "locks",
        }
    }
}

impl Store {
    /// Opens the store at an absolute path, making it if need be. Only gc needs exclusive access.
    pub(crate) async fn open(root: &Path, access: Access, events: &Events) -> Result<Self> {
        prepare(root)?;
        let lock = match turns::take(root, access, events).await {
            // A read-only copy may lack the file. Were gc to run on it, a blob would only be missed.
            Err(_) if access == Access::Shared => None,
            lock => Some(lock.doing(|| format!("lock {}", root.join("lock").display()))?),
        };
        let mut blobs = Blobs::open(root)?;
        if blobs.unsynced.has_doubts() {
            let events = events.clone();
            blobs =
                task::blocking(move |cancel| blobs.settle(&events, cancel).map(|()| blobs)).await?;
        }
        let (root, abandoned) = (root.to_owned(), Mutex::default());
        Ok(Self(Arc::new(Inner { root, blobs, abandoned, _lock: lock })))
    }

    pub(crate) fn root(&self) -> &Path {
        &self.0.root
    }

    pub(crate) fn blobs(&self) -> &Blobs {
        &self.0.blobs
    }

    pub(crate) fn directory(&self, area: Area) -> PathBuf {
        self.root().join(area.name())
    }

    pub(crate) fn path(&self, area: Area, name: Digest) -> PathBuf {
        self.directory(area).join(&*name.hex())
    }

    /// The files in an area, in order of name.
    pub(crate) fn list(&self, area: Area) -> Result<Vec<(Digest, PathBuf)>> {
        let entries = match fs_err::read_dir(self.directory(area)) {
            Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries?.flatten(),
        };
        let name =
            |entry: &fs_err::DirEntry| Digest::from_hex(entry.file_name().as_encoded_bytes());
        let mut files: Vec<_> = entries.filter_map(|it| Some((name(&it)?, it.path()))).collect();
        files.sort();
        Ok(files)
    }

    /// Whether a directory in the root is a getter's, as all are that are not the store's own.
    pub(crate) fn holds_states(&self, directory: &Path) -> bool {
        let mut own =
            Area::ALL.map(Area::name).into_iter().chain(["blobs", "tmp", unsynced::DIRECTORY]);
        !own.any(|name| directory.ends_with(name))
    }

    /// The directory that a getter keeps for one remote.
    pub(crate) fn state(&self, getter: &str, remote: Digest) -> PathBuf {
        self.root().join(getter).join(&*remote.hex())
    }

    /// For unfinished work. gc empties it.
    pub(crate) fn scratch(&self) -> PathBuf {
        self.root().join("tmp")
    }

    /// A new directory in [`Store::scratch`], which goes when it is dropped.
    pub(crate) fn scratch_dir(&self) -> Result<TempDir> {
        let scratch = self.scratch();
        let made = std::fs::create_dir_all(&scratch).and_then(|()| TempDir::new_in(&scratch));
        made.doing(|| format!("write to {}", scratch.display()))
    }

    /// Writes all that the store holds to disk.
    pub(crate) fn sync(&self) -> Result<()> {
        let synced = Dir::open(self.root()).and_then(|root| root.sync_beneath());
        synced.doing(|| format!("sync {} to disk", self.root().display()))
    }

    /// For a cleaner that has left no blob in the store, and so none that a power cut could tear.
    pub(crate) fn forget_unsynced(&self) -> Result<()> {
        self.blobs().directory.sync();
        files::remove(&self.root().join(unsynced::DIRECTORY))
    }

    /// Reads a tree, and marks it as used.
    pub(crate) fn tree(&self, digest: Digest) -> Option<Tree> {
        let path = self.path(Area::Trees, digest);
        read_tree(&path, digest).inspect(|_| touch(&path))
    }

    /// [`Store::tree`] off the async threads. With `whole`, only if all of its blobs are there too.
    pub(crate) async fn load(&self, digest: Digest, whole: bool) -> Option<Tree> {
        let store = self.clone();
        task::blocking(move |_| {
            let _span = tracing::info_span!("read tree").entered();
            store.tree(digest).filter(|tree| !whole || store.is_whole(tree))
        })
        .await
    }

    /// Stores a tree whose blobs are stored, and says whether it was new.
    pub(crate) fn put_tree(&self, tree: &Tree) -> Result<bool> {
        let path = self.path(Area::Trees, tree.digest());
        if files::holds(&path, tree.as_bytes()) {
            touch(&path);
            return Ok(false);
        }
        files::publish(&path, tree.as_bytes(), Flush::Later).map(|()| true)
    }

    /// Whether every blob of `tree` is there. Those that are damaged are dropped on the way.
    fn is_whole(&self, tree: &Tree) -> bool {
        let blobs: Vec<_> = tree.blobs().collect();
        blobs.into_par_iter().filter(|blob| !self.blobs().holds(blob.content)).count() == 0
    }
}

pub(crate) fn read_tree(path: &Path, digest: Digest) -> Option<Tree> {
    Tree::decode(digest, std::fs::read(path).ok()?.into())
}

/// Marks something as used, for gc. A read-only store goes without.
pub(crate) fn touch(path: &Path) {
    let _ = os::touch(path);
}

/// Checks the format, or makes a new store. One whose `format` file is lost is known by `blobs`.
fn prepare(root: &Path) -> Result<()> {
    let (format_file, blobs) = (root.join("format"), root.join("blobs"));
    let format =
        std::fs::read_to_string(&format_file).ok().and_then(|text| text.trim().parse::<u32>().ok());
    if let Some(newer) = format.filter(|&format| format > FORMAT) {
        let message = format!(
            "the store at {} has format {newer}, and this cas reads {FORMAT}",
            root.display()
        );
        return Err(ErrorKind::Other
            .error(message)
            .with_help("upgrade cas, or choose another store with --store"));
    }
    let names = |path: &Path| {
        let entries = std::fs::read_dir(path).into_iter().flatten().flatten();
        entries.map(|entry| entry.file_name().to_string_lossy().into_owned())
    };
    // Listed before `blobs` is looked at, since another process may be making the store now.
    let is_occupied = || names(root).any(|name| name != "lost+found");
    // OCI layouts and other caches have a `blobs` too.
    let has_blobs = || {
        blobs.is_dir()
            && names(&blobs).all(|name| name.len() == 2 && u8::from_str_radix(&name, 16).is_ok())
    };
    if format.is_none() && is_occupied() && !has_blobs() {
        let error = ErrorKind::Invalid
            .error(format!("{} is neither empty nor a cas store", root.display()));
        return Err(error.with_help("choose an empty or new directory with --store"));
    }
    if !blobs.is_dir() {
        std::fs::create_dir_all(&blobs).doing(|| format!("make a store at {}", root.display()))?;
    }
    if format.is_none() {
        // If it cannot be written, neither can anything that it would describe.
        let _ = files::publish(&format_file, format!("{FORMAT}\n").as_bytes(), Flush::Later);
    }
    Ok(())
}
