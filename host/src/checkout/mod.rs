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
        loop {
            if let Some(root) = self.open_locked(dest)? {
                let placed = self.placed(dest, tree, earlier);
                return self.update(&root, dest, tree, &placed);
            }
            if let Some(staging) = Staging::claim(dest, self.cancel)? {
                Filler::new(self, tree, dest).fill(&staging.directory, tree.entries(), 0)?;
                self.records.write(dest, [tree]);
                return Ok(staging.rename_to(dest)?);
            }
        }
    }

    /// Removes what `cas` placed in `dest`, and `dest` too if that empties it.
    pub(crate) fn remove(&self, dest: &Path, earlier: Option<Digest>) -> Result<()> {
        if let Some(root) = self.open_locked(dest)? {
            let nothing = Tree::new(Vec::new())?;
            let placed = self.placed(dest, &nothing, earlier);
            if placed.is_empty() {
                let dest = dest.display();
                self.events.warn(format_args!(
                    "{dest} is left as it is, since there is no record of what cas put there"
                ));
                return Ok(());
            }
            if let Err(Fault::Failed(error)) = self.update(&root, dest, &nothing, &placed) {
                return Err(error);
            }
        }
        self.records.forget(dest);
        // It stays if the user has files in it.
        let _ = std::fs::remove_dir(dest);
        Ok(())
    }

    /// The paths at which `dest` differs from a tree, leaving aside files that are not the tree's.
    /// `None` if the directory or the tree's listing is not to be had.
    pub(crate) fn compare(&self, dest: &Path, tree: Digest) -> Result<Option<Vec<String>>> {
        let (Some(root), Some(tree)) = (self.open_locked(dest)?, self.listing(tree)) else {
            return Ok(None);
        };
        let findings = survey::survey(self, &root, dest, &tree, &self.records.placed(dest, &tree))?;
        let differences = findings.iter().filter(|finding| finding.kind != Kind::DroppedDirectory);
        Ok(Some(differences.map(|finding| show(&finding.path)).collect()))
    }

    /// The trees whose files `cas` may have put in `dest`.
    fn placed(&self, dest: &Path, tree: &Tree, earlier: Option<Digest>) -> Vec<Tree> {
        let recorded = self.records.placed(dest, tree);
        if recorded.is_empty() {
            Vec::from_iter(earlier.and_then(|digest| self.listing(digest)))
        } else {
            recorded
        }
    }

    fn listing(&self, digest: Digest) -> Option<Tree> {
        self.records.tree(digest).or_else(|| self.store.tree(digest))
    }

    fn open_locked(&self, dest: &Path) -> Result<Option<OwnedFd>> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let root = match rustix::fs::open(dest, flags, Mode::empty()) {
            Err(Errno::NOENT) => return Ok(None),
            opened => opened.doing(|| format!("use {} as a target", dest.display()))?,
        };
        staging::lock(&root, self.cancel)?;
        Ok(Some(root))
    }
}
