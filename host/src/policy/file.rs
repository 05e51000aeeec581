//! One policy file: its keys, and what is wrong with it.

use std::fmt::Display;
use std::path::PathBuf;

use serde::{Deserialize, Deserializer};
use serde_untagged::UntaggedEnumVisitor;

use super::checksum::ChecksumKind;
use super::deny::{DeniedOrigin, DeniedSource};
use super::pattern::{GetterIdentity, Listed, OriginPattern, SharedPattern, Sound, SourcePattern};
use crate::error::{Error, ErrorKind, Result};
use crate::limits;
use crate::rule::Rule;
use crate::toml_file::TomlFile;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Layer {
    #[serde(skip)]
    pub(super) name: String,
    /// Each key as it was written, but for the limits.
    #[serde(skip)]
    pub(super) rules: Vec<Rule>,
    pub(super) sources: Sources,
    pub(super) network: Network,
    pub(super) getters: Getters,
    pub(super) options: Options,
    pub(super) audit: Audit,
    pub(super) limits: limits::Table,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(super) struct Sources {
    pub(super) allow: Option<Vec<SourcePattern>>,
    pub(super) deny: Vec<DeniedSource>,
    pub(super) allow_shared: Permit<SharedPattern>,
    pub(super) require_pinned: bool,
    pub(super) allow_update: bool,
    pub(super) checksums: Option<Vec<ChecksumKind>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(super) struct Network {
    pub(super) allow: Option<Vec<OriginPattern>>,
    pub(super) deny: Vec<DeniedOrigin>,
    pub(super) allow_private: Permit<Sound<OriginPattern>>,
    pub(super) verify_tls: bool,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Getters {
    pub(super) allow: Option<Vec<GetterIdentity>>,
    pub(super) deny: Vec<Sound<GetterIdentity>>,
}

/// Whether each option may be used. `true` turns none on.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(super) struct Options {
    pub(super) trust_keys: Option<bool>,
    pub(super) allow_escaping_links: Option<bool>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Audit {
    pub(super) log: Option<LogPath>,
}

/// Absolute, since the user chooses the working directory and `HOME`.
#[derive(Debug, Deserialize)]
#[serde(try_from = "PathBuf")]
pub(super) struct LogPath(pub(super) PathBuf);

/// `true`, a list, or `false` for an empty list.
#[derive(Debug, Default)]
pub(super) enum Permit<T> {
    #[default]
    All,
    Only(Vec<T>),
}

impl Layer {
    pub(super) fn parse(file: &TomlFile) -> Result<Self> {
        let (layer, name) = (file.parse()?, file.name());
        let mut rules = Vec::new();
        for (table, keys) in file.parse::<toml::Table>()? {
            // serde would also fill a table from a list, by position.
            let toml::Value::Table(keys) = keys else {
                let error = ErrorKind::Invalid.error(format!("{name}: `{table}` is not a table"));
                return Err(error.with_help(format!("put its keys under a line [{table}]")));
            };
            let rule = |(key, value)| Rule::new(format!("{table}.{key}"), value, Some(name));
            rules.extend(keys.into_iter().filter(|_| table != "limits").map(rule));
        }
        Ok(Self { name: name.to_owned(), rules, ..layer })
    }

    /// The entries that can never match. Under `allow` they only narrow the policy, so they are no error.
    pub(super) fn warnings(&self) -> impl Iterator<Item = String> {
        fn flaws(list: &Option<Vec<impl Listed>>) -> Vec<String> {
            list.iter().flatten().filter_map(Listed::complaint).collect()
        }
        let lists = [
            ("sources", flaws(&self.sources.allow)),
            ("network", flaws(&self.network.allow)),
            ("getters", flaws(&self.getters.allow)),
        ];
        lists.into_iter().flat_map(move |(table, flaws)| {
            flaws.into_iter().map(move |flaw| format!("{}: in `{table}.allow`, {flaw}", self.name))
        })
    }

    /// A list's key with only the entry that decided.
    pub(super) fn entry(&self, key: &str, entry: impl Display) -> Rule {
        Rule::new(key, [entry.to_string()], Some(&self.name))
    }

    pub(super) fn denial(&self, key: &str, what: impl Display) -> Error {
        let error =
            ErrorKind::Refused.error(format!("{what} is denied by `{key}` in {}", self.name));
        self.rules.iter().find(|rule| rule.key == key).cloned().into_iter().fold(error, Error::by)
    }

    pub(super) fn not_listed(&self, table: &str, item: impl Display) -> Error {
        self.denial(&format!("{table}.allow"), &item)
            .with_help(format!("add \"{item}\" to `allow` under [{table}]"))
    }

    pub(super) fn denied(&self, table: &str, item: impl Display, entry: impl Display) -> Error {
        let key = format!("{table}.deny");
        self.denial(&key, item)
            .with_help(format!("it matches \"{entry}\" there, and `deny` wins over `allow`"))
            .by(self.entry(&key, entry))
    }
}

impl TryFrom<PathBuf> for LogPath {
    type Error = &'static str;

    fn try_from(path: PathBuf) -> Result<Self, Self::Error> {
        let is_padded = path.to_string_lossy().ends_with(char::is_whitespace);
        match path.is_absolute() && !is_padded {
            true => Ok(Self(path)),
            false => Err(
                "expected an absolute path with no space around it, such as \"/var/log/cas.jsonl\"",
            ),
        }
    }
}

impl<T> Permit<T> {
    pub(super) fn is_all(&self) -> bool {
        matches!(self, Self::All)
    }

    pub(super) fn covers(&self, matches: impl Fn(&T) -> bool) -> bool {
        match self {
            Self::All => true,
            Self::Only(list) => list.iter().any(matches),
        }
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Permit<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        UntaggedEnumVisitor::new()
            .expecting("true, false or a list")
            .bool(|all| Ok(if all { Self::All } else { Self::Only(Vec::new()) }))
            .seq(|list| list.deserialize().map(Self::Only))
            .deserialize(deserializer)
    }
}
