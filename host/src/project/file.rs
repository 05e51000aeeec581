//! `cas.toml`.

use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;
use std::path::Path;

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use toml::Spanned;

use super::name::TargetName;
use super::roots::RootPattern;
use crate::checkout::{Filter, Pattern};
use crate::digest::Digest;
use crate::error::{ErrorKind, Result};
use crate::files;
use crate::modules::Tool;
use crate::source::Source;
use crate::toml_file::TomlFile;

#[derive(Debug)]
pub(super) struct ProjectFile {
    pub(super) targets: BTreeMap<TargetName, Target>,
    pub(super) getters: Vec<NamedGetter>,
    pub(super) modules: ModulesTable,
    /// As it was written.
    pub(super) text: String,
}

#[derive(Debug)]
pub(super) struct Target {
    /// Where it is written, for a mistake that only its getter can find.
    pub(super) line: usize,
    pub(super) source: Source,
    pub(super) mutable: bool,
    pub(super) filter: Filter,
    pub(super) keeps_escaping_links: bool,
    pub(super) sparse: bool,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ModulesTable {
    /// Without any, nobody can tell that a pin is no longer needed.
    #[serde(deserialize_with = "list_of_patterns")]
    pub(super) roots: Option<Vec<RootPattern>>,
    pub(super) tool: Tool,
}

#[derive(Clone, Debug)]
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
    #[serde(default)]
    modules: ModulesTable,
}

/// An address, or a table with one.
struct SourceEntry(SourceTable);

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct SourceTable {
    source: String,
    #[serde(default)]
    mutable: bool,
    #[serde(default, deserialize_with = "list_of_patterns")]
    include: Option<Vec<Pattern>>,
    #[serde(default, deserialize_with = "list_of_patterns")]
    exclude: Option<Vec<Pattern>>,
    #[serde(default)]
    escaping_links: EscapingLinks,
    #[serde(default)]
    sparse: bool,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum EscapingLinks {
    #[default]
    Refuse,
    Omit,
    Keep,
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
        let File { sources, getters, modules } = file.parse()?;
        let mut targets = BTreeMap::new();
        let mut places = Vec::new();
        for (key, SourceEntry(table)) in sources {
            let at_key = |error| file.at(key.span(), error);
            let name = TargetName::parse(key.get_ref()).map_err(at_key)?;
            places.push((name.locate(root).map_err(at_key)?, key.clone()));
            targets.insert(name, table.into_target(root, file.line(key.span())).map_err(at_key)?);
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
        let (getters, text) = (getters.collect::<Result<_>>()?, file.text().into());
        Ok(Self { targets, getters, modules, text })
    }
}

impl SourceTable {
    fn into_target(self, root: &Path, line: usize) -> Result<Target> {
        if self.include.as_ref().is_some_and(|list| list.iter().all(Pattern::is_negated)) {
            let error = ErrorKind::Invalid.error("`include` includes nothing");
            return Err(
                error.with_help("add a pattern without `!`, such as \"*.tf\", or remove the key")
            );
        }
        let filter = Filter {
            include: self.include.unwrap_or_default(),
            exclude: self.exclude.unwrap_or_default(),
            omits_escaping_links: self.escaping_links == EscapingLinks::Omit,
        };
        let keeps_escaping_links = self.escaping_links == EscapingLinks::Keep;
        let source = Source::parse_in(&self.source, root)?;
        Ok(Target {
            line,
            source,
            mutable: self.mutable,
            sparse: self.sparse,
            filter,
            keeps_escaping_links,
        })
    }
}

/// For the error when the brackets are missing, which says what to write.
fn list_of_patterns<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Option<Vec<T>>, D::Error> {
    struct List<T>(PhantomData<T>);

    impl<'de, T: Deserialize<'de>> Visitor<'de> for List<T> {
        type Value = Vec<T>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a list, such as [\"one\", \"two/**\"]")
        }

        fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Vec<T>, A::Error> {
            Vec::deserialize(SeqAccessDeserializer::new(list))
        }
    }

    deserializer.deserialize_seq(List(PhantomData)).map(Some)
}

/// Not an untagged enum, which would lose the line of a mistake in the table.
impl<'de> Deserialize<'de> for SourceEntry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AddressOrTable).map(Self)
    }
}

struct AddressOrTable;

impl<'de> Visitor<'de> for AddressOrTable {
    type Value = SourceTable;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an address, or a table with `source`")
    }

    fn visit_str<E>(self, source: &str) -> Result<SourceTable, E> {
        Ok(SourceTable { source: source.into(), ..SourceTable::default() })
    }

    fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<SourceTable, A::Error> {
        SourceTable::deserialize(MapAccessDeserializer::new(table))
    }
}
