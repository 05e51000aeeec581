//! Comparing a directory with the tree that it should hold, and with those that `cas` put there.
//! Nothing is changed.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

use rayon::prelude::*;
use rustix::fs::{AtFlags, FileType, Mode, OFlags, Stat};
use rustix::io::Errno;

use super::Checkout;
use super::walk::{self, Child, HasPath};
use crate::error::{Doing, Result};
use crate::store::{Content, Entry, Node, Tree, TreePath, show};

/// One difference. A survey lists them in an order in which they can be acted on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Finding {
    pub(super) path: Vec<u8>,
    pub(super) kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// Nothing is there, or will be by then, and the tree has something.
    Missing,
    /// An earlier tree's file is there, and this one has something else.
    Outdated,
    /// An earlier tree's file, which this one lacks.
    Dropped,
    /// An earlier tree's directory, which goes if it ends up empty.
    DroppedDirectory,
    /// The user's file, changed or foreign, stands where the tree has something.
    InTheWay { changed: bool },
    /// The user changed a file that this tree lacks.
    ChangedAndDropped,
    /// The user's file is in a directory that has to make way for a file.
    Stranded,
}

/// A path that the tree has, or that an earlier one had.
struct Slot<'a> {
    entry: &'a Entry,
    is_wanted: bool,
    /// The other nodes that earlier trees had there.
    earlier: Vec<&'a Node>,
}

impl HasPath for Slot<'_> {
    fn path(&self) -> &TreePath {
        &self.entry.path
    }
}

pub(super) fn survey(
    checkout: &Checkout<'_>,
    root: &OwnedFd,
    dest: &Path,
    tree: &Tree,
    placed: &[Tree],
) -> Result<Vec<Finding>> {
    let earlier =
        placed.iter().filter(|earlier| earlier.digest() != tree.digest()).flat_map(Tree::entries);
    let mut slots: Vec<_> = (tree.entries().iter().map(|entry| (entry, true)))
        .chain(earlier.map(|entry| (entry, false)))
        .map(|(entry, is_wanted)| Slot { entry, is_wanted, earlier: Vec::new() })
        .collect();
    slots.sort_by(|left, right| left.path().cmp(right.path()));
    slots.dedup_by(|later, kept| {
        let same_path = later.path() == kept.path();
        if same_path && later.entry.node != kept.entry.node {
            kept.earlier.push(&later.entry.node);
        }
        same_path
    });
    Survey { checkout, dest, is_known: !placed.is_empty() }.directory(root, b"", &slots, false)
}

struct Survey<'a> {
    checkout: &'a Checkout<'a>,
    dest: &'a Path,
    is_known: bool,
}

