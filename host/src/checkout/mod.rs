//! From a stored tree to a directory. All work is relative to directory handles and follows no link
//! inside the target.

mod batch;
mod change;
mod dating;
mod exact;
mod fill;
mod filter;
mod harm;
mod history;
mod links;
mod marks;
mod needs;
mod options;
mod recognise;
mod records;
mod select;
mod spelling;
mod staging;
mod survey;
mod update;
mod walk;

use std::io;
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;

use tokio::sync::Semaphore;

use self::batch::Batch;
pub use self::change::{Change, Edition};
use self::dating::Dating;
use self::fill::Filler;
pub(crate) use self::filter::{Filter, Pattern};
pub(crate) use self::needs::{Paths, entry_over};
pub use self::options::{CheckoutOptions, LinkMode};
use self::records::Record;
pub(crate) use self::records::Records;
pub(crate) use self::select::{directory_at, files_in, locate, select};
use self::staging::Staging;
pub(crate) use self::staging::{STAGING, path_beside};
use self::survey::Kind;
use self::walk::Child;
use crate::digest::Digest;
use crate::error::{Doing, Error, ErrorKind, Result};
use crate::event::Events;
use crate::files::{self, Flush};
use crate::os::{Dir, FileId, Lock};
use crate::store::{Store, Tree, show};
use crate::task::{self, Cancel};

/// All that a checkout needs. Its work blocks, and so goes through [`Checkout::run`].
#[derive(Clone)]
pub(crate) struct Checkout {
    store: Store,
    records: Records,
    events: Events,
    batch: Arc<Batch>,
    jobs: Arc<Semaphore>,
    options: CheckoutOptions,
    cancel: Cancel,
}

/// A directory that exists, open and locked.
struct Target<'a> {
    dest: &'a Path,
    root: Dir,
    id: FileId,
    is_clone: bool,
    _lock: Option<Lock>,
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

impl Checkout {
    /// One for each command. It has `jobs` of its own, so that targets which wait for one slow source
    /// hold up no other.
    pub(crate) fn new(store: Store, records: Records, events: Events, jobs: NonZeroUsize) -> Self {
        let (batch, options, cancel) = Default::default();
        Self {
            store,
            records,
            events,
            batch,
            options,
            cancel,
            jobs: Semaphore::new(jobs.get()).into(),
        }
    }

