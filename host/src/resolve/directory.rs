//! Local directories. Their files are copied into the store, never linked or changed.

use std::collections::HashSet;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::{Job, Resolved, Run};
use crate::checkout;
use crate::error::{ErrorKind, Result};
use crate::event::Events;
use crate::files;
use crate::store::{Blob, Entry, Intake, Node, Tree, TreePath, is_dot_git};
use crate::task::{self, Cancel};

/// What stands for the getter's name in results.
pub(super) const NAME: &str = "directory";

impl Run {
    pub(super) async fn read_directory(&self, job: &Job, path: PathBuf) -> Result<Resolved> {
        if job.source.url().query().is_some() {
            let error = ErrorKind::Invalid.error("a directory takes no query");
            return Err(error.with_help("to fetch a git repository, put `git::` before its path"));
        }
        let root = files::canonical(&path);
        if self.targets.contains(&root) {
            return Err(ErrorKind::Invalid
                .error("a directory cannot be its own target")
                .with_help("choose another target"));
        }
        let mut left_out = self.targets.clone();
        left_out.insert(files::canonical(self.store.root()));
        let (intake, events) =
            (Intake::new(&self.store, self.cas.0.limits), self.cas.0.events.clone());
        let (tree, is_new) =
            task::blocking(move |cancel| read(&root, &left_out, intake, &events, cancel)).await?;
        Ok(Resolved {
            tree,
            subdirs: Vec::new(),
            trail: vec![job.hop(NAME, None)],
            basis: Vec::new(),
            fetched: is_new,
        })
    }
}

/// Gives the tree, and whether the store lacked it.
fn read(
    root: &Path,
    left_out: &HashSet<PathBuf>,
    mut intake: Intake,
    events: &Events,
    cancel: &Cancel,
) -> Result<(Tree, bool)> {
    let is_content = |entry: &DirEntry| {
        let name = entry.file_name().as_bytes();
        !is_dot_git(name)
            && !name.starts_with(checkout::STAGING.as_bytes())
            && !left_out.contains(entry.path())
    };
    // Such a directory may exist only because of what is left out, and must not change the tree.
    let leads_to_left_out: HashSet<_> = left_out.iter().flat_map(|path| path.ancestors()).collect();
    for entry in WalkDir::new(root).min_depth(1).into_iter().filter_entry(is_content) {
        cancel.check()?;
        let entry =
            entry.map_err(|cause| ErrorKind::Io.error(cause).with_help("check its permissions"))?;
        let kind = entry.file_type();
        let node = if kind.is_dir() && leads_to_left_out.contains(entry.path()) {
            continue;
        } else if kind.is_dir() {
            Node::Directory
        } else if kind.is_symlink() {
            Node::Symlink(fs_err::read_link(entry.path())?.into_os_string().into_vec().into())
        } else if kind.is_file() {
            let file = fs_err::File::open(entry.path())?;
            let executable = file.metadata()?.permissions().mode() & 0o100 != 0;
            Node::File(Blob { content: intake.put_from(file)?, executable })
        } else {
            events.warn(format_args!(
                "{} is left out: it is not a file, directory or symlink",
                entry.path().display()
            ));
            continue;
        };
        let path = entry.path().strip_prefix(root).expect("the walk starts there");
        intake.add(Entry { path: TreePath::new(path.as_os_str().as_bytes().to_vec())?, node })?;
    }
    intake.commit()
}
