//! From a stored tree to a directory. All work is relative to directory handles and follows no link
//! inside the target.

mod fill;
mod links;
mod options;
mod records;
mod select;
mod staging;
mod survey;
mod update;
mod walk;

use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;

use self::fill::Filler;
pub use self::options::{CheckoutOptions, LinkMode};
use self::records::Recorded;
pub(crate) use self::records::Records;
pub(crate) use self::select::select;
pub(crate) use self::staging::STAGING;
use self::staging::Staging;
use self::survey::Kind;
use crate::error::{Doing, Error, Result};
use crate::event::Events;
use crate::store::{Digest, Store, Tree, show};
use crate::task::Cancel;

/// All that a checkout needs. Its methods block.
pub(crate) struct Checkout<'a> {
    pub(crate) store: &'a Store,
    pub(crate) records: &'a Records,
    pub(crate) options: CheckoutOptions,
    pub(crate) events: &'a Events,
    pub(crate) cancel: &'a Cancel,
}

/// Why a checkout stopped.
pub(crate) enum Fault {
    /// The store lacks a blob, or held a damaged one. The target is as it was.
    BlobMissing,
    Failed(Error),
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl Checkout<'_> {
    /// Makes `dest` hold `tree`. `earlier` is a tree that a lock file says it held.
    pub(crate) fn place(
        &self,
        dest: &Path,
        tree: &Tree,
        earlier: Option<Digest>,
    ) -> Result<(), Fault> {
        // Without a final `/.`, so that it has a name to be renamed to.
        let dest = dest.components().as_path();
        loop {
            if let Some(root) = self.open_locked(dest)? {
                let placed = self.placed(&root, dest, tree, earlier)?;
                return self.update(&root, dest, tree, &placed);
            }
            if let Some(staging) = Staging::claim(self, dest)? {
                Filler::new(self, tree, dest).fill(&staging.directory, tree.entries(), 0)?;
                self.records.write(dest, &staging.directory, [tree]);
                return Ok(staging.rename_to(dest)?);
            }
        }
    }

    /// Removes what `cas` placed in `dest`, and `dest` too if that empties it. Says whether it
    /// found a target there.
    pub(crate) fn remove(&self, dest: &Path, earlier: Option<Digest>) -> Result<bool> {
        let Some(root) = dest.is_dir().then(|| self.open_locked(dest)).transpose()?.flatten()
        else {
            return Ok(false);
        };
        let nothing = Tree::new(Vec::new())?;
        let placed = self.placed(&root, dest, &nothing, earlier)?;
        if placed.is_empty() {
            let dest = dest.display();
            self.events.warn(format_args!(
                "{dest} is left as it is, since there is no record of what cas put there"
            ));
            return Ok(false);
        }
        if let Err(Fault::Failed(error)) = self.update(&root, dest, &nothing, &placed) {
            return Err(error);
        }
        self.records.forget(dest);
        // It stays if the user has files in it.
        let _ = std::fs::remove_dir(dest);
        Ok(true)
    }

    /// The paths at which `dest` differs from a tree, leaving aside files that are not the tree's.
    /// `None` if the directory or the tree's listing is not to be had.
    pub(crate) fn compare(&self, dest: &Path, tree: Digest) -> Result<Option<Vec<String>>> {
        let (Some(root), Some(tree)) = (self.open_locked(dest)?, self.listing(tree)) else {
            return Ok(None);
        };
        let placed = self.placed(&root, dest, &tree, None)?;
        let findings = survey::survey(self, &root, dest, &tree, &placed)?;
        let differences = findings.iter().filter(|finding| finding.kind != Kind::DroppedDirectory);
        Ok(Some(differences.map(|finding| show(&finding.path)).collect()))
    }

    /// A listing that a target holds or the store does. Its blobs may be gone.
    pub(crate) fn listing(&self, digest: Digest) -> Option<Tree> {
        self.records.tree(digest).or_else(|| self.store.tree(digest))
    }

    /// The trees whose files `cas` may have put in `dest`. A directory that was replaced since is
    /// the user's, unless it is a plain copy, as a restored CI cache is.
    fn placed(
        &self,
        root: &OwnedFd,
        dest: &Path,
        tree: &Tree,
        earlier: Option<Digest>,
    ) -> Result<Vec<Tree>> {
        let Recorded { mut trees, is_same_directory } = self.records.read(dest, root, tree);
        let is_copy_of = |recorded: &Tree| -> Result<bool> {
            let findings = survey::survey(self, root, dest, recorded, &[])?;
            Ok(findings.iter().all(|finding| finding.kind == Kind::Outdated)
                && !dest.join(".git").exists())
        };
        if !is_same_directory && !trees.last().map_or(Ok(false), is_copy_of)? {
            trees.clear();
        }
        let unrecorded =
            earlier.filter(|&earlier| trees.iter().all(|tree| tree.digest() != earlier));
        trees.extend(unrecorded.and_then(|digest| self.listing(digest)));
        Ok(trees)
    }

    fn open_locked(&self, dest: &Path) -> Result<Option<OwnedFd>> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let root = match rustix::fs::open(dest, flags, Mode::empty()) {
            Err(Errno::NOENT) => return Ok(None),
            opened => opened.doing(|| format!("use {} as a target", dest.display()))?,
        };
        staging::lock(self, &root, dest)?;
        Ok(Some(root))
    }
}
