//! How each tree came into the store. A digest proves a tree's content, but a policy also asks who
//! supplied it, and a lock file's word for that is not enough.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Area, Store};
use crate::digest::Digest;
use crate::files::{self, Flush};

/// How many of the ways by which a tree came are remembered.
const MOST_WAYS: usize = 32;

/// Where a tree, or one of the sources that it is made of, came from.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Supplier {
    Remote {
        /// As a policy names it.
        getter: String,
        /// Each of these gave it. They have no query.
        urls: BTreeSet<String>,
    },
    RemoteCache(String),
    Bundle,
    /// It was stored with no record of this kind.
    Unknown,
}

/// All who had a part in one arrival of a tree.
pub(crate) type Suppliers = BTreeSet<Supplier>;

impl Store {
    /// Each way by which a tree has come, oldest first.
    pub(crate) fn provenance(&self, tree: Digest) -> Vec<Suppliers> {
        files::read_json(&self.path(Area::Provenance, tree)).unwrap_or_default()
    }

    /// Adds a way. One that is lost, to a read-only store or another writer, costs only a lookup.
    pub(crate) fn add_provenance(&self, tree: Digest, suppliers: &Suppliers) {
        if suppliers.is_empty() {
            return;
        }
        let mut ways = self.provenance(tree);
        if !ways.contains(suppliers) {
            ways.push(suppliers.clone());
            let latest = &ways[ways.len().saturating_sub(MOST_WAYS)..];
            let _ = files::publish_json(&self.path(Area::Provenance, tree), &latest, Flush::Later);
        }
    }
}
