//! Following symlinks through a tree, step by step, as the kernel would.

use super::walk;
use crate::store::{Entry, Node, Tree};

/// The most links that Linux follows for one path. Past it, a link is as good as dangling.
const MAX_HOPS: u32 = 40;

/// What becomes of an entry when only one directory of its tree is checked out.
#[derive(PartialEq, Eq)]
pub(super) enum Fate {
    Stays,
    /// It is a link that leaves the directory for this path in the tree.
    ReplacedBy(Vec<u8>),
    /// It is a link that leaves the directory for nothing in the tree.
    Escapes,
}

pub(super) fn fate(tree: &Tree, entry: &Entry, root: &[u8]) -> Fate {
    let Node::Symlink(target) = &entry.node else { return Fate::Stays };
    let mut walker = Walker { tree, root, position: entry.path.as_bytes().to_vec(), hops: 0 };
    walker.up();
    match walker.follow(target) {
        None => Fate::Escapes,
        Some(Route::Inside | Route::ThroughReplaced) => Fate::Stays,
        Some(Route::Leaves) => walker.arrival().map_or(Fate::Escapes, Fate::ReplacedBy),
    }
}

/// Where `name` in `directory` leads, if that is in the tree.
pub(super) fn resolve(tree: &Tree, directory: &[u8], name: &[u8]) -> Option<Vec<u8>> {
    let mut walker = Walker { tree, root: b"", position: directory.to_vec(), hops: 0 };
    walker.follow(name)?;
    walker.arrival()
}

/// How a link's own target relates to the root, from best to worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Route {
    Inside,
    /// It goes down through a link that is replaced by a copy, and so works as it is.
    ThroughReplaced,
    Leaves,
}

struct Walker<'a> {
    tree: &'a Tree,
    root: &'a [u8],
    position: Vec<u8>,
    hops: u32,
}

impl Walker<'_> {
    /// `None` if the path leaves the tree.
    fn follow(&mut self, target: &[u8]) -> Option<Route> {
        if target.starts_with(b"/") {
            return None;
        }
        let mut route = Route::Inside;
        for name in target.split(|&byte| byte == b'/') {
            match name {
                b"" | b"." => {}
                b".." if self.position.is_empty() => return None,
                b".." => {
                    if self.position == self.root || route == Route::ThroughReplaced {
                        route = Route::Leaves;
                    }
                    self.up();
                }
                name => {
                    let next = walk::join(&self.position, name);
                    match self.tree.get(&next) {
                        Some(Node::Symlink(target)) if self.hops < MAX_HOPS => {
                            self.hops += 1;
                            route = route.max(self.follow(target)?.min(Route::ThroughReplaced));
                        }
                        _ => self.position = next,
                    }
                }
            }
        }
        Some(route)
    }

    fn up(&mut self) {
        self.position.truncate(self.position.iter().rposition(|&byte| byte == b'/').unwrap_or(0));
    }

    /// The position, unless the walk dangles or loops.
    fn arrival(self) -> Option<Vec<u8>> {
        let exists = match self.tree.get(&self.position) {
            Some(node) => !matches!(node, Node::Symlink(_)),
            None => !self.tree.beneath(&self.position).is_empty(),
        };
        exists.then_some(self.position)
    }
}
