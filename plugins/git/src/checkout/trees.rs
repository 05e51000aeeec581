//! Loading a commit's trees. Each is read and measured once however often it is used, so a small
//! repository that unfolds into a billion paths is refused before any path is made.

use std::rc::Rc;

use bstr::{BStr, ByteSlice};
use cas_getter::{ErrorKind, Result};
use gix_hash::{ObjectId, oid};
use gix_hashtable::HashMap;
use gix_object::tree::{EntryKind, EntryRef};
use gix_object::{Kind, TreeRefIter};
use gix_validate::path::component::{self, Mode, Options};

use crate::limits::{self, Limits};
use crate::repo::{Objects, invalid};

/// Directories are not files to the policy, but even a low limit must allow some.
const DIRECTORIES_ALWAYS_ALLOWED: u64 = 100_000;

/// Refuses every spelling of `.git` that some filesystem accepts, and nothing else that Linux allows.
const NAMES: Options = Options { protect_windows: false, protect_hfs: true, protect_ntfs: true };

/// Trees that are valid, within the limits, and have all their objects.
#[derive(Default)]
pub struct Trees(HashMap<ObjectId, (Rc<Vec<u8>>, Size)>);

/// What a tree unfolds into.
#[derive(Clone, Copy, Default)]
struct Size {
    files: u64,
    directories: u64,
    depth: u64,
}

impl Trees {
    pub fn load(objects: &mut Objects, root: &oid, limits: Limits) -> Result<Self> {
        let mut trees = Self::default();
        trees.measure(objects, root, 1, limits)?;
        Ok(trees)
    }

    pub fn entries(&self, id: &oid) -> impl Iterator<Item = EntryRef<'_>> {
        TreeRefIter::from_bytes(&self.0[id].0, id.kind()).flatten()
    }

    /// `level` is the number of names in the paths of this tree's entries.
    fn measure(
        &mut self,
        objects: &mut Objects,
        id: &oid,
        level: u64,
        limits: Limits,
    ) -> Result<Size> {
        if let Some(&(_, size)) = self.0.get(id) {
            return Ok(size);
        }
        Size { depth: level, ..Size::default() }.check(limits)?;
        let data = match id.is_empty_tree() {
            // git knows this one by heart, so a repository need not hold it.
            true => Rc::default(),
            false => objects.read_as(Kind::Tree, id)?,
        };
        let mut size = Size::default();
        for entry in TreeRefIter::from_bytes(&data, id.kind()) {
            let entry = entry.map_err(|_| invalid(id, "is not a valid tree"))?;
            check_name(entry.filename, entry.mode.is_link())?;
            let below = match entry.mode.kind() {
                EntryKind::Tree => {
                    let below = self.measure(objects, entry.oid, level + 1, limits)?;
                    Size { directories: below.directories + 1, ..below }
                }
                EntryKind::Commit => Size { files: 1, ..Size::default() },
                _ => objects.locate(entry.oid).map(|_| Size { files: 1, ..Size::default() })?,
            };
            size = Size {
                files: size.files.saturating_add(below.files),
                directories: size.directories.saturating_add(below.directories),
                depth: size.depth.max(below.depth + 1),
            };
            size.check(limits)?;
        }
        self.0.insert(id.to_owned(), (data, size));
        Ok(size)
    }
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
