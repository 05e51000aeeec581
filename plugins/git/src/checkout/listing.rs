//! The paths in a commit, and how each is to be written.

use bstr::BString;
use cas_getter::Result;
use gix_hash::{ObjectId, oid};
use gix_object::Kind;
use gix_object::tree::EntryKind;

use super::attributes::Attributes;
use super::convert::Conversion;
use super::trees::Trees;
use super::way::{ATTRIBUTES, End, Way};
use crate::repo::Objects;

/// Everything at a path of a commit but its directories. An empty tree leaves no trace, as in git.
pub struct Listing {
    pub(super) items: Vec<Item>,
    /// The files at the top of the commit that configure a checkout.
    pub(super) configs: Vec<(&'static str, ObjectId)>,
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
    /// With no `path`, it lists the whole commit.
    pub fn read(
        objects: &mut Objects,
        trees: &mut Trees,
        commit: &oid,
        path: Option<&[u8]>,
    ) -> Result<Self> {
        let Way { configs, rules, end } = Way::find(objects, trees, commit, path)?;
        let (path, kind, id) = match end {
            End::Entry { path, kind, id } => (path, kind, id),
            End::Missing(beside) => {
                let (kind, id) = (EntryKind::Tree, ObjectId::empty_tree(objects.hash));
                let item = |path| Item { path, kind, id, conversion: Conversion::default() };
                return Ok(Self { items: beside.into_iter().map(item).collect(), configs });
            }
        };
        let mut attributes = Attributes::new()?;
        for (base, id) in rules {
            attributes.push(base, &objects.read_as(Kind::Blob, &id)?)?;
        }
        let mut walk = Walk { objects, trees, attributes, path, items: Vec::new() };
        walk.entry(kind, &id)?;
        Ok(Self { items: walk.items, configs })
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
    /// Lists what stands at the present path.
    fn entry(&mut self, kind: EntryKind, id: &oid) -> Result<()> {
        let conversion = match kind {
            EntryKind::Tree => {
                self.path.extend((!self.path.is_empty()).then_some(b'/'));
                return self.tree(id);
            }
            EntryKind::Blob | EntryKind::BlobExecutable => self.attributes.conversion(&self.path),
            EntryKind::Link | EntryKind::Commit => Conversion::default(),
        };
        self.items.push(Item {
            path: self.path.clone().into(),
            kind,
            id: id.to_owned(),
            conversion,
        });
        Ok(())
    }

    fn tree(&mut self, id: &oid) -> Result<()> {
        let (trees, base) = (self.trees, self.path.len());
        let rules =
            trees.entries(id).find(|entry| entry.filename == ATTRIBUTES && entry.mode.is_blob());
        if let Some(rules) = rules {
            self.attributes.push(base, &self.objects.read_as(Kind::Blob, rules.oid)?)?;
        }
        for entry in trees.entries(id) {
            self.path.truncate(base);
            self.path.extend_from_slice(entry.filename);
            self.entry(entry.mode.kind(), entry.oid)?;
        }
        if rules.is_some() {
            self.attributes.pop();
        }
        Ok(())
    }
}
