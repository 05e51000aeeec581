//! Adding a source to `cas.toml`, and taking one out. Only that source's own lines change.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;

use toml::Spanned;
use toml::de::{DeString, DeTable, DeValue};

use super::name::TargetName;
use super::selection::Selection;
use super::{PROJECT_FILE, Project};
use crate::error::{Error, ErrorKind, Result};
use crate::event::Events;
use crate::files::{self, Flush};
use crate::source::Source;
use crate::text;
use crate::toml_file::TomlFile;

/// A source's key under `[sources]`, and its value.
type Entry<'a> = (&'a Spanned<DeString<'a>>, &'a Spanned<DeValue<'a>>);

impl Project {
    /// The project as it would be with one more target, or with another source for one that it has.
    /// Only that target is selected.
    pub(crate) fn with_source(
        &self,
        address: &str,
        dest: Option<&Path>,
        events: &Events,
    ) -> Result<Self> {
        let (address, text) = (address.trim(), self.file.text.as_str());
        let source = Source::parse_in(address, &self.root)?;
        if source.login().is_some() || source.ssh_key().is_some() {
            return Err(ErrorKind::Invalid
                .error(format!(
                    "the address has a login or key, which would be stored in {PROJECT_FILE}"
                ))
                .with_help(
                    "leave it out; cas finds logins where git, netrc and OpenTofu keep them",
                ));
        }
        if source.is_redacted() {
            events.warn(format_args!(
                "{PROJECT_FILE} gets the whole query of {source}; if that is a secret, do not commit it"
            ));
        }
        let name = match dest {
            Some(dest) => TargetName::of_path(dest)?,
            None => self.name_for(&source)?,
        };
        let (span, new) = with_entries(text, |entries| {
            match entries.iter().find(|entry| is_named(entry, &name)) {
                Some((_, value)) => {
                    (value.get_ref().get("source").unwrap_or(value).span(), quote(address))
                }
                None => insertion(
                    text,
                    entries,
                    &format!("{} = {}", quote(&name.to_string()), quote(address)),
                ),
            }
        });
        let edited =
            self.edited([&text[..span.start], &new, &text[span.end..]].concat(), [&name])?;
        let is_added = edited
            .file
            .targets
            .get(&name)
            .is_some_and(|it| it.source.identity() == source.identity());
        if is_added { Ok(edited) } else { Err(unusual_layout()) }
    }

    /// The project as it would be without some targets. Only those are selected.
    pub(crate) fn without(&self, names: &BTreeSet<TargetName>) -> Result<Self> {
        let mut text = self.file.text.clone();
        let mut spans = with_entries(&text, |entries| {
            let is_doomed = |(key, _): &&Entry<'_>| {
                TargetName::parse(key.get_ref()).is_ok_and(|it| names.contains(&it))
            };
            Vec::from_iter(
                entries.iter().filter(is_doomed).flat_map(|entry| lines_of(&text, entry)),
            )
        });
        spans.sort_by_key(|span| (span.start, span.end));
        spans.dedup_by(|next, kept| {
            (next.start <= kept.end).then(|| kept.end = kept.end.max(next.end)).is_some()
        });
        for span in spans.into_iter().rev() {
            text.replace_range(with_spare_gap(&text, span), "");
        }
        let edited = self.edited(text, names)?;
        let kept = self.file.targets.keys().filter(|name| !names.contains(name));
        if kept.eq(edited.file.targets.keys()) { Ok(edited) } else { Err(unusual_layout()) }
    }

    pub(crate) fn save(&self) -> Result<()> {
        let path = files::canonical(&self.root.join(PROJECT_FILE));
        files::publish(&path, self.file.text.as_bytes(), Flush::Now)
    }

    fn edited<'a>(
        &self,
        text: String,
        names: impl IntoIterator<Item = &'a TargetName>,
    ) -> Result<Self> {
        DeTable::parse(&text).map_err(|_| unusual_layout())?;
        let mut selection = Selection::default();
        selection.extend(names);
        let file = TomlFile::new(self.root.join(PROJECT_FILE).display(), text);
        Ok(Self { selection, ..Self::parse(self.root.clone(), &file)? })
    }

    pub(crate) fn targets_named(
        &self,
        paths: impl IntoIterator<Item = impl AsRef<Path>>,
    ) -> Result<BTreeSet<TargetName>> {
        paths.into_iter().map(|path| self.target_named(path.as_ref())).collect()
    }

    fn target_named(&self, path: &Path) -> Result<TargetName> {
        let name = TargetName::of_path(path)?;
        if self.file.targets.contains_key(&name) {
            return Ok(name);
        }
        let error = ErrorKind::Invalid.error(format!("`{name}` is not a target in {PROJECT_FILE}"));
        Err(error.with_help(format!("the targets are:{}", text::list(self.file.targets.keys()))))
    }

    /// `vendor/` and the name of the source's subdirectory, module, repository or archive.
    fn name_for(&self, source: &Source) -> Result<TargetName> {
        let path = percent_encoding::percent_decode_str(source.url().path()).decode_utf8_lossy();
        let mut names = path.rsplit('/').filter(|name| !name.is_empty());
        let file = names.nth(source.is_in_registry().into()).unwrap_or_default();
        let is_ending =
            |it: &str| it.starts_with(|c: char| c.is_ascii_alphabetic()) && it.len() <= 4;
        let stem = file.rsplit_once('.').filter(|(_, it)| is_ending(it)).map_or(file, |it| it.0);
        let subdir =
            source.subdir().and_then(|it| it.names().last()).filter(|it| !it.contains('*'));
        let last = subdir.unwrap_or(stem.strip_suffix(".tar").unwrap_or(stem));
        let name = TargetName::parse(&format!("vendor/{last}")).ok();
        let why = match name.filter(|name| name.as_ref().components().count() == 2) {
            None => "the address suggests no name for a directory".into(),
            Some(name) => match self.file.targets.get(&name) {
                Some(other) if other.source.to_string() != source.to_string() => {
                    format!("`{name}` is taken, by {}", other.source)
                }
                _ => return Ok(name),
            },
        };
        Err(ErrorKind::Invalid
            .error(why)
            .with_help("name the target after the address; one that exists gets the new source"))
    }
}

