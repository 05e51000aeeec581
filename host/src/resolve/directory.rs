//! Local directories. Their files are copied into the store, never linked or changed.

use std::collections::HashSet;
use std::path::PathBuf;

use walkdir::{DirEntry, WalkDir};

use super::{Job, Resolved, Run};
use crate::checkout;
use crate::error::{ErrorKind, Result};
use crate::event::Events;
use crate::policy::Limits;
use crate::source::Subdir;
use crate::store::{Content, Digest, Entry, Intake, Node, Tree, TreePath, is_dot_git};
use crate::task::{self, Cancel};
use crate::{files, os};

/// What stands for the getter's name in results.
pub(super) const NAME: &str = "directory";

impl Run {
    pub(super) async fn read_directory(&self, job: &Job, path: PathBuf) -> Result<Resolved> {
        if job.source.url().query().is_some() {
            let error = ErrorKind::Invalid.error("a directory takes no query");
            return Err(error.with_help("to fetch a git repository, put `git::` before its path"));
        }
        let root = files::canonical(&path);
        let own = [Some(self.store.root()), self.cas.0.records.root()];
        let left_out = self
            .targets
            .iter()
            .cloned()
            .chain(own.into_iter().flatten().map(files::canonical))
            .collect();
        let (limits, events) = (self.cas.0.limits, self.cas.0.events.clone());
        let directory = Directory { root, left_out, limits, events };
        let (store, subdir) = (self.store.clone(), job.source.subdir().cloned());
        let read = task::blocking(move |cancel| {
            directory.read(subdir, Intake::new(&store, limits), cancel)
        });
        let (tree, is_new) = read.await?;
        Ok(Resolved {
            tree,
            subdirs: Vec::new(),
            trail: vec![job.hop(NAME, None)],
            basis: Vec::new(),
            fetched: is_new,
        })
    }
}

struct Directory {
    root: PathBuf,
    left_out: HashSet<PathBuf>,
    limits: Limits,
    events: Events,
}

impl Directory {
    /// Gives the tree, and whether the store lacked it. It has only the files that `subdir` needs:
    /// the rest of a working copy may be large, or secret.
    fn read(
        &self,
        subdir: Option<Subdir>,
        mut intake: Intake,
        cancel: &Cancel,
    ) -> Result<(Tree, bool)> {
        let outline = self.outline(cancel)?;
        let selected = checkout::select(&outline, subdir.as_slice(), true, self.limits)?;
        let needed: HashSet<_> = selected.blobs().collect();
        for mut entry in outline.entries().iter().cloned() {
            cancel.check()?;
            if let Node::File(blob) = &mut entry.node {
                if !needed.contains(blob) {
                    continue;
                }
                let file = fs_err::File::open(self.root.join(os::path_of(entry.path.as_bytes())))?;
                blob.executable = os::stat(file.path())?.mode.is_executable();
                blob.content = intake.put_from(file)?;
            }
            intake.add(entry)?;
        }
        intake.commit()
    }

    /// The directory as a tree in which each file's path stands in for its content.
    fn outline(&self, cancel: &Cancel) -> Result<Tree> {
        let is_content = |entry: &DirEntry| {
            let name = entry.file_name().as_encoded_bytes();
            !is_dot_git(name)
                && !name.starts_with(checkout::STAGING.as_bytes())
                && !self.left_out.contains(entry.path())
        };
        // Such a directory may exist only because of what is left out, and must not change the tree.
        let leads_to_left_out: HashSet<_> =
            self.left_out.iter().flat_map(|path| path.ancestors()).collect();
        let mut entries = Vec::new();
        for entry in WalkDir::new(&self.root).min_depth(1).into_iter().filter_entry(is_content) {
            cancel.check()?;
            let entry = entry
                .map_err(|cause| ErrorKind::Io.error(cause).with_help("check its permissions"))?;
            let path = entry.path().strip_prefix(&self.root).expect("the walk starts there");
            let (path, kind) =
                (TreePath::new(path.as_os_str().as_encoded_bytes().to_vec())?, entry.file_type());
            let node = if kind.is_dir() && leads_to_left_out.contains(entry.path()) {
                continue;
            } else if kind.is_dir() {
                Node::Directory
            } else if kind.is_symlink() {
                Node::Symlink(
                    fs_err::read_link(entry.path())?.into_os_string().into_encoded_bytes().into(),
                )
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
