//! Holding a directory to a tree and nothing more, for the user who asks for that in so many words.

use std::collections::BTreeSet;
use std::path::Path;

use rayon::prelude::*;
use walkdir::{DirEntry, WalkDir};

use super::survey::{Difference, Kind};
use super::{Checkout, Target, walk};
use crate::digest::Digest;
use crate::error::{Error, ErrorKind, Result};
use crate::os;
use crate::store::{Blob, Content, Entry, Node, Tree, TreePath, is_dot_git, show};

impl Checkout {
    /// Hashes all of `dest`, and so needs no store and no record. `None` if that gives `digest`.
    /// Otherwise the paths that differ, as far as they can be told.
    pub(crate) fn prove(&self, dest: &Path, digest: Digest) -> Result<Option<Vec<String>>> {
        let (mut found, mut paths) = self.hash(dest)?;
        if !os::HAS_EXEC_BITS
            && let Some(locked) = self.known_tree(digest)
        {
            found = with_exec_bits_of(&locked, &found)?;
        }
        if paths.is_empty() && found.digest() == digest {
            return Ok(None);
        }
        if let Some(locked) = self.known_tree(digest) {
            paths.extend(lacked_by(&found, &locked).chain(lacked_by(&locked, &found)));
        }
        Ok(Some(paths.into_iter().collect()))
    }

    /// The files in `dest` whose content `tree` does not have at their paths. Git's own do not count.
    pub(crate) fn extras(&self, dest: &Path, tree: &Tree) -> Result<Vec<String>> {
        let is_extra = |entry: &&Entry| match (&entry.node, tree.get(entry.path.as_bytes())) {
            (Node::Directory, _) => false,
            (Node::File(found), Some(Node::File(own))) => found.content != own.content,
            (found, own) => Some(found) != own,
        };
        let found = self.hash(dest)?.0;
        Ok(found.entries().iter().filter(is_extra).map(|entry| entry.path.to_string()).collect())
    }

    /// A directory as a tree, and the paths in it that no tree can have.
    fn hash(&self, dest: &Path) -> Result<(Tree, BTreeSet<String>)> {
        let _target = self.open(dest)?;
        let read = |found: &DirEntry| {
            self.cancel.check()?;
            let path = path_in(dest, found);
            let entry = TreePath::new(path.clone()).ok().zip(node_of(found)?);
            Ok(entry.map(|(path, node)| Entry { path, node }).ok_or_else(|| show(&path)))
        };
        let read: Vec<_> = beneath(dest)?.par_iter().map(read).collect::<Result<_>>()?;
        let paths: BTreeSet<_> = read.iter().filter_map(|it| it.as_ref().err().cloned()).collect();
        let found = Tree::new(read.into_iter().flatten().collect())?;
        Ok((found, paths))
    }
}

impl Target<'_> {
    /// Treats all that is the user's as if `cas` had placed it, and gives the files that this dooms.
    pub(super) fn disown(&self, differences: &mut Vec<Difference>) -> Result<Vec<String>> {
        if let Some(clone) = differences.iter().find_map(|it| it.clone.as_ref()) {
            return Err(refuse_clone(&self.dest.join(show(clone))));
        }
        let mut discarded = Vec::new();
        for difference in std::mem::take(differences) {
            let is_directory = || self.dest.join(os::path_of(&difference.path)).symlink_metadata();
            let kind = match difference.kind {
                Kind::InTheWay { .. } => Kind::Outdated,
                Kind::Foreign { .. } | Kind::Stranded if is_directory()?.is_dir() => {
                    for inner in self.doomed_in(&difference)? {
                        discarded
                            .extend((inner.kind == Kind::Discarded).then(|| show(&inner.path)));
                        differences.push(inner);
                    }
                    differences.push(Difference { kind: Kind::DroppedDirectory, ..difference });
                    continue;
                }
                Kind::Foreign { .. } | Kind::Stranded | Kind::ChangedAndDropped => Kind::Discarded,
                _ => {
                    differences.push(difference);
                    continue;
                }
            };
            discarded.push(show(&difference.path));
            differences.push(Difference { kind, ..difference });
        }
        Ok(discarded)
    }

    fn doomed_in(&self, directory: &Difference) -> Result<Vec<Difference>> {
        let top = self.dest.join(os::path_of(&directory.path));
        let doom = |found: DirEntry| {
            if is_dot_git(found.file_name().as_encoded_bytes()) {
                return Err(refuse_clone(found.path().parent().unwrap_or(&top)));
            }
            let path = walk::join(&directory.path, &path_in(&top, &found));
            let is_directory = found.file_type().is_dir();
            let kind = if is_directory { Kind::DroppedDirectory } else { Kind::Discarded };
            Ok(Difference { path, kind, modified: None, clone: None })
        };
        // Backwards, so that a directory comes after all that is in it.
        beneath(&top)?.into_iter().rev().map(doom).collect()
    }
}

/// All that is in a directory, but of a `.git` only the name.
fn beneath(directory: &Path) -> Result<Vec<DirEntry>> {
    let is_outside_git = |found: &DirEntry| {
        let parent = found.path().parent().and_then(Path::file_name).unwrap_or_default();
        found.depth() == 1 || !is_dot_git(parent.as_encoded_bytes())
    };
    let found = WalkDir::new(directory).min_depth(1).sort_by_file_name().into_iter();
    let unreadable = |cause| ErrorKind::Io.error(cause).with_help("check its permissions");
    found.filter_entry(is_outside_git).map(|found| found.map_err(unreadable)).collect()
}

fn path_in(directory: &Path, found: &DirEntry) -> Vec<u8> {
    os::bytes_of(found.path().strip_prefix(directory).expect("the walk starts there"))
}

/// `None` for what no tree can hold, such as a socket.
fn node_of(found: &DirEntry) -> Result<Option<Node>> {
    let (path, kind) = (found.path(), found.file_type());
    if kind.is_symlink() {
        return Ok(Some(Node::Symlink(os::bytes_of(&fs_err::read_link(path)?).into())));
    }
    if !kind.is_file() {
        return Ok(kind.is_dir().then_some(Node::Directory));
    }
    let content = Content::read(fs_err::File::open(path)?)?;
    Ok(Some(Node::File(Blob { content, executable: os::stat(path)?.mode.is_executable() })))
}

fn with_exec_bits_of(locked: &Tree, found: &Tree) -> Result<Tree> {
    let mut entries = found.entries().to_vec();
    for Entry { path, node } in &mut entries {
        if let (Node::File(own), Some(Node::File(other))) = (node, locked.get(path.as_bytes())) {
            own.executable = other.executable;
        }
    }
    Tree::new(entries)
}

/// The entries of `other` that `tree` does not have just so.
fn lacked_by<'a>(tree: &'a Tree, other: &'a Tree) -> impl Iterator<Item = String> + 'a {
    other.entries().iter().filter_map(|Entry { path, node }| match node {
        _ if tree.get(path.as_bytes()) == Some(node) => None,
        Node::Directory => tree.beneath(path.as_bytes()).is_empty().then(|| format!("{path}/")),
        _ => Some(path.to_string()),
    })
}

fn refuse_clone(clone: &Path) -> Error {
    let clone = clone.components().as_path();
    ErrorKind::Conflict
        .error(format!("{} is a git clone, which --exact never touches", clone.display()))
        .with_help("move it away")
}