fn with_entries<T>(text: &str, work: impl FnOnce(&[Entry<'_>]) -> T) -> T {
    let file = DeTable::parse(text).expect("it was parsed before");
    let sources = file.get_ref().get("sources").and_then(|it| it.get_ref().as_table());
    work(&Vec::from_iter(sources.into_iter().flat_map(|table| table.iter())))
}

fn is_named((key, _): &Entry<'_>, name: &TargetName) -> bool {
    TargetName::parse(key.get_ref()).is_ok_and(|own| own == *name)
}

/// The whole lines that an entry is written on. Comments on lines of their own are not among them.
fn lines_of(text: &str, (key, value): &Entry<'_>) -> Vec<Range<usize>> {
    let inner = value.get_ref().as_table().into_iter().flat_map(|table| table.iter());
    let whole = |(key, value): Entry<'_>| {
        let (start, end) = (key.span().start, key.span().end.max(value.span().end));
        let start = text[..start].rfind('\n').map_or(0, |at| at + 1);
        start..text[end..].find('\n').map_or(text.len(), |at| end + at + 1)
    };
    [whole((key, value))].into_iter().chain(inner.map(whole)).collect()
}

/// Lines that stood between two gaps leave only one.
fn with_spare_gap(text: &str, lines: Range<usize>) -> Range<usize> {
    let before = text[..lines.start].split_inclusive('\n').next_back().unwrap_or_default();
    let after = text[lines.end..].lines().next().unwrap_or_default();
    let is_spare = before.trim().is_empty() && after.trim().is_empty();
    if is_spare { lines.start - before.len()..lines.end } else { lines }
}

/// Where a new line goes, with what has to come before and after it: beneath the last source that has
/// no header of its own, or else beneath `[sources]`, or else at the end.
fn insertion(text: &str, entries: &[Entry<'_>], line: &str) -> (Range<usize>, String) {
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let is_header = |line: &str| line.trim_start_matches(['\u{feff}', ' ', '\t']).starts_with('[');
    let plain =
        entries.iter().map(|it| lines_of(text, it)).filter(|it| !is_header(&text[it[0].clone()]));
    let header = || {
        let mut ends = text.split_inclusive('\n').scan(0, |end, line| {
            *end += line.len();
            Some((*end - line.len()..*end, line))
        });
        let bare = |line: &str| line.replace(['\u{feff}', ' ', '\t', '"', '\''], "");
        ends.find(|(_, line)| bare(line).starts_with("[sources]")).map(|(span, _)| span)
    };
    let (at, lead) = match plain.flatten().max_by_key(|span| span.end).or_else(header) {
        Some(above) => {
            (above.end, text[above].chars().take_while(|it| matches!(it, ' ' | '\t')).collect())
        }
        None if text.trim().is_empty() => (text.len(), format!("[sources]{newline}")),
        None => (text.len(), format!("{newline}[sources]{newline}")),
    };
    let ending = if at == 0 || text[..at].ends_with('\n') { "" } else { newline };
    (at..at, format!("{ending}{lead}{line}{newline}"))
}

pub(super) fn quote(text: &str) -> String {
    toml::Value::from(text).to_string()
}

fn unusual_layout() -> Error {
    ErrorKind::Invalid
        .error(format!("the layout of {PROJECT_FILE} is not one that cas can edit"))
        .with_help("edit it by hand, or put each source on a line of its own beneath `[sources]`")
}
