//! `modules.json`, from which the tools learn that a call is installed.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::files::{self, Flush};
use crate::os;

pub(super) const MANIFEST: &str = "modules.json";

/// By key: the names of the calls from the root to a module, joined by dots. The root has none here.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Manifest(pub(super) BTreeMap<String, Record>);

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub(super) struct Record {
    key: String,
    /// It must be the call's own, login and all, or the tool would download the module again.
    source: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<String>,
    dir: String,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct File {
    modules: Vec<Record>,
}

impl Record {
    pub(super) fn new(key: &str, source: String, version: Option<String>, dir: &Path) -> Self {
        Self { key: key.into(), source, version, dir: os::text_of(dir) }
    }

    pub(super) fn source(&self) -> &str {
        &self.source
    }

    pub(super) fn version(&self) -> Option<&str> {
        self.version.as_deref()
    }

    /// Whether both lead the tool to the same files. It writes a source again in its own spelling.
    pub(super) fn agrees_with(&self, other: &Self) -> bool {
        self.version == other.version && self.dir == other.dir
    }

    /// Whether its module lies in a package of its own, and not in its caller's.
    pub(super) fn is_package(&self) -> bool {
        !self.source.starts_with('.')
    }
}

impl Manifest {
    /// One that is absent or damaged is empty. A key that is no plain name is left out.
    pub(super) fn read(folder: &Path) -> Self {
        let File { modules } = files::read_json(&folder.join(MANIFEST)).unwrap_or_default();
        let is_name =
            |it: &Record| Path::new(&it.key).file_name().is_some_and(|name| *name == *it.key);
        Self(modules.into_iter().filter(is_name).map(|it| (it.key.clone(), it)).collect())
    }

    pub(super) fn write(&self, folder: &Path) -> Result<()> {
        let root = Record { dir: ".".into(), ..Record::default() };
        let file = File { modules: [root].into_iter().chain(self.0.values().cloned()).collect() };
        files::publish_json(&folder.join(MANIFEST), &file, Flush::Later)
    }

    /// The records of a call and of all that it leads to.
    pub(super) fn branch(&self, key: &str) -> impl Iterator<Item = (String, Record)> {
        let beneath = self.0.range(format!("{key}.")..format!("{key}/"));
        let records = self.0.get_key_value(key).into_iter().chain(beneath);
        records.map(|(key, record)| (key.clone(), record.clone()))
    }

    pub(super) fn remove_branch(&mut self, key: &str) {
        for (key, _) in Vec::from_iter(self.branch(key)) {
            self.0.remove(&key);
        }
    }
}
