//! What `cas` can show that it has put at a path: by its record, by a lock file, or by the files' dates.

use std::path::Path;

use super::change::Edition;
use super::recognise::{self, Recogniser};
use super::survey::{Difference, Kind};
use super::{Checkout, Target};
use crate::digest::Digest;
use crate::error::Result;
use crate::store::{Entry, Tree, TreePath};

#[derive(Default)]
pub(super) struct History {
    /// The trees that were last at this path, in this directory or in one that is gone.
    pub(super) held: Vec<Tree>,
    /// Which of its source's the last of those was.
    pub(super) edition: Option<Edition>,
    /// The last second in which a file was dated there.
    pub(super) dated: Option<u64>,
    /// The trees whose files `cas` may have put in this directory. Only those may be deleted.
    pub(super) placed: Vec<Tree>,
    /// The paths among those that only their dates speak for.
    pub(super) by_date: Vec<TreePath>,
    /// Whether the record is of this very directory.
    pub(super) is_recorded: bool,
    /// Whether the directory is a clone, and the user has had `cas` write to it all the same.
    pub(super) is_forced_clone: bool,
}

impl History {
    /// The clone that a change lies in, unless the user has already had `cas` write to that one.
    pub(super) fn guards<'a>(&self, change: &'a Difference) -> Option<&'a [u8]> {
        change.clone.as_deref().filter(|path| !path.is_empty() || !self.is_forced_clone)
    }
}

impl Checkout {
    /// For a directory that is yet to be made. `tree` saves reading it again.
    pub(super) fn history_of_path(&self, dest: &Path, tree: &Tree) -> History {
        let Some(record) = self.records.read(dest) else { return History::default() };
        History {
            held: self.known_trees(&record.trees, tree),
            dated: record.dated,
            ..History::default()
        }
    }

    /// `locked` is the tree that a lock file says the target held.
    pub(super) fn history(
        &self,
        target: &Target<'_>,
        tree: &Tree,
        locked: Option<Digest>,
    ) -> Result<History> {
        let mut history = History::default();
        let record = self.records.read(target.dest);
        let mut has_torn_record = record.is_none() && self.records.exists(target.dest);
        if let Some(record) = record {
            history.held = self.known_trees(&record.trees, tree);
            history.dated = record.dated;
            let is_same = record.is_of(&target.root);
            history.is_recorded = is_same && history.held.len() == record.trees.len();
            has_torn_record = is_same && !history.is_recorded;
            history.is_forced_clone = is_same && record.is_clone;
            if is_same || self.is_copy(target, history.held.last())? {
                history.placed = history.held.clone();
                history.edition = record.edition;
            }
        }
        let unrecorded = locked.filter(|&it| history.placed.iter().all(|tree| tree.digest() != it));
        let listed = self.known_trees(unrecorded.as_slice(), tree);
        history.held.extend(listed.iter().cloned());
        history.placed.extend(listed);

        let is_ours = || !history.placed.is_empty() || recognise::has_any_of(&target.root, tree);
        if !history.is_recorded
            && !target.is_clone
            && (locked.is_some() || has_torn_record || is_ours())
        {
            let known = history.placed.iter().chain([tree]).collect();
            let found = Recogniser { checkout: self, target, known, has_torn_record }.run()?;
            let is_unlisted = |it: &&Entry| {
                history.placed.iter().all(|tree| tree.get(it.path.as_bytes()).is_none())
            };
            history.by_date =
                found.entries().iter().filter(is_unlisted).map(|it| it.path.clone()).collect();
            history.placed.extend(Some(found).filter(|tree| !tree.entries().is_empty()));
        }
        Ok(history)
    }

    /// A record also covers a plain copy of its directory, as a restored CI cache is.
    fn is_copy(&self, target: &Target<'_>, of: Option<&Tree>) -> Result<bool> {
        let Some(recorded) = of.filter(|_| !target.is_clone) else { return Ok(false) };
        let differences = self.survey(target, recorded, &[])?;
        Ok(differences.iter().all(|it| matches!(it.kind, Kind::Outdated | Kind::Foreign { .. })))
    }

    fn known_trees(&self, digests: &[Digest], likely: &Tree) -> Vec<Tree> {
        let load = |&digest| match digest == likely.digest() {
            true => Some(likely.clone()),
            false => self.known_tree(digest),
        };
        digests.iter().filter_map(load).collect()
    }
}
