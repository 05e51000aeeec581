//! Seeing a flat, sorted list of paths as directories.

use crate::store::{Entry, Node};

/// One name in a directory of a tree.
#[derive(Clone, Copy)]
pub(super) struct Child<'a> {
    pub(super) name: &'a [u8],
    pub(super) path: &'a [u8],
    /// A directory with something in it is a [`Node::Directory`] too.
    pub(super) node: &'a Node,
    pub(super) beneath: &'a [Entry],
}

impl<'a> Child<'a> {
    /// The root of a tree with these entries.
    pub(super) fn root(beneath: &'a [Entry]) -> Self {
        Self { name: b"", path: b"", node: &Node::Directory, beneath }
    }

    pub(super) fn is_directory(&self) -> bool {
        *self.node == Node::Directory
    }

    pub(super) fn children(&self) -> impl Iterator<Item = Child<'a>> + use<'a> {
        children(self.beneath, self.path)
    }
}

/// Splits the entries beneath a directory by their next name.
pub(super) fn children<'a>(
    mut entries: &'a [Entry],
    directory: &[u8],
) -> impl Iterator<Item = Child<'a>> + use<'a> {
    let offset = offset_in(directory);
    std::iter::from_fn(move || {
        let (first, rest) = entries.split_first()?;
        let whole = first.path.as_bytes();
        let name = whole[offset..].split(|&byte| byte == b'/').next()?;
        let path = &whole[..offset + name.len()];
        if path == whole {
            entries = rest;
            return Some(Child { name, path, node: &first.node, beneath: &[] });
        }
        let beneath;
        (beneath, entries) =
            entries.split_at(entries.partition_point(|it| it.path.is_beneath(path)));
        Some(Child { name, path, node: &Node::Directory, beneath })
    })
}

/// Where the names in `directory` start in a path.
pub(super) fn offset_in(directory: &[u8]) -> usize {
    if directory.is_empty() { 0 } else { directory.len() + 1 }
}

pub(super) fn join(directory: &[u8], name: &[u8]) -> Vec<u8> {
    if directory.is_empty() { name.to_vec() } else { [directory, b"/", name].concat() }
}

/// A path's directory, and its last name.
pub(super) fn split(path: &[u8]) -> (&[u8], &[u8]) {
    let directory = &path[..path.iter().rposition(|&byte| byte == b'/').unwrap_or(0)];
    (directory, &path[offset_in(directory)..])
}
