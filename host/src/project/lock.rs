//! `cas.lock`.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::entry::{CallKey, Locked};
use super::name::TargetName;
use crate::error::{Error, ErrorKind, Result};
use crate::files::{self, Flush};
use crate::toml_file::TomlFile;

/// Version 2 adds modules, filters and seals. A file with none is written as version 1.
const NEWEST_VERSION: u32 = 2;
const HEADER: &str =
    "# Written by `cas sync` and `cas update`. Commit it, and do not edit it by hand.\n";

pub(super) type ModulePins = BTreeMap<CallKey, Locked>;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct LockFile {
    pub(super) targets: BTreeMap<TargetName, Locked>,
    pub(super) modules: ModulePins,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    version: u32,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    targets: BTreeMap<TargetName, Locked>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    modules: Vec<Locked>,
}

impl LockFile {
    /// One that does not exist is empty.
    pub(crate) fn read(path: &Path) -> Result<Self> {
        if !path.exists() {
            return Ok(Self::default());
        }
        let file = TomlFile::read(path)?;
        file.check_merged(match file.sides() {
            Some(_) => "run `cas sync`, without --locked or a target; it keeps both sides' pins",
            None => "they are not whole; restore the file from version control",
        })?;
        Self::parse(&file)
    }

    pub(super) fn parse(file: &TomlFile) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }

        let damaged = |error: Error| {
            error.with_help(
                "restore it from version control, or delete it to lock every source anew",
            )
        };
        let (Versioned { version }, name) = (file.parse().map_err(damaged)?, file.name());
        if !(1..=NEWEST_VERSION).contains(&version) {
            let message =
                format!("{name} has version {version}, and this cas reads 1 to {NEWEST_VERSION}");
            return Err(ErrorKind::Invalid.error(message).with_help("upgrade cas"));
        }
        let Written { targets, modules: listed, .. } = file.parse().map_err(damaged)?;
        let mut modules = ModulePins::new();
        for entry in listed.into_iter().filter(Locked::is_intact) {
            let (key, tree) = (entry.key(), entry.tree);
            if modules.insert(key.clone(), entry).is_some_and(|other| other.tree != tree) {
                return Err(damaged(ErrorKind::Invalid.error(format!("{name} pins {key} twice"))));
            }
        }
        Ok(Self { targets, modules })
    }

    pub(crate) fn write(&self, path: &Path) -> Result<()> {
        let is_plain = self.targets.values().all(Locked::is_version_1);
        let written = Written {
            version: if is_plain && self.modules.is_empty() { 1 } else { NEWEST_VERSION },
            targets: self.targets.clone(),
            modules: self.modules.values().cloned().collect(),
        };
        let body = toml::to_string(&written).expect("it has only strings and tables");
        files::publish(&files::canonical(path), format!("{HEADER}{body}").as_bytes(), Flush::Now)
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = &Locked> {
        self.targets.values().chain(self.modules.values())
    }
}
