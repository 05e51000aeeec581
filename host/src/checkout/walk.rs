//! Seeing a flat, sorted list of paths as directories, and opening those on disk.

use std::os::fd::{AsFd, OwnedFd};

use rustix::fs::{Mode, OFlags};

use crate::store::{Entry, TreePath};

/// Anything that is sorted by a path.
pub(super) trait HasPath {
    fn path(&self) -> &TreePath;
}

impl HasPath for Entry {
    fn path(&self) -> &TreePath {
        &self.path
    }
}

/// One name in a directory.
pub(super) struct Child<'a, T> {
    pub(super) name: &'a [u8],
    pub(super) path: &'a [u8],
    /// The item with just this path.
    pub(super) own: Option<&'a T>,
    pub(super) beneath: &'a [T],
}

/// Splits the items beneath a directory by the name that starts at `offset` in their paths.
pub(super) fn children<T: HasPath>(
    mut items: &[T],
    offset: usize,
) -> impl Iterator<Item = Child<'_, T>> {
    std::iter::from_fn(move || {
        let first = items.first()?;
        let whole = first.path().as_bytes();
        let name = whole[offset..].split(|&byte| byte == b'/').next()?;
        let path = &whole[..offset + name.len()];
        let own = (path == whole).then_some(first);
        let rest = &items[usize::from(own.is_some())..];
        let beneath;
        (beneath, items) =
            rest.split_at(rest.iter().take_while(|item| item.path().is_beneath(path)).count());
        Some(Child { name, path, own, beneath })
    })
}

/// Where the names in `directory` start in a path.
pub(super) fn offset_in(directory: &[u8]) -> usize {
    if directory.is_empty() { 0 } else { directory.len() + 1 }
}

pub(super) fn join(directory: &[u8], name: &[u8]) -> Vec<u8> {
    if directory.is_empty() { name.to_vec() } else { [directory, b"/", name].concat() }
}

/// Opens a directory by one name, which may not be a symlink.
pub(super) fn enter(parent: impl AsFd, name: &[u8]) -> rustix::io::Result<OwnedFd> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    rustix::fs::openat(parent, name, flags, Mode::empty())
}

/// The names in an open directory.
pub(super) fn list(directory: impl AsFd) -> rustix::io::Result<Vec<Vec<u8>>> {
    let names = rustix::fs::Dir::read_from(directory)?
        .map(|entry| Ok(entry?.file_name().to_bytes().to_vec()));
    names.filter(|name| !matches!(name.as_deref(), Ok(b"." | b".."))).collect()
}