    /// Runs work on one target, on a thread that may block.
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        options: CheckoutOptions,
        work: impl FnOnce(Self) -> T + Send + 'static,
    ) -> T {
        let (_job, this) = (self.jobs.acquire().await, self.clone());
        let run = move |cancel: &Cancel| work(Self { options, cancel: cancel.clone(), ..this });
        task::blocking(|cancel| tracing::info_span!("checkout").in_scope(|| run(cancel))).await
    }

    /// Makes `dest` hold `tree`. `locked` is a tree that a lock file says it held.
    pub(crate) fn place(
        &self,
        dest: &Path,
        tree: &Tree,
        edition: Edition,
        locked: Option<Digest>,
    ) -> Result<Change, Fault> {
        // Without a final `/.`, so that it has a name to be renamed to.
        let (dest, is_dry) = (dest.components().as_path(), self.options.dry_run);
        spelling::check_possible(tree)?;
        loop {
            let target =
                if is_dry && self.batch.is_cleared(dest) { None } else { self.open(dest)? };
            if let Some(target) = target {
                if let Some(other) = self.batch.filled_as(target.id) {
                    return Err(same_directory(dest, &other).into());
                }
                let history = self.history(&target, tree, locked)?;
                let change = self.update(&target, tree, &edition, &history)?;
                self.batch.note_filled(target.id, dest);
                return Ok(Change { to: edition, ..change });
            }
            if !is_dry {
                let Some(staging) = Staging::beside(self, dest)? else { continue };
                self.create(staging, dest, tree, &edition)?;
            }
            return Ok(Change { created: true, to: edition, ..Change::default() });
        }
    }

    /// Removes what `cas` placed in `dest`, and `dest` too if that empties it. Says whether it
    /// found a target there. What a killed run left beside it goes too.
    pub(crate) fn remove(&self, dest: &Path, locked: Option<Digest>) -> Result<bool> {
        if !self.options.dry_run && path_beside(dest).exists() {
            Staging::beside(self, dest)?;
        }
        let target = dest.is_dir().then(|| self.open(dest)).transpose()?.flatten();
        // A directory that another target now reaches by another name is that target's.
        let Some(target) = target.filter(|target| self.batch.filled_as(target.id).is_none()) else {
            return Ok(false);
        };
        let nothing = Tree::new(Vec::new())?;
        let history = self.history(&target, &nothing, locked)?;
        if target.is_clone || history.placed.is_empty() {
            let why = match target.is_clone {
                true => "it is a git clone",
                false => "there is no record of what cas put there",
            };
            self.events.warn(format_args!("{} is left as it is, since {why}", dest.display()));
            return Ok(false);
        }
        self.clear(&target, &nothing, &history)?;
        if self.options.dry_run {
            self.batch.note_cleared(dest);
            return Ok(true);
        }
        // A power cut may not leave files in a directory that is on record as removed.
        target.root.sync();
        let record = Record::removed(dest).dated(None, &history);
        self.records.write(record, &history.held, Flush::Later)?;
        // It stays if the user has files in it.
        let _ = std::fs::remove_dir(dest);
        Ok(true)
    }

    /// The trees that are on record for `dest`. `None` unless `cas` filled that very directory.
    pub(crate) fn holdings(&self, dest: &Path) -> Option<Vec<Digest>> {
        let directory = Dir::open(dest).ok().filter(|_| !dest.is_symlink())?;
        self.records.read(dest).filter(|record| record.is_of(&directory)).map(|record| record.trees)
    }

    /// Removes `dest` with all that is in it. The caller must know that none of that is the user's.
    pub(crate) fn discard(&self, dest: &Path) -> Result<()> {
        if self.options.dry_run {
            self.batch.note_cleared(dest);
            return Ok(());
        }
        files::remove(dest)
    }

    /// The paths at which `dest` differs from a tree, leaving aside files that are not the tree's.
    /// `None` if the directory or the tree is not to be had.
    pub(crate) fn compare(&self, dest: &Path, tree: Digest) -> Result<Option<Vec<String>>> {
        let (Some(target), Some(tree)) = (self.open(dest)?, self.known_tree(tree)) else {
            return Ok(None);
        };
        let placed = self.history(&target, &tree, Some(tree.digest()))?.placed;
        let mut differences = self.survey(&target, &tree, &placed)?;
        differences.retain(|it| {
            !matches!(
                it.kind,
                Kind::DroppedDirectory | Kind::Foreign { .. } | Kind::Respelled { .. }
            )
        });
        Ok(Some(differences.iter().map(|difference| show(&difference.path)).collect()))
    }

    /// A tree that a target holds or the store does. Its blobs may be gone.
    pub(crate) fn known_tree(&self, digest: Digest) -> Option<Tree> {
        self.records.tree(digest).or_else(|| self.store.tree(digest))
    }

    /// A new target appears whole or not at all.
    fn create(
        &self,
        mut staging: Staging,
        dest: &Path,
        tree: &Tree,
        edition: &Edition,
    ) -> Result<(), Fault> {
        let history = self.history_of_path(dest, tree);
        let dating = Dating::choose(self, tree, &history, &[]);
        let filler = Filler::new(self, tree, dest, &dating, &staging);
        filler.fill(&staging.directory, Child::root(tree.entries()))?;
        // Should a power cut take the record, files with their blobs' dates speak for themselves.
        let flush = if dating.date.is_some() { Flush::Now } else { Flush::Later };
        let record = Record::new(dest, &staging.directory).dated(dating.date, &history);
        self.records.write(record.of_edition(edition), [tree], flush)?;
        staging.rename_to(dest)?;
        self.batch.note_filled(staging.stat.id, dest);
        Ok(())
    }

    fn open<'a>(&self, dest: &'a Path) -> Result<Option<Target<'a>>> {
        let using = || format!("use {} as a target", dest.display());
        let root = match Dir::open(dest) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
            opened => opened.doing(using)?,
        };
        let lock = self.lock(&root, dest)?;
        let (id, is_clone) = (root.own_stat().doing(using)?.id, marks::is_clone(&root));
        Ok(Some(Target { dest, root, id, is_clone, _lock: lock }))
    }
}

fn same_directory(dest: &Path, other: &Path) -> Error {
    let (dest, other) = (dest.display(), other.display());
    ErrorKind::Conflict
        .error(format!("{dest} and {other} are one directory on this filesystem"))
        .with_help("give each source a directory of its own")
}
