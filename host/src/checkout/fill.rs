//! Making entries in a directory where nothing stands in their way.

use std::fs::File;
use std::io::{self, ErrorKind as Cause};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::SystemTime;

use rayon::prelude::*;

use super::dating::Dating;
use super::staging::Staging;
use super::walk::{self, Child};
use super::{Checkout, Fault, LinkMode, directory_at, spelling};
use crate::digest::Digest;
use crate::error::{Error, ErrorKind};
use crate::os::{self, Dir, FileKind, Mode};
use crate::store::{Blob, Condition, Node, Tree, date, show};

pub(super) struct Filler<'a> {
    checkout: &'a Checkout,
    tree: &'a Tree,
    dest: &'a Path,
    dating: &'a Dating<'a>,
    /// The mode of a new directory here, which shows whom the umask lets read.
    audience: Mode,
    /// Set once linking or cloning has failed in a way that it would again.
    copy_only: AtomicBool,
}

/// Where a file is to be made.
#[derive(Clone, Copy)]
pub(super) struct Spot<'a> {
    pub(super) directory: &'a Dir,
    pub(super) name: &'a [u8],
}

impl<'a> Filler<'a> {
    pub(super) fn new(
        checkout: &'a Checkout,
        tree: &'a Tree,
        dest: &'a Path,
        dating: &'a Dating<'a>,
        staging: &Staging,
    ) -> Self {
        let (audience, copy_only) = (staging.stat.mode, AtomicBool::new(false));
        Self { checkout, tree, dest, dating, audience, copy_only }
    }

    /// Makes all that is beneath `parent` in `directory`.
    pub(super) fn fill(&self, directory: &Dir, parent: Child<'_>) -> Result<(), Fault> {
        // Writers in one directory take turns in the kernel, so only subdirectories are shared out.
        let (leaves, branches): (Vec<_>, Vec<_>) =
            parent.children().partition(|child| child.beneath.is_empty());
        let make = |child: &Child<'_>| self.make(directory, *child);
        leaves.iter().try_for_each(make)?;
        match branches.as_slice() {
            [] | [_] => branches.iter().try_for_each(make),
            _ => branches.par_iter().try_for_each(make),
        }
    }

    pub(super) fn make(&self, directory: &Dir, child: Child<'_>) -> Result<(), Fault> {
        self.checkout.cancel.check()?;
        let (name, new_date) = (child.name, self.dating.new_date(&child));
        let at = Spot { directory, name };
        let failed = |cause: io::Error| Fault::from(self.explain(child.path, cause));
        match child.node {
            &Node::File(blob) if blob.content.size == 0 => {
                self.copy(at, blob, new_date).map_err(failed)
            }
            &Node::File(blob) => {
                let may_link = new_date.is_none() && !self.copy_only.load(Relaxed);
                let mode = may_link.then(|| self.mode(blob));
                let made = match self.checkout.store.blobs().prepare(blob, mode)? {
                    Condition::Missing => return Err(Fault::BlobMissing),
                    Condition::Linkable if may_link => self.link(at, blob),
                    _ => self.copy_once(at, blob, new_date),
                };
                made.map_err(|cause| match cause.kind() {
                    Cause::NotFound => Fault::BlobMissing,
                    _ => failed(cause),
                })
            }
            Node::Symlink(target) => {
                let date = new_date.unwrap_or_else(|| date::of(Digest::of(target)));
                directory
                    .symlink(name, target, || self.kind_behind(child.path), date)
                    .map_err(failed)
            }
            Node::Nested(_) => Err(ErrorKind::Mismatch
                .error("the tree is a listing, not a source's whole content")
                .into()),
            Node::Directory => {
                let inner = directory.make_dir(name).and_then(|()| directory.enter(name));
                self.fill(&inner.map_err(failed)?, child)
            }
        }
    }

    fn link(&self, at: Spot<'_>, blob: Blob) -> io::Result<()> {
        let Err(cause) = self.checkout.store.blobs().link(blob, at.directory, at.name) else {
            return Ok(());
        };
        match cause.kind() {
            Cause::TooManyLinks => {}
            Cause::CrossesDevices
            | Cause::PermissionDenied
            | Cause::Unsupported
            | Cause::ReadOnlyFilesystem => self.copy_only.store(true, Relaxed),
            _ => return Err(cause),
        }
        self.warn("hard-link", &cause);
        self.copy(at, blob, None)
    }

    /// A read-only copy with a new date serves all of the command's targets.
    fn copy_once(&self, at: Spot<'_>, blob: Blob, date: Option<SystemTime>) -> io::Result<()> {
        let Checkout { batch, store, options, .. } = self.checkout;
        let copy = || self.copy(at, blob, date);
        match date.filter(|_| !options.link_mode.is_writable()) {
            Some(date) => batch.share(store, (blob, self.mode(blob), date), at, copy),
            None => copy(),
        }
    }

    fn copy(&self, at: Spot<'_>, blob: Blob, new_date: Option<SystemTime>) -> io::Result<()> {
        let link_mode = self.checkout.options.link_mode;
        let mode = if link_mode.is_writable() { blob.mode().writable() } else { blob.mode() };
        let to = match blob.content.size {
            0 => at.directory.create(at.name, mode)?,
            _ => self.create_from(at, mode, self.checkout.store.blobs().read(blob)?)?,
        };
        // Some shared folders let nobody set a date, and the file then has the present one.
        let _ = to.set_modified(new_date.unwrap_or_else(|| blob.date()));
        Ok(())
    }

    fn create_from(&self, at: Spot<'_>, mode: Mode, mut from: File) -> io::Result<File> {
        let link_mode = self.checkout.options.link_mode;
        let mut to = match link_mode == LinkMode::Copy || self.copy_only.load(Relaxed) {
            true => at.directory.create(at.name, mode)?,
            false => match at.directory.create_clone(at.name, mode, &from)? {
                (clone, Ok(())) => return Ok(clone),
                (empty, Err(cause)) => {
                    // Hard links may work where reflinks do not.
                    self.copy_only.fetch_or(link_mode.is_writable(), Relaxed);
                    if link_mode == LinkMode::Reflink {
                        self.warn("reflink", &cause);
                    }
                    empty
                }
            },
        };
        io::copy(&mut from, &mut to).map(|_| to)
    }

    /// What a link of the tree leads to. One that dangles counts as a file's.
    fn kind_behind(&self, link: &[u8]) -> FileKind {
        let (parent, name) = walk::split(link);
        let directory = directory_at(self.tree, parent, os::path_of(name));
        directory.map_or(FileKind::File, |_| FileKind::Directory)
    }

    fn mode(&self, blob: Blob) -> Mode {
        blob.mode().for_readers_of(self.audience)
    }

    fn warn(&self, verb: &str, cause: &io::Error) {
        let store = self.checkout.store.root().display();
        self.checkout
            .events
            .warn(format_args!("cannot {verb} from {store}, so files are copied: {cause}"));
    }

    /// The directory was empty, so a name that is taken must be one that the filesystem folds.
    fn explain(&self, path: &[u8], cause: io::Error) -> Error {
        match (cause.kind() == Cause::AlreadyExists).then(|| spelling::twin(self.tree, path)) {
            Some(Some(twin)) => spelling::collision(twin, path),
            _ => Error::from(cause)
                .context(format_args!("cannot create {}", self.dest.join(show(path)).display())),
        }
    }
}
