//! Comparing a directory with the tree that it should hold, and with those that `cas` put there.
//! Nothing is changed.

use std::collections::BTreeMap;
use std::io;
use std::time::SystemTime;

use rayon::prelude::*;

use super::spelling::{self, Names};
use super::walk::{self, Child};
use super::{Checkout, STAGING, Target, marks};
use crate::error::{Doing, Result};
use crate::os::{Dir, FileKind, Stat};
use crate::store::{Content, Node, Tree, show};

/// One difference. A survey lists them in an order in which they can be acted on.
#[derive(Clone, Debug)]
pub(super) struct Difference {
    pub(super) path: Vec<u8>,
    pub(super) kind: Kind,
    /// The date of what is there.
    pub(super) modified: Option<SystemTime>,
    /// The innermost directory on its path that has a `.git`.
    pub(super) clone: Option<Vec<u8>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// Nothing is there, or will be by then, and the tree has something.
    Missing,
    /// An earlier tree's file is there, and this one has something else.
    Outdated,
    /// An earlier tree's file, which this one lacks.
    Dropped,
    /// An earlier tree's directory, which goes if it ends up empty.
    DroppedDirectory,
    /// An earlier tree had another spelling, which the filesystem takes for the same name.
    Respelled { from: Vec<u8> },
    /// The user's file, changed or foreign, stands where the tree has something.
    InTheWay { changed: bool },
    /// The user changed a file that this tree lacks.
    ChangedAndDropped,
    /// The user's file is in a directory that has to make way for a file.
    Stranded,
    /// The user's file or directory, which is in nobody's way.
    Foreign { is_directory: bool },
    /// The user's file, which an exact checkout deletes.
    Discarded,
}

impl Kind {
    pub(super) fn brings_something(&self) -> bool {
        matches!(self, Self::Missing | Self::Outdated | Self::InTheWay { .. })
    }
}

/// What the trees have for one name on disk.
#[derive(Default)]
struct Slot<'a> {
    wanted: Option<Child<'a>>,
    earlier: Vec<Child<'a>>,
}

/// The directory that is being looked at.
#[derive(Clone, Copy)]
struct Place<'a> {
    directory: &'a Dir,
    path: &'a [u8],
    /// It has to end up empty.
    must_go: bool,
    clone: Option<&'a [u8]>,
}

struct Survey<'a> {
    checkout: &'a Checkout,
    target: &'a Target<'a>,
    is_known: bool,
}

impl Checkout {
    /// `placed` are the trees whose files `cas` may have put in the target.
    pub(super) fn survey(
        &self,
        target: &Target<'_>,
        tree: &Tree,
        placed: &[Tree],
    ) -> Result<Vec<Difference>> {
        let earlier = placed.iter().filter(|earlier| earlier.digest() != tree.digest());
        let slot = Slot {
            wanted: Some(Child::root(tree.entries())),
            earlier: earlier.map(|earlier| Child::root(earlier.entries())).collect(),
        };
        let place = Place { directory: &target.root, path: b"", must_go: false, clone: None };
        Survey { checkout: self, target, is_known: !placed.is_empty() }
            .directory(place, None, &slot)
    }
}

