//! Following symlinks through a tree, step by step, as the kernel would.

use std::cell::OnceCell;
use std::collections::HashSet;

use super::walk;
use crate::store::{Entry, Node, Tree, fold};

/// The most links that Linux follows for one path. Past it, a link is as good as dangling.
const MAX_HOPS: usize = 40;

/// What becomes of an entry when only one directory of its tree is checked out.
#[derive(PartialEq, Eq)]
pub(super) enum Fate {
    Stays,
    /// It is a link that leaves the directory for this path in the tree.
    ReplacedBy(Vec<u8>),
    /// It is a link that leaves the directory for nothing in the tree.
    Escapes,
}

/// What following a path depends on.
pub(super) struct Route {
    /// The links that it passes through.
    pub(super) links: Vec<Vec<u8>>,
    /// Where it ends, whether or not anything is there. `None` if it leaves the tree.
    pub(super) end: Option<Vec<u8>>,
}

/// The symlinks of one tree.
pub(super) struct Links<'a> {
    pub(super) tree: &'a Tree,
    /// Every path in the tree, directories too, as a filesystem that folds names sees it.
    folded: OnceCell<HashSet<String>>,
}

impl<'a> Links<'a> {
    pub(super) fn of(tree: &'a Tree) -> Self {
        Self { tree, folded: OnceCell::new() }
    }

    pub(super) fn fate(&self, entry: &Entry, root: &[u8]) -> Fate {
        let Node::Symlink(target) = &entry.node else { return Fate::Stays };
        let mut walker = self.walker(root, walk::split(entry.path.as_bytes()).0);
        match walker.follow(target) {
            None => Fate::Escapes,
            Some(Course::Inside | Course::ThroughReplaced) => Fate::Stays,
            Some(Course::Leaves) => walker.arrival().map_or(Fate::Escapes, Fate::ReplacedBy),
        }
    }

    /// Where `name` in `directory` leads, if that is in the tree.
    pub(super) fn resolve(&self, directory: &[u8], name: &[u8]) -> Option<Vec<u8>> {
        let mut walker = self.walker(b"", directory);
        walker.follow(name)?;
        walker.arrival()
    }

    /// The way of `target` from `directory`. `None` if it loops, or steps up from what is not known
    /// to be a directory: then any path in the tree may decide where it ends.
    pub(super) fn route(&self, directory: &[u8], target: &[u8]) -> Option<Route> {
        let mut walker = self.walker(b"", directory);
        let end = walker.follow(target).map(|_| walker.position);
        let is_sure = !walker.has_guessed && walker.passed.len() < MAX_HOPS;
        is_sure.then_some(Route { links: walker.passed, end })
    }

    fn walker(&'a self, root: &'a [u8], start: &[u8]) -> Walker<'a> {
        let (passed, first_missing, has_guessed) = Default::default();
        Walker { links: self, root, position: start.to_vec(), passed, first_missing, has_guessed }
    }

    fn has(&self, path: &[u8]) -> bool {
        self.tree.get(path).is_some() || !self.tree.beneath(path).is_empty()
    }

    fn has_spelled_otherwise(&self, path: &[u8]) -> bool {
        let fold_all = || {
            let mut folded = HashSet::new();
            for entry in self.tree.entries() {
                let mut path = entry.path.as_bytes();
                while !path.is_empty() && folded.insert(fold(path)) {
                    path = walk::split(path).0;
                }
            }
            folded
        };
        self.folded.get_or_init(fold_all).contains(&fold(path))
    }
}

/// How a link's own target relates to the root, from best to worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Course {
    Inside,
    /// It goes down through a link that is replaced by a copy, and so works as it is.
    ThroughReplaced,
    Leaves,
}

struct Walker<'a> {
    links: &'a Links<'a>,
    root: &'a [u8],
    position: Vec<u8>,
    /// The links that were followed.
    passed: Vec<Vec<u8>>,
    /// The first path that the tree lacks, since the last step up.
    first_missing: Option<Vec<u8>>,
    /// Whether it stepped up from a path with nothing beneath it.
    has_guessed: bool,
}

impl Walker<'_> {
    /// `None` if the path leaves the tree.
    fn follow(&mut self, target: &[u8]) -> Option<Course> {
        if target.starts_with(b"/") {
            return None;
        }
        let mut course = Course::Inside;
        for name in target.split(|&byte| byte == b'/') {
            match name {
                b"" | b"." => {}
                b".." if self.position.is_empty() => return None,
                b".." => {
                    self.has_guessed |= self.links.tree.beneath(&self.position).is_empty();
                    // Some filesystems would have followed that name, perhaps as a link, and nobody
                    // can say where a step up from there would end.
                    let missing = self.first_missing.take();
                    if missing.is_some_and(|path| self.links.has_spelled_otherwise(&path)) {
                        return None;
                    }
                    if self.position == self.root || course == Course::ThroughReplaced {
                        course = Course::Leaves;
                    }
                    self.position.truncate(walk::split(&self.position).0.len());
                }
                name => {
                    let next = walk::join(&self.position, name);
                    if self.first_missing.is_none() && !self.links.has(&next) {
                        self.first_missing = Some(next.clone());
                    }
                    match self.links.tree.get(&next) {
                        Some(Node::Symlink(target)) if self.passed.len() < MAX_HOPS => {
                            self.passed.push(next);
                            course = course.max(self.follow(target)?.min(Course::ThroughReplaced));
                        }
                        _ => self.position = next,
                    }
                }
            }
        }
        Some(course)
    }

    /// The position, unless the walk dangles or loops.
    fn arrival(self) -> Option<Vec<u8>> {
        let is_link = matches!(self.links.tree.get(&self.position), Some(Node::Symlink(_)));
        (self.links.has(&self.position) && !is_link).then_some(self.position)
    }
}
