//! What a checkout did to a target, or in a dry run would do.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::survey::{Difference, Kind};
use crate::store::{Entry, Node, Tree, TreePath, show};
use crate::text;

/// One state of a source, by the names that people know it by.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Edition {
    /// The registry's version, or a tag that is named like a version.
    pub version: Option<String>,
    /// The commit, digest or validator.
    pub revision: Option<String>,
}

/// How a target differs from what it was. Paths are those of files and symlinks, in order.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// The directory is new. Its files are listed only against a tree that the lock file had.
    pub created: bool,
    /// What it held or was locked to, if that is known.
    pub from: Option<Edition>,
    /// What it holds now.
    pub to: Edition,
    /// The tag or version is the same, and no longer names the same content.
    pub moved: bool,
    /// What was not there.
    pub added: Vec<String>,
    /// What was replaced.
    pub changed: Vec<String>,
    /// What `cas` had placed, and the source no longer has.
    pub removed: Vec<String>,
    /// What `cas` had not placed, and an exact sync deleted or overwrote.
    pub discarded: Vec<String>,
}

impl Change {
    /// From one tree to another.
    pub(crate) fn between(old: &Tree, new: &Tree) -> Self {
        let mut sides = BTreeMap::<&TreePath, [Option<&Node>; 2]>::new();
        for (side, tree) in [old, new].into_iter().enumerate() {
            for Entry { path, node } in tree.entries().iter().filter(is_leaf) {
                sides.entry(path).or_default()[side] = Some(node);
            }
        }
        let mut change = Self::default();
        for (path, [old, new]) in sides.into_iter().filter(|(_, [old, new])| old != new) {
            let list = match (old, new) {
                (None, _) => &mut change.added,
                (_, None) => &mut change.removed,
                _ => &mut change.changed,
            };
            list.push(path.to_string());
        }
        change
    }

    /// What acting on a survey's differences comes to.
    pub(super) fn of(differences: &[Difference], tree: &Tree) -> Self {
        let mut change = Self::default();
        for Difference { path, kind, .. } in differences {
            let arrives = tree.get(path).is_some_and(|node| *node != Node::Directory);
            let list = match kind {
                Kind::Missing => arrives.then_some(&mut change.added),
                Kind::Outdated | Kind::InTheWay { .. } if arrives => Some(&mut change.changed),
                Kind::Outdated | Kind::InTheWay { .. } | Kind::Dropped => Some(&mut change.removed),
                _ => None,
            };
            list.into_iter().for_each(|list| list.push(show(path)));
            if kind.brings_something() {
                let beneath = tree.beneath(path).iter().filter(is_leaf);
                change.added.extend(beneath.map(|entry| entry.path.to_string()));
            }
        }
        change
    }

    pub(crate) fn is_nothing(&self) -> bool {
        let lists = [&self.added, &self.changed, &self.removed, &self.discarded];
        let is_same_edition = self.from.as_ref().is_none_or(|from| *from == self.to);
        !self.created && is_same_edition && lists.iter().all(|list| list.is_empty())
    }
}

/// The version, and a commit id as short as git would show it.
impl fmt::Display for Edition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let revision = self.revision.as_deref().map(|revision| {
            let hash = revision.strip_prefix("sha256:").unwrap_or(revision);
            let is_hash = hash.len() >= 40 && hash.bytes().all(|byte| byte.is_ascii_hexdigit());
            if is_hash { &hash[..12] } else { revision }
        });
        f.pad(&text::printable(&match (&self.version, revision) {
            (Some(version), Some(revision)) => format!("{version} ({revision})"),
            (version, revision) => version.as_deref().or(revision).unwrap_or("?").into(),
        }))
    }
}

fn is_leaf(entry: &&Entry) -> bool {
    entry.node != Node::Directory
}
