//! Loading a commit's trees. Each is read and measured once however often it is used, so a small
//! repository that unfolds into a billion paths is refused before any path is made.

use std::rc::Rc;

use bstr::{BStr, ByteSlice};
use cas_getter::{ErrorKind, Result};
use gix_hash::{ObjectId, oid};
use gix_hashtable::HashMap;
use gix_object::tree::{EntryKind, EntryRef};
use gix_object::{CommitRefIter, Kind, TreeRefIter};
use gix_validate::path::component::{self, Mode, Options};

use crate::limits::{self, Limits};
use crate::repo::{Objects, invalid};

/// Directories are not files to the policy, but even a low limit must allow some.
const DIRECTORIES_ALWAYS_ALLOWED: u64 = 100_000;

/// Refuses every spelling of `.git` that some filesystem accepts, and nothing else that Linux allows.
const NAMES: Options = Options { protect_windows: false, protect_hfs: true, protect_ntfs: true };

/// Trees that are valid and within the limits. Unless the repository is partial, it has their blobs.
pub struct Trees {
    loaded: HashMap<ObjectId, (Rc<Vec<u8>>, Size)>,
    limits: Limits,
}

/// What a tree unfolds into.
#[derive(Clone, Copy, Default)]
struct Size {
    files: u64,
    directories: u64,
    depth: u64,
}

impl Trees {
    pub fn new(limits: Limits) -> Self {
        Self { loaded: HashMap::default(), limits }
    }

    pub fn load_commit(&mut self, objects: &mut Objects, commit: &oid) -> Result<()> {
        let root = root_of(objects, commit)?;
        self.load(objects, &root, 1)
    }

    /// `level` is the number of names in the paths of this tree's entries.
    pub(super) fn load(&mut self, objects: &mut Objects, id: &oid, level: u64) -> Result<()> {
        let size = self.measure(objects, id, level)?;
        Size { depth: size.depth + level - 1, ..size }.check(self.limits)
    }

    pub(super) fn entries(&self, id: &oid) -> impl Iterator<Item = EntryRef<'_>> {
        TreeRefIter::from_bytes(&self.loaded[id].0, id.kind()).flatten()
    }

    /// The blobs that the loaded trees name.
    pub fn blobs(&self) -> impl Iterator<Item = ObjectId> {
        let entries = self.loaded.keys().flat_map(|id| self.entries(id));
        entries.filter(|entry| has_blob(entry.mode.kind())).map(|entry| entry.oid.to_owned())
    }

    fn measure(&mut self, objects: &mut Objects, id: &oid, level: u64) -> Result<Size> {
        if let Some(&(_, size)) = self.loaded.get(id) {
            return Ok(size);
        }
        Size { depth: level, ..Size::default() }.check(self.limits)?;
        let (data, mut size) = (read(objects, id)?, Size::default());
        for entry in checked_entries(&data, id) {
            let entry = entry?;
            let kind = entry.mode.kind();
            if has_blob(kind) && !objects.is_partial() {
                objects.locate(entry.oid)?;
            }
            let below = match kind {
                EntryKind::Tree => {
                    let below = self.measure(objects, entry.oid, level + 1)?;
                    Size { directories: below.directories + 1, ..below }
                }
                _ => Size { files: 1, ..Size::default() },
            };
            size = Size {
                files: size.files.saturating_add(below.files),
                directories: size.directories.saturating_add(below.directories),
                depth: size.depth.max(below.depth + 1),
            };
            size.check(self.limits)?;
        }
        self.loaded.insert(id.to_owned(), (data, size));
        Ok(size)
    }
}

pub(super) fn has_blob(kind: EntryKind) -> bool {
    !matches!(kind, EntryKind::Tree | EntryKind::Commit)
}

pub(super) fn root_of(objects: &mut Objects, commit: &oid) -> Result<ObjectId> {
    let data = objects.read_as(Kind::Commit, commit)?;
    let root = CommitRefIter::from_bytes(&data, objects.hash).tree_id();
    root.map_err(|_| invalid(commit, "is not a valid commit"))
}

pub(super) fn read(objects: &mut Objects, id: &oid) -> Result<Rc<Vec<u8>>> {
    // git knows this one by heart, so a repository need not hold it.
    if id.is_empty_tree() { Ok(Rc::default()) } else { objects.read_as(Kind::Tree, id) }
}

pub(super) fn parse<'a>(data: &'a [u8], id: &oid) -> Result<Vec<EntryRef<'a>>> {
    checked_entries(data, id).collect()
}

fn checked_entries<'a>(data: &'a [u8], id: &oid) -> impl Iterator<Item = Result<EntryRef<'a>>> {
    TreeRefIter::from_bytes(data, id.kind()).map(move |entry| {
        let entry = entry.map_err(|_| invalid(id, "is not a valid tree"))?;
        check_name(entry.filename, entry.mode.is_link()).map(|()| entry)
    })
}

impl Size {
    fn check(self, limits: Limits) -> Result<()> {
        let directories = limits.files.max(DIRECTORIES_ALWAYS_ALLOWED);
        let (limit, excess) = if self.files > limits.files {
            ("files", format!("{} files", limits.files))
        } else if self.directories > directories {
            ("files", format!("{directories} directories"))
        } else if self.depth > limits.depth {
            ("depth", format!("{} levels of directories", limits.depth))
        } else {
            return Ok(());
        };
        Err(limits::exceeded(limit, format!("the commit has more than {excess}")))
    }
}

fn check_name(name: &BStr, is_link: bool) -> Result<()> {
    gix_validate::path::component(name, is_link.then_some(Mode::Symlink), NAMES).map(drop).map_err(
        |error| {
            let reason = match error {
                component::Error::DotGitDir => "which git would take for its own directory",
                component::Error::SymlinkedGitModules => "as a symbolic link",
                _ => "which is not a file name",
            };
            ErrorKind::Refused
                .error(format!(
                    "the commit has an entry `{}`, {reason}",
                    name.to_str_lossy().escape_debug()
                ))
                .with_help("git refuses to check this out too; do not trust the repository")
        },
    )
}
