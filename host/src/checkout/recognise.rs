//! Telling by their dates which files in a target `cas` placed, for when no record can.
//!
//! A date survives `cp -p`, so it shows that `cas` once made a file, and not that it put it here.
//! Whatever looks like a copy is therefore left to the user.

use std::collections::HashSet;

use super::walk::{self, Child};
use super::{Checkout, STAGING, Target, marks};
use crate::digest::Digest;
use crate::error::Result;
use crate::os::{self, Dir, FileKind};
use crate::store::{Entry, Tree, TreePath, date};

/// Where other tools keep copies of modules, dates and all.
const TOOLS_OWN: [&str; 2] = [".terraform", ".terragrunt-cache"];

/// Whether `cas` placed a file at any of the tree's paths. One elsewhere shows nothing: the directory
/// may only hold other targets.
pub(super) fn has_any_of(root: &Dir, tree: &Tree) -> bool {
    tree.entries().iter().map(|entry| entry.path.as_bytes()).any(|path| {
        let Ok(Some(found)) = root.stat(path) else { return false };
        marks::read_dated(root, path, &found).is_some_and(|node| marks::has_its_date(&found, &node))
    })
}

pub(super) struct Recogniser<'a> {
    pub(super) checkout: &'a Checkout,
    pub(super) target: &'a Target<'a>,
    /// The tree that is wanted, and any that the target is known to have held.
    pub(super) known: Vec<&'a Tree>,
    /// There is a record for this path, but it is damaged, as by a power cut that may also have torn
    /// the files. A file that `cas` dated then counts, whatever it holds.
    pub(super) has_torn_record: bool,
}

impl Recogniser<'_> {
    /// The files that count as placed by `cas`, as a tree.
    pub(super) fn run(&self) -> Result<Tree> {
        let mut entries = Vec::new();
        self.gather(&self.target.root, b"", &mut entries)?;
        let all = Tree::new(entries)?;
        if self.has_torn_record || self.checkout.known_tree(all.digest()).is_some() {
            return Ok(all);
        }
        let is_known = |entry: &&Entry| self.is_known(entry.path.as_bytes());
        let mut placed: Vec<_> = all.entries().iter().filter(is_known).cloned().collect();
        let originals = placed.iter().filter_map(|entry| marks::digest_of(&entry.node)).collect();
        // `--force` may be adding a tree to a directory of the user's.
        if !self.checkout.options.force {
            self.sift(Child::root(all.entries()), &originals, &mut placed)?;
        }
        Tree::new(placed)
    }

    /// It leaves out what cannot be read, and what is a clone's, another target's or another tool's.
    fn gather(&self, directory: &Dir, path: &[u8], entries: &mut Vec<Entry>) -> Result<()> {
        for name in directory.list().unwrap_or_default() {
            self.checkout.cancel.check()?;
            let path = TreePath::new(walk::join(path, &name));
            let (Ok(path), Ok(Some(found))) = (path, directory.stat(&name)) else { continue };
            if found.kind != FileKind::Directory {
                let may_be_torn = self.has_torn_record && date::is_signed(found.modified);
                let node = marks::read_dated(directory, &name, &found);
                let node = node.filter(|node| may_be_torn || marks::has_its_date(&found, node));
                entries.extend(node.map(|node| Entry { path, node }));
                continue;
            }
            let dest = self.target.dest.join(os::path_of(path.as_bytes()));
            let is_anothers = name.starts_with(STAGING.as_bytes())
                || TOOLS_OWN.iter().any(|own| own.as_bytes() == name)
                || self.checkout.records.exists(&dest);
            if let (false, Ok(inner)) = (is_anothers, directory.enter(&name))
                && !marks::is_clone(&inner)
            {
                self.gather(&inner, path.as_bytes(), entries)?;
            }
        }
        Ok(())
    }

    /// Adds each file or directory that no known tree has, unless it only repeats the `originals` or
    /// is a whole tree of its own.
    fn sift(&self, at: Child<'_>, originals: &HashSet<Digest>, to: &mut Vec<Entry>) -> Result<()> {
        for child in at.children() {
            if self.known.iter().any(|tree| !tree.beneath(child.path).is_empty())
                && child.is_directory()
            {
                self.sift(child, originals, to)?;
                continue;
            }
            let own = Entry { path: TreePath::new(child.path.to_vec())?, node: child.node.clone() };
            let entries = if child.is_directory() { child.beneath } else { &[own] };
            let is_repeat =
                |it: &Entry| marks::digest_of(&it.node).is_some_and(|it| originals.contains(&it));
            if !entries.iter().all(is_repeat) && !self.is_whole_tree(child)? {
                to.extend_from_slice(entries);
            }
        }
        Ok(())
    }

    /// Also true of a directory that only leads to such a tree.
    fn is_whole_tree(&self, directory: Child<'_>) -> Result<bool> {
        if directory.beneath.is_empty() {
            return Ok(false);
        }
        let within = |entry: &Entry| {
            let path = entry.path.as_bytes()[walk::offset_in(directory.path)..].to_vec();
            Ok(Entry { path: TreePath::new(path)?, node: entry.node.clone() })
        };
        let tree = Tree::new(directory.beneath.iter().map(within).collect::<Result<_>>()?)?;
        Ok(self.checkout.known_tree(tree.digest()).is_some()
            || directory.children().all(|child| self.is_whole_tree(child).unwrap_or(false)))
    }

    fn is_known(&self, path: &[u8]) -> bool {
        self.known.iter().any(|tree| tree.get(path).is_some())
    }
}