impl Survey<'_> {
    /// With `must_go`, the directory has to end up empty.
    fn directory(
        &self,
        directory: &OwnedFd,
        path: &[u8],
        slots: &[Slot<'_>],
        must_go: bool,
    ) -> Result<Vec<Finding>> {
        self.checkout.cancel.check()?;
        let children: Vec<_> = walk::children(slots, walk::offset_in(path)).collect();
        let found = children
            .par_iter()
            .map(|child| self.child(directory, child, must_go))
            .collect::<Result<Vec<_>>>()?;
        let mut findings: Vec<_> = found.into_iter().flatten().collect();
        if must_go {
            let is_foreign =
                |name: &Vec<u8>| children.binary_search_by(|child| child.name.cmp(name)).is_err();
            let foreign =
                walk::list(directory).doing(|| self.reading(path))?.into_iter().filter(is_foreign);
            findings.extend(
                foreign.map(|name| Finding { path: walk::join(path, &name), kind: Kind::Stranded }),
            );
        }
        Ok(findings)
    }

    fn child(
        &self,
        parent: &OwnedFd,
        child: &Child<'_, Slot<'_>>,
        must_go: bool,
    ) -> Result<Vec<Finding>> {
        let nodes = || {
            child
                .own
                .into_iter()
                .flat_map(|own| std::iter::once(&own.entry.node).chain(own.earlier.iter().copied()))
        };
        let wanted = child.own.filter(|own| own.is_wanted).map(|own| &own.entry.node);
        let wants_leaf = wanted.is_some_and(|node| node != &Node::Directory);
        let wants_any = wanted.is_some() || child.beneath.iter().any(|slot| slot.is_wanted);
        let may_be_directory =
            !child.beneath.is_empty() || nodes().any(|node| node == &Node::Directory);
        let finding = |kind| Finding { path: child.path.to_vec(), kind };

        let found = match look(parent, child.name, may_be_directory)
            .doing(|| self.reading(child.path))?
        {
            Found::Nothing => return Ok(Vec::from_iter(wants_any.then(|| finding(Kind::Missing)))),
            Found::Directory(directory) => {
                let mut findings =
                    self.directory(&directory, child.path, child.beneath, must_go || wants_leaf)?;
                if must_go || wants_leaf || may_be_directory && !wants_any {
                    findings.push(finding(Kind::DroppedDirectory));
                }
                findings.extend(wants_leaf.then(|| finding(Kind::Missing)));
                return Ok(findings);
            }
            Found::Other(found) => found,
        };

        let matched = self
            .identify(parent, child.name, &found, nodes())
            .doing(|| self.reading(child.path))?;
        let was_leaf = nodes().any(|node| node != &Node::Directory);
        let kind = match matched {
            Some(Node::File(_)) if matched == wanted && self.needs_writable_copy(&found) => {
                Kind::Outdated
            }
            Some(_) if matched == wanted => return Ok(Vec::new()),
            Some(_) if wants_any => Kind::Outdated,
            Some(_) => Kind::Dropped,
            None if wants_any => Kind::InTheWay { changed: self.is_known && was_leaf },
            None if must_go => Kind::Stranded,
            None if was_leaf => Kind::ChangedAndDropped,
            None => return Ok(Vec::new()),
        };
        Ok(vec![finding(kind)])
    }

    /// Which of `nodes` the thing at `name` is. A file that is still the store's own inode need not
    /// be read.
    fn identify<'n>(
        &self,
        parent: &OwnedFd,
        name: &[u8],
        found: &Stat,
        nodes: impl Iterator<Item = &'n Node>,
    ) -> io::Result<Option<&'n Node>> {
        let mut nodes: Vec<_> = nodes.collect();
        if FileType::from_raw_mode(found.st_mode).is_symlink() {
            let actual = rustix::fs::readlinkat(parent, name, Vec::new())?;
            return Ok(nodes.into_iter().find(
                |node| matches!(node, Node::Symlink(target) if target == actual.as_bytes()),
            ));
        }
        nodes.retain(|node| matches!(node, Node::File(blob) if blob.resembles(found)));
        let is_same_inode =
            |stored: Stat| (stored.st_dev, stored.st_ino) == (found.st_dev, found.st_ino);
        let linked = nodes.iter().copied().find(|node| {
            matches!(node, &&Node::File(blob) if blob.is_untouched(found) && self.checkout.store.blobs().stat(blob).is_some_and(is_same_inode))
        });
        if linked.is_some() || nodes.is_empty() {
            return Ok(linked);
        }
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let content =
            Content::read(File::from(rustix::fs::openat(parent, name, flags, Mode::empty())?))?;
        Ok(nodes
            .into_iter()
            .find(|node| matches!(node, Node::File(blob) if blob.content == content)))
    }

    fn needs_writable_copy(&self, found: &Stat) -> bool {
        self.checkout.options.link_mode.is_writable()
            && (found.st_mode & 0o200 == 0 || found.st_nlink > 1)
    }

    fn reading(&self, path: &[u8]) -> String {
        format!("read {}", self.dest.join(show(path)).display())
    }
}

enum Found {
    Nothing,
    Directory(OwnedFd),
    Other(Stat),
}

/// One system call when the guess is right.
fn look(parent: &OwnedFd, name: &[u8], guess_directory: bool) -> rustix::io::Result<Found> {
    if guess_directory && let Ok(directory) = walk::enter(parent, name) {
        return Ok(Found::Directory(directory));
    }
    match rustix::fs::statat(parent, name, AtFlags::SYMLINK_NOFOLLOW) {
        Ok(found) if FileType::from_raw_mode(found.st_mode).is_dir() => {
            walk::enter(parent, name).map(Found::Directory)
        }
        Ok(found) => Ok(Found::Other(found)),
        Err(Errno::NOENT) => Ok(Found::Nothing),
        Err(errno) => Err(errno),
    }
}
