//! Making entries in a directory where nothing stands in their way.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rayon::prelude::*;
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use unicode_normalization::UnicodeNormalization;

use super::walk::{self, Child};
use super::{Checkout, Fault, LinkMode};
use crate::error::{Error, ErrorKind};
use crate::store::{Blob, Condition, Entry, Node, Tree, show};

pub(super) struct Filler<'a> {
    checkout: &'a Checkout<'a>,
    tree: &'a Tree,
    dest: &'a Path,
    /// Set once linking or cloning has failed in a way that it would again.
    copy_only: AtomicBool,
}

impl<'a> Filler<'a> {
    pub(super) fn new(checkout: &'a Checkout<'a>, tree: &'a Tree, dest: &'a Path) -> Self {
        Self { checkout, tree, dest, copy_only: AtomicBool::new(false) }
    }

    /// Makes `entries` in `directory`. Their names in it start at `offset` in their paths.
    pub(super) fn fill(
        &self,
        directory: &OwnedFd,
        entries: &[Entry],
        offset: usize,
    ) -> Result<(), Fault> {
        // Writers in one directory take turns in the kernel, so only subdirectories are shared out.
        let (leaves, branches): (Vec<_>, Vec<_>) =
            walk::children(entries, offset).partition(|child| child.own.is_some());
        let make = |child: &Child<'_, Entry>| {
            self.make(
                directory,
                child.name,
                child.path,
                child.own.map(|own| &own.node),
                child.beneath,
            )
        };
        leaves.iter().try_for_each(make)?;
        match branches.as_slice() {
            [] | [_] => branches.iter().try_for_each(make),
            _ => branches.par_iter().try_for_each(make),
        }
    }

    /// Makes what the tree has at `path`, as `name` in `directory`.
    pub(super) fn make_path(
        &self,
        directory: &OwnedFd,
        name: &[u8],
        path: &[u8],
    ) -> Result<(), Fault> {
        self.make(directory, name, path, self.tree.get(path), self.tree.beneath(path))
    }

    fn make(
        &self,
        directory: &OwnedFd,
        name: &[u8],
        path: &[u8],
        node: Option<&Node>,
        beneath: &[Entry],
    ) -> Result<(), Fault> {
        self.checkout.cancel.check()?;
        let failed = |cause: io::Error| Fault::from(self.explain(path, cause));
        match node {
            Some(&Node::File(blob)) if blob.content.size == 0 => {
                self.create(directory, name, blob).map(drop).map_err(failed)
            }
            Some(&Node::File(blob)) => {
                match self.checkout.store.blobs().prepare(blob)? {
                    Condition::Missing => Err(Fault::BlobMissing),
                    condition => self.file(directory, name, blob, condition).map_err(|cause| {
                        match cause.kind() {
                            io::ErrorKind::NotFound => Fault::BlobMissing,
                            _ => failed(cause),
                        }
                    }),
                }
            }
            Some(Node::Symlink(target)) => rustix::fs::symlinkat(&target[..], directory, name)
                .map_err(|errno| failed(errno.into())),
            Some(Node::Nested(_)) => Err(ErrorKind::Mismatch
                .error("the tree is a listing, not a source's whole content")
                .into()),
            Some(Node::Directory) | None => {
                let made = rustix::fs::mkdirat(directory, name, Mode::from_raw_mode(0o777));
                let inner = made
                    .and_then(|()| walk::enter(directory, name))
                    .map_err(|errno| failed(errno.into()))?;
                self.fill(&inner, beneath, walk::offset_in(path))
            }
        }
    }

    fn file(
        &self,
        directory: &OwnedFd,
        name: &[u8],
        blob: Blob,
        condition: Condition,
    ) -> io::Result<()> {
        let blobs = self.checkout.store.blobs();
        let mode = self.checkout.options.link_mode;
        if mode == LinkMode::Hardlink
            && condition == Condition::Linkable
            && !self.copy_only.load(Relaxed)
        {
            let linked = match blobs.link(blob, directory, name) {
                Err(Errno::MLINK) if blobs.renew(blob).is_ok() => blobs.link(blob, directory, name),
                linked => linked,
            };
            match linked {
                Err(Errno::MLINK) => self.warn("hard-link", Errno::MLINK),
                Err(
                    errno @ (Errno::XDEV
                    | Errno::PERM
                    | Errno::ACCESS
                    | Errno::NOTSUP
                    | Errno::NOSYS
                    | Errno::ROFS),
                ) => {
                    self.copy_only.store(true, Relaxed);
                    self.warn("hard-link", errno);
                }
                linked => return Ok(linked?),
            }
        }
        let (mut from, mut to) = (blobs.read(blob)?, self.create(directory, name, blob)?);
        if matches!(mode, LinkMode::Reflink | LinkMode::Mutable) && !self.copy_only.load(Relaxed) {
            let Err(errno) = reflink(&from, &to) else { return Ok(()) };
            self.copy_only.store(true, Relaxed);
            if mode == LinkMode::Reflink {
                self.warn("reflink", errno);
            }
        }
        io::copy(&mut from, &mut to).map(drop)
    }

    fn create(&self, directory: &OwnedFd, name: &[u8], blob: Blob) -> io::Result<File> {
        let write = Mode::from_raw_mode(if self.checkout.options.link_mode.is_writable() {
            0o222
        } else {
            0
        });
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        Ok(rustix::fs::openat(directory, name, flags, blob.mode() | write)?.into())
    }

    fn warn(&self, verb: &str, errno: Errno) {
        let (store, cause) = (self.checkout.store.root().display(), io::Error::from(errno));
        self.checkout
            .events
            .warn(format_args!("cannot {verb} from {store}, so files are copied: {cause}"));
    }

    /// The directory was empty, so a name that is taken must be one that the filesystem folds.
    fn explain(&self, path: &[u8], cause: io::Error) -> Error {
        match (cause.kind() == io::ErrorKind::AlreadyExists)
            .then(|| check_distinct(self.tree, path))
        {
            Some(Err(collision)) => collision,
            _ => Error::from(cause)
                .context(format_args!("cannot create {}", self.dest.join(show(path)).display())),
        }
    }
}

