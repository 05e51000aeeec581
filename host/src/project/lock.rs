//! `cas.lock`.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::name::TargetName;
use crate::digest::Digest;
use crate::error::{Error, ErrorKind, Result};
use crate::files::Flush;
use crate::resolve::Pin;
use crate::source::Source;
use crate::store::Hop;
use crate::toml_file::TomlFile;
use crate::{files, text};

const VERSION: u32 = 1;
const HEADER: &str =
    "# Written by `cas sync` and `cas update`. Commit it, and do not edit it by hand.\n";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct LockFile {
    version: u32,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) targets: BTreeMap<TargetName, Locked>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(super) struct Locked {
    pub(super) source: String,
    /// Present when `source` hides part of its query, so that a change to that part is noticed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    source_digest: Option<Digest>,
    getter: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    revision: Option<String>,
    pub(super) tree: Digest,
    /// The sources that it redirects to or nests.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    via: Vec<Hop>,
}

impl LockFile {
    /// One that does not exist is empty.
    pub(crate) fn read(path: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }

        if !path.exists() {
            return Ok(Self { version: VERSION, targets: BTreeMap::new() });
        }
        let file = TomlFile::read(path)?;
        let damaged = |error: Error| {
            error.with_help(
                "restore it from version control, or delete it to lock every source anew",
            )
        };
        let Versioned { version } = file.parse().map_err(damaged)?;
        if version != VERSION {
            let message =
                format!("{} has version {version}, and this cas reads {VERSION}", path.display());
            return Err(ErrorKind::Invalid.error(message).with_help("upgrade cas"));
        }
        file.parse().map_err(damaged)
    }

    pub(crate) fn write(&self, path: &Path) -> Result<()> {
        let body = toml::to_string(self).expect("it has only strings and tables");
        files::publish(&files::canonical(path), format!("{HEADER}{body}").as_bytes(), Flush::Now)
    }
}

impl Locked {
    pub(super) fn new(source: &Source, Pin { tree, mut trail }: Pin) -> Self {
        let Hop { getter, revision, .. } = trail.remove(0);
        Self {
            source: source.to_string(),
            source_digest: hidden_digest(source),
            getter,
            revision,
            tree,
            via: trail,
        }
    }

    /// The address that it was written for, unless part of that is hidden.
    pub(super) fn source(&self, root: &Path) -> Option<Source> {
        Source::parse_in(&self.source, root).ok().filter(|source| !source.is_redacted())
    }

    /// Its own address and each that it leads to, with the name of its getter.
    pub(super) fn addresses(&self) -> impl Iterator<Item = (&str, &str)> {
        let via = self.via.iter().map(|hop| (&*hop.source, &*hop.getter));
        std::iter::once((&*self.source, &*self.getter)).chain(via)
    }

    /// What it pins, if it was written for this address.
    pub(super) fn pin_for(&self, source: &Source) -> Option<Pin> {
        let is_same =
            source.is_written(&self.source) && self.source_digest == hidden_digest(source);
        let own = Hop {
            at: String::new(),
            source: source.without_subdir().to_string(),
            getter: text::printable(&self.getter),
            revision: self.revision.as_deref().map(text::printable),
        };
        is_same.then(|| Pin {
            tree: self.tree,
            trail: std::iter::once(own).chain(self.via.clone()).collect(),
        })
    }
}

fn hidden_digest(source: &Source) -> Option<Digest> {
    source.is_redacted().then(|| Digest::of_parts(&[source.url().query().unwrap_or_default()]))
}
