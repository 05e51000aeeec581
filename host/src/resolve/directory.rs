//! Local directories. Their files are copied into the store, never linked or changed.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use url::Url;
use walkdir::{DirEntry, WalkDir};

use super::{Resolved, Setup, Step};
use crate::checkout::{self, Paths};
use crate::digest::Digest;
use crate::error::{ErrorKind, Result};
use crate::event::Events;
use crate::limits::Limits;
use crate::once::Memo;
use crate::policy::Policy;
use crate::source::Subdir;
use crate::store::{Content, Entry, Intake, Node, Store, Tree, TreePath, is_dot_git};
use crate::task::{self, Cancel};
use crate::{files, os};

/// What stands for the getter's name in results.
pub(super) const NAME: &str = "directory";

pub(super) struct Directories {
    store: Store,
    left_out: HashSet<PathBuf>,
    /// These may exist only because of what is left out, and must not change a tree.
    above_left_out: OnceLock<HashSet<PathBuf>>,
    policy: Policy,
    /// A directory is listed once, however many of its subdirectories are wanted.
    outlines: Memo<PathBuf, Result<Tree>>,
    limits: Limits,
    events: Events,
}

impl Directories {
    pub(super) fn new(setup: &Setup, mut left_out: HashSet<PathBuf>) -> Self {
        let (store, policy, events) =
            (setup.store.clone(), setup.policy.clone(), setup.events.clone());
        let limits = policy.limits();
        left_out.insert(files::canonical(store.root()));
        let (above_left_out, outlines) = Default::default();
        Self { store, left_out, above_left_out, outlines, policy, limits, events }
    }

    pub(super) async fn read(self: &Arc<Self>, step: &Step, path: PathBuf) -> Result<Resolved> {
        if step.source.url().query().is_some() {
            let error = ErrorKind::Invalid.error("a directory takes no query");
            return Err(error.with_help("to fetch a git repository, put `git::` before its path"));
        }
        let root = files::canonical(&path);
        let (this, at) = (self.clone(), root.clone());
        let list = task::blocking(move |cancel| this.outline(&at, cancel));
        let outline = self.outlines.get(root.clone(), list).await?;
        let (this, subdir) = (self.clone(), step.source.subdir().cloned());
        let read = task::blocking(move |cancel| this.take_in(&root, &outline, subdir, cancel));
        let (tree, fetched) = read.await?;
        Ok(Resolved { fetched, ..Resolved::stored(tree, vec![step.hop(NAME, None)]) })
    }

    /// Gives the tree, and whether the store lacked it. It has only the files that `subdir` needs:
    /// the rest of a working copy may be large, or secret.
    fn take_in(
        &self,
        root: &Path,
        outline: &Tree,
        subdir: Option<Subdir>,
        cancel: &Cancel,
    ) -> Result<(Tree, bool)> {
        let mut intake = Intake::new(&self.store, self.limits);
        let selected = checkout::select(outline, subdir.as_slice(), true, self.limits)?;
        let needed: HashSet<_> = selected.blobs().collect();
        for mut entry in Paths::of(subdir.as_ref()).needs(outline).entries_in(outline).cloned() {
            cancel.check()?;
            if let Node::File(blob) = &mut entry.node {
                if !needed.contains(blob) {
                    continue;
                }
                let file = self.open(root.join(os::path_of(entry.path.as_bytes())))?;
                blob.executable = os::stat(file.path())?.mode.is_executable();
                blob.content = intake.put_from(file)?;
            }
            intake.add(entry)?;
        }
        intake.commit()
    }

    /// A directory that policy denies may lie within one that it allows.
    fn open(&self, path: PathBuf) -> Result<fs_err::File> {
        if self.policy.restricts_sources()
            && let Ok(url) = Url::from_file_path(&path)
        {
            self.policy.check_alias(&url)?;
        }
        Ok(fs_err::File::open(path)?)
    }

    /// The directory as a tree in which each file's path stands in for its content.
    fn outline(&self, root: &Path, cancel: &Cancel) -> Result<Tree> {
        let is_content = |entry: &DirEntry| {
            let name = entry.file_name().as_encoded_bytes();
            !is_dot_git(name)
                && !name.starts_with(checkout::STAGING.as_bytes())
                && !self.left_out.contains(entry.path())
        };
        let above = || self.left_out.iter().flat_map(|it| it.ancestors()).map(Into::into).collect();
        let mut entries = Vec::new();
        for entry in WalkDir::new(root).min_depth(1).into_iter().filter_entry(is_content) {
            cancel.check()?;
            let entry = entry
                .map_err(|cause| ErrorKind::Io.error(cause).with_help("check its permissions"))?;
            let path = entry.path().strip_prefix(root).expect("the walk starts there");
            let (path, kind) = (TreePath::new(os::bytes_of(path))?, entry.file_type());
            let node =
                if kind.is_dir() && self.above_left_out.get_or_init(above).contains(entry.path()) {
                    continue;
                } else if kind.is_dir() {
                    Node::Directory
                } else if kind.is_symlink() {
                    Node::Symlink(os::bytes_of(&fs_err::read_link(entry.path())?).into())
                } else if kind.is_file() {
                    Node::File(Content { digest: Digest::of(path.as_bytes()), size: 1 }.plain())
                } else {
                    let path = entry.path().display();
                    self.events.warn(format_args!(
                        "{path} is left out: it is not a file, directory or symlink"
                    ));
                    continue;
                };
            entries.push(Entry { path, node });
            self.limits.check_size("the source", entries.len() as u64, 0)?;
        }
        Tree::new(entries)
    }
}