impl Survey<'_> {
    fn directory(
        &self,
        mut place: Place<'_>,
        listed: Listed,
        own: &Slot<'_>,
    ) -> Result<Vec<Difference>> {
        self.checkout.cancel.check()?;
        let listed = listed.map_or_else(|| place.directory.list(), Ok);
        let mut listed = listed.doing(|| self.reading(place.path))?;
        let is_own = |name: &[u8]| place.path.is_empty() && name == STAGING.as_bytes();
        listed.retain(|name| match self.checkout.options.exact {
            true => !is_own(name),
            false => place.must_go || !name.starts_with(STAGING.as_bytes()),
        });
        if listed.iter().any(|name| name == b".git") {
            place.clone = Some(place.path);
        }

        let names = Names::new(place.directory, &listed);
        let mut slots: BTreeMap<_, Slot<'_>> =
            listed.iter().map(|name| (&name[..], Slot::default())).collect();
        for child in own.wanted.iter().flat_map(Child::children) {
            let slot = slots.entry(names.listed_as(child.name)).or_default();
            if let Some(twin) = slot.wanted.replace(child) {
                return Err(spelling::collision(twin.path, child.path));
            }
        }
        for child in own.earlier.iter().flat_map(Child::children) {
            slots.entry(names.listed_as(child.name)).or_default().earlier.push(child);
        }
        let found = slots.par_iter().map(|(name, slot)| self.child(place, name, slot));
        Ok(found.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }

    fn child(&self, place: Place<'_>, name: &[u8], slot: &Slot<'_>) -> Result<Vec<Difference>> {
        let path =
            || slot.wanted.map_or_else(|| walk::join(place.path, name), |it| it.path.to_vec());
        let clone = || place.clone.map(<[u8]>::to_vec);
        let difference =
            |kind, modified| Difference { path: path(), kind, modified, clone: clone() };
        let foreign = |is_directory| match place.must_go {
            true => difference(Kind::Stranded, None),
            false => difference(Kind::Foreign { is_directory }, None),
        };
        let was_directory = slot.earlier.iter().any(Child::is_directory);
        let wants_directory = slot.wanted.is_some_and(|wanted| wanted.is_directory());
        let wants_leaf = slot.wanted.is_some() && !wants_directory;

        let found = look(place.directory, name, was_directory || wants_directory);
        let mut differences = Vec::new();
        match found.doing(|| self.reading(&path()))? {
            Found::Nothing => {
                return Ok(Vec::from_iter(slot.wanted.map(|_| difference(Kind::Missing, None))));
            }
            Found::Directory(..) if slot.wanted.is_none() && !was_directory => {
                differences.push(foreign(true));
            }
            Found::Directory(inner, _) if !wants_directory && marks::is_clone(&inner) => {
                differences.push(if wants_leaf {
                    difference(Kind::Stranded, None)
                } else {
                    foreign(true)
                });
            }
            Found::Directory(inner, listed) => {
                let (path, must_go) = (path(), place.must_go || wants_leaf);
                let inner = Place { directory: &inner, path: &path, must_go, ..place };
                differences = self.directory(inner, listed, slot)?;
                differences
                    .extend((!wants_directory).then(|| difference(Kind::DroppedDirectory, None)));
                differences.extend(wants_leaf.then(|| difference(Kind::Missing, None)));
            }
            Found::Other(found) => {
                let kind = self.file(place, name, slot, &found).doing(|| self.reading(&path()))?;
                differences.extend(kind.map(|kind| difference(kind, Some(found.modified))));
            }
        }
        let was_spelled_otherwise = |new: &[u8]| slot.earlier.iter().any(|old| old.name != new);
        if slot.wanted.is_some_and(|new| new.name != name && was_spelled_otherwise(new.name)) {
            differences.insert(0, difference(Kind::Respelled { from: name.to_vec() }, None));
        }
        Ok(differences)
    }

    /// Judges what is not a directory. `None` if it is right.
    fn file(
        &self,
        place: Place<'_>,
        name: &[u8],
        slot: &Slot<'_>,
        found: &Stat,
    ) -> io::Result<Option<Kind>> {
        let leaves = slot.wanted.iter().chain(&slot.earlier).filter(|child| !child.is_directory());
        let nodes: Vec<_> = leaves.map(|child| child.node).collect();
        let matched = self.identify(place.directory, name, found, &nodes)?;
        if matched.is_some() && matched == slot.wanted.map(|wanted| wanted.node) {
            let must_be_copied = self.checkout.options.link_mode.is_writable()
                && found.kind == FileKind::File
                && (!found.mode.is_writable() || found.links > 1);
            return Ok(must_be_copied.then_some(Kind::Outdated));
        }
        // A clone's own files may well equal a tree's, so there a file needs a date of ours too.
        let is_torn = |node: &&Node| {
            let blobs = self.checkout.store.blobs();
            matches!(node, &&Node::File(blob) if marks::is_torn(place.directory, name, found, blob, blobs))
        };
        let is_ours = match matched {
            Some(node) => place.clone.is_none() || marks::has_our_date(found, node),
            None => nodes.iter().any(is_torn),
        };
        let is_changed = !nodes.is_empty() && matched.is_none();
        Ok(Some(match (is_ours, slot.wanted) {
            (true, Some(_)) => Kind::Outdated,
            (true, None) => Kind::Dropped,
            (false, Some(_)) => Kind::InTheWay { changed: self.is_known && is_changed },
            (false, None) if place.must_go => Kind::Stranded,
            (false, None) if is_changed => Kind::ChangedAndDropped,
            (false, None) => Kind::Foreign { is_directory: false },
        }))
    }

    /// Which of `nodes` the thing at `name` is. A file that is still the store's own need not be read.
    fn identify<'n>(
        &self,
        parent: &Dir,
        name: &[u8],
        found: &Stat,
        nodes: &[&'n Node],
    ) -> io::Result<Option<&'n Node>> {
        if found.kind == FileKind::Symlink {
            let actual = Node::Symlink(parent.read_link(name)?.into());
            return Ok(nodes.iter().copied().find(|&node| *node == actual));
        }
        let alike = nodes.iter().filter_map(|&node| match *node {
            Node::File(blob) if blob.resembles(found) => Some((node, blob)),
            _ => None,
        });
        let blobs = self.checkout.store.blobs();
        let linked = alike.clone().find(|&(_, blob)| blobs.is_link_to(blob, found));
        if linked.is_some() || alike.clone().next().is_none() {
            return Ok(linked.map(|(node, _)| node));
        }
        let content = Content::read(parent.read(name)?)?;
        Ok(alike.clone().find(|(_, blob)| blob.content == content).map(|(node, _)| node))
    }

    fn reading(&self, path: &[u8]) -> String {
        format!("read {}", self.target.dest.join(show(path)).display())
    }
}

/// A directory's names, if they have been read.
type Listed = Option<Vec<Vec<u8>>>;

enum Found {
    Nothing,
    Directory(Dir, Listed),
    Other(Stat),
}

/// A right guess saves a system call. A directory that no tree has is not read.
fn look(parent: &Dir, name: &[u8], guess_directory: bool) -> io::Result<Found> {
    if guess_directory && let Ok((directory, names)) = parent.enter_and_list(name) {
        return Ok(Found::Directory(directory, Some(names)));
    }
    match parent.stat(name)? {
        Some(found) if found.kind == FileKind::Directory => {
            Ok(Found::Directory(parent.enter(name)?, None))
        }
        found => Ok(found.map_or(Found::Nothing, Found::Other)),
    }
}
