//! Telling by its date that `cas` placed a file, for when no record can.

use std::io::{self, Read};

use super::{Checkout, STAGING, Target, walk};
use crate::digest::Digest;
use crate::error::Result;
use crate::os::{self, Dir, FileKind, Stat};
use crate::store::{Blob, Content, Entry, Node, Tree, TreePath, date};

/// Where other tools keep copies of modules, dates and all.
const TOOLS_OWN: [&str; 2] = [".terraform", ".terragrunt-cache"];

/// Disks lose whole multiples of this.
const SECTOR: u64 = 512;

pub(super) fn is_clone(directory: &Dir) -> bool {
    matches!(directory.stat(b".git"), Ok(Some(_)))
}

/// Whether a file that holds `node` has a date that `cas` gave it.
pub(super) fn has_our_date(found: &Stat, node: &Node) -> bool {
    date::is_signed(found.modified)
        || date::is_from_version_0_1(found.modified)
        || has_its_date(found, node)
}

/// Whether `cas` wrote the file, nobody has since, and its content looks as a power cut leaves it:
/// it ends at a sector, or has one of zeros.
pub(super) fn is_torn(parent: &Dir, name: &[u8], found: &Stat) -> bool {
    let has_blank_sector = || -> io::Result<bool> {
        let (mut file, mut sector) = (io::BufReader::new(parent.read(name)?), Vec::new());
        while file.by_ref().take(SECTOR).read_to_end(&mut sector)? > 0 {
            if sector.drain(..).all(|byte| byte == 0) {
                return Ok(true);
            }
        }
        Ok(false)
    };
    found.kind == FileKind::File
        && date::is_signed(found.modified)
        && (found.size.is_multiple_of(SECTOR) || has_blank_sector().unwrap_or(false))
}

/// Whether `cas` placed a file at any of the tree's paths. One elsewhere shows nothing: the directory
/// may only hold other targets.
pub(super) fn has_any_of(root: &Dir, tree: &Tree) -> bool {
    tree.entries().iter().map(|entry| entry.path.as_bytes()).any(|path| {
        matches!(root.stat(path), Ok(Some(found)) if recognise(root, path, &found).is_some())
    })
}

impl Checkout {
    /// The files in a target that `cas` placed, going by their dates, as a tree. It leaves out what
    /// belongs to a clone, another target or another tool.
    pub(super) fn recognise_all(&self, target: &Target<'_>) -> Result<Tree> {
        let mut entries = Vec::new();
        self.gather(target, &target.root, b"", &mut entries)?;
        Tree::new(entries)
    }

    /// What cannot be read is not recognised.
    fn gather(
        &self,
        target: &Target<'_>,
        directory: &Dir,
        path: &[u8],
        entries: &mut Vec<Entry>,
    ) -> Result<()> {
        for name in directory.list().unwrap_or_default() {
            self.cancel.check()?;
            let path = TreePath::new(walk::join(path, &name));
            let (Ok(path), Ok(Some(found))) = (path, directory.stat(&name)) else { continue };
            if found.kind != FileKind::Directory {
                entries
                    .extend(recognise(directory, &name, &found).map(|node| Entry { path, node }));
                continue;
            }
            let is_anothers = name.starts_with(STAGING.as_bytes())
                || TOOLS_OWN.iter().any(|own| own.as_bytes() == name)
                || self.records.read(&target.dest.join(os::path_of(path.as_bytes()))).is_some();
            if let (false, Ok(inner)) = (is_anothers, directory.enter(&name))
                && !is_clone(&inner)
            {
                self.gather(target, &inner, path.as_bytes(), entries)?;
            }
        }
        Ok(())
    }
}

/// What is at `name`, if its date fits its content. By chance, that is true of one in 500 million of
/// the files that are dated from 2000 to 2016, and of no other.
fn recognise(parent: &Dir, name: &[u8], found: &Stat) -> Option<Node> {
    let node = match found.kind {
        _ if !date::may_fit(found.modified) => return None,
        FileKind::Symlink => Node::Symlink(parent.read_link(name).ok()?.into()),
        FileKind::File => {
            let content = parent.read(name).and_then(Content::read).ok()?;
            Node::File(Blob { content, executable: found.mode.is_executable() })
        }
        FileKind::Directory | FileKind::Other => return None,
    };
    (has_its_date(found, &node) || is_torn(parent, name, found)).then_some(node)
}

fn has_its_date(found: &Stat, node: &Node) -> bool {
    match node {
        Node::File(blob) => date::fits(found.modified, blob.content.digest),
        Node::Symlink(target) => date::fits(found.modified, Digest::of(target)),
        Node::Directory | Node::Nested(_) => false,
    }
}
