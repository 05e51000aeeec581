//! `cas.toml`.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Deserializer};
use serde_untagged::UntaggedEnumVisitor;
use toml::Spanned;

use super::name::TargetName;
use crate::digest::Digest;
use crate::error::{ErrorKind, Result};
use crate::files;
use crate::source::Source;
use crate::toml_file::TomlFile;

#[derive(Debug)]
pub(super) struct ProjectFile {
    pub(super) targets: BTreeMap<TargetName, Target>,
    pub(super) getters: Vec<NamedGetter>,
}

#[derive(Debug)]
pub(super) struct Target {
    pub(super) source: Source,
    pub(super) mutable: bool,
    pub(super) sparse: bool,
}

#[derive(Debug)]
pub(super) struct NamedGetter {
    pub(super) name: String,
    pub(super) source: Source,
    pub(super) digest: Digest,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    sources: BTreeMap<Spanned<String>, SourceEntry>,
    #[serde(default)]
    getters: BTreeMap<Spanned<String>, GetterEntry>,
}

/// An address, or a table with one.
struct SourceEntry(SourceTable);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SourceTable {
    source: String,
    #[serde(default)]
    mutable: bool,
    #[serde(default)]
    sparse: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct GetterEntry {
    source: String,
    digest: Digest,
}

impl ProjectFile {
    /// `root` is the file's directory, with no links in its path.
    pub(super) fn parse(file: &TomlFile, root: &Path) -> Result<Self> {
        let File { sources, getters } = file.parse()?;
        let mut targets = BTreeMap::new();
        let mut places = Vec::new();
        for (key, SourceEntry(SourceTable { source, mutable, sparse })) in sources {
            let at_key = |error| file.at(key.span(), error);
            let name = TargetName::parse(key.get_ref()).map_err(at_key)?;
            places.push((name.locate(root).map_err(at_key)?, key.clone()));
            targets.insert(
                name,
                Target {
                    source: Source::parse_in(&source, root).map_err(at_key)?,
                    mutable,
                    sparse,
                },
            );
        }

        places.sort();
        if let Some([(_, outer), (_, inner)]) =
            places.array_windows().find(|[(outer, _), (inner, _)]| inner.starts_with(outer))
        {
            let message = format!(
                "the target `{inner}` overlaps `{outer}` on line {}",
                file.line(outer.span())
            );
            return Err(file.at(
                inner.span(),
                ErrorKind::Invalid
                    .error(message)
                    .with_help("give each source a directory of its own"),
            ));
        }

        for (name, target) in &targets {
            let path = target.source.local_path().map(|path| files::canonical(&path));
            // No two places overlap, so only the last that is not after the path can contain it.
            let outer = path.and_then(|path| {
                let before = &places[..places.partition_point(|(place, _)| *place <= path)];
                before.last().filter(|(place, _)| path.starts_with(place))
            });
            if let Some((_, outer)) = outer {
                let error = ErrorKind::Invalid
                    .error(format!("the target `{outer}` contains the source of `{name}`"));
                return Err(file.at(
                    outer.span(),
                    error.with_help(
                        "name the original source again, with a //subdirectory if need be",
                    ),
                ));
            }
        }

        let getters = getters.into_iter().map(|(name, GetterEntry { source, digest })| {
            let source =
                Source::parse_in(&source, root).map_err(|error| file.at(name.span(), error))?;
            Ok(NamedGetter { name: name.into_inner(), source, digest })
        });
        Ok(Self { targets, getters: getters.collect::<Result<_>>()? })
    }
}

/// Not a derived untagged enum, which would not name a misspelt key.
impl<'de> Deserialize<'de> for SourceEntry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        UntaggedEnumVisitor::new()
            .expecting("an address, or a table with `source`")
            .string(|source| {
                Ok(Self(SourceTable { source: source.to_owned(), mutable: false, sparse: false }))
            })
            .map(|table| table.deserialize().map(Self))
            .deserialize(deserializer)
    }
}