/// Fails if the tree has a sibling of `path` that a filesystem may take for the same name.
pub(super) fn check_distinct(tree: &Tree, path: &[u8]) -> Result<(), Error> {
    let fold = |path: &[u8]| String::from_utf8_lossy(path).to_lowercase().nfc().collect::<String>();
    let parent = &path[..path.iter().rposition(|&byte| byte == b'/').unwrap_or(0)];
    let mut siblings = walk::children(tree.beneath(parent), walk::offset_in(parent));
    match siblings.find(|other| other.path != path && fold(other.path) == fold(path)) {
        Some(other) => Err(ErrorKind::Conflict
            .error(format!(
                "the source has both `{}` and `{}`, which this filesystem cannot tell apart",
                show(other.path),
                show(path)
            ))
            .with_help("use a case-sensitive filesystem, or fetch a //subdirectory without them")),
        None => Ok(()),
    }
}

#[cfg(target_os = "linux")]
fn reflink(from: &File, to: &File) -> rustix::io::Result<()> {
    rustix::fs::ioctl_ficlone(to, from)
}

#[cfg(not(target_os = "linux"))]
fn reflink(_: &File, _: &File) -> rustix::io::Result<()> {
    Err(Errno::NOTSUP)
}

#[cfg(test)]
mod tests {
    use super::check_distinct;
    use crate::store::tree;

    #[test]
    fn names_that_fold_together_are_both_named() {
        let tree = tree(&["d/A/x", "d/a", "d/b", "e\u{301}", "\u{e9}"]).unwrap();
        let error = check_distinct(&tree, b"d/a").unwrap_err().to_string();
        assert_eq!(
            error,
            "the source has both `d/A` and `d/a`, which this filesystem cannot tell apart"
        );
        assert!(check_distinct(&tree, "\u{e9}".as_bytes()).is_err());
        assert!(check_distinct(&tree, b"d/b").is_ok());
    }
}
