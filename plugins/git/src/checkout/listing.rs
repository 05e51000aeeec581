//! The paths in a commit, and how each is to be written.

use bstr::BString;
use cas_getter::Result;
use gix_hash::{ObjectId, oid};
use gix_object::tree::EntryKind;
use gix_object::{CommitRefIter, Kind};

use super::attributes::Attributes;
use super::convert::Conversion;
use super::trees::Trees;
use crate::limits::Limits;
use crate::repo::{Objects, invalid};

/// Everything in a commit but its directories. An empty tree leaves no trace, as in git.
pub struct Listing {
    pub(super) items: Vec<Item>,
}

pub(super) struct Item {
    pub path: BString,
    pub kind: EntryKind,
    pub id: ObjectId,
    pub conversion: Conversion,
}

impl Item {
    pub fn is_file(&self) -> bool {
        matches!(self.kind, EntryKind::Blob | EntryKind::BlobExecutable)
    }

    /// Names the file's content as it is checked out.
    pub fn key(&self) -> Result<ObjectId> {
        self.conversion.key(self.id)
    }
}

impl Listing {
    /// Succeeds only if every object of the commit's tree is in `objects`.
    pub fn read(objects: &mut Objects, commit: ObjectId, limits: Limits) -> Result<Self> {
        let data = objects.read_as(Kind::Commit, &commit)?;
        let root = CommitRefIter::from_bytes(&data, objects.hash).tree_id();
        let root = root.map_err(|_| invalid(&commit, "is not a valid commit"))?;
        let trees = Trees::load(objects, &root, limits)?;
        let mut walk = Walk {
            objects,
            trees: &trees,
            attributes: Attributes::new()?,
            path: Vec::new(),
            items: Vec::new(),
        };
        walk.tree(&root)?;
        Ok(Self { items: walk.items })
    }
}

struct Walk<'a> {
    objects: &'a mut Objects,
    trees: &'a Trees,
    attributes: Attributes,
    /// Empty, or ending in `/`, whenever a tree is entered.
    path: Vec<u8>,
    items: Vec<Item>,
}

impl Walk<'_> {
    fn tree(&mut self, id: &oid) -> Result<()> {
        let (trees, base) = (self.trees, self.path.len());
        let rules = trees
            .entries(id)
            .find(|entry| entry.filename == ".gitattributes" && entry.mode.is_blob());
        if let Some(rules) = rules {
            self.attributes.push(base, &self.objects.read_as(Kind::Blob, rules.oid)?)?;
        }
        for entry in trees.entries(id) {
            self.path.truncate(base);
            self.path.extend_from_slice(entry.filename);
            let kind = entry.mode.kind();
            let conversion = match kind {
                EntryKind::Tree => {
                    self.path.push(b'/');
                    self.tree(entry.oid)?;
                    continue;
                }
                EntryKind::Blob | EntryKind::BlobExecutable => {
                    self.attributes.conversion(&self.path)
                }
                EntryKind::Link | EntryKind::Commit => Conversion::default(),
            };
            self.items.push(Item {
                path: self.path.clone().into(),
                kind,
                id: entry.oid.to_owned(),
                conversion,
            });
        }
        if rules.is_some() {
            self.attributes.pop();
        }
        Ok(())
    }
}
