//! Reading the TOML files that users type, with errors that name the line.

use std::fmt::Display;
use std::ops::Range;
use std::sync::OnceLock;

use serde::de::DeserializeOwned;

use crate::error::{Error, ErrorKind, Result};

/// A file's name and text.
pub(crate) struct TomlFile {
    name: String,
    text: String,
    line_ends: OnceLock<Vec<usize>>,
}

impl TomlFile {
    pub(crate) fn new(name: impl Display, text: String) -> Self {
        Self { name: name.to_string(), text, line_ends: OnceLock::new() }
    }

    pub(crate) fn read(path: &std::path::Path) -> Result<Self> {
        let text = fs_err::read_to_string(path).map_err(|cause| match cause.kind() {
            std::io::ErrorKind::InvalidData => {
                ErrorKind::Invalid.error(cause).with_help("save it as UTF-8")
            }
            _ => ErrorKind::Invalid.error(cause),
        })?;
        Ok(Self::new(path.display(), text))
    }

    /// For a file of the machine's. Only one that is plainly not there is absent: a link that leads
    /// nowhere, or a directory that cannot be entered, may hide one.
    pub(crate) fn read_if_present(path: &std::path::Path) -> Result<Option<Self>> {
        let is_missing = |path: &&std::path::Path| {
            path.symlink_metadata().is_err_and(|it| it.kind() == std::io::ErrorKind::NotFound)
        };
        match path.ancestors().find(|path| !is_missing(path)) {
            Some(above) if above != path && above.is_dir() => Ok(None),
            Some(link) if link.is_symlink() && matches!(link.try_exists(), Ok(false)) => {
                let message = format!("{} is a link that leads nowhere", link.display());
                Err(ErrorKind::Invalid.error(message).with_help("mend the link, or remove it"))
            }
            _ => Self::read(path).map(Some),
        }
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    /// Fails if a merge has left its markers in the file.
    pub(crate) fn check_merged(&self, help: &str) -> Result<()> {
        let Some(index) = self.text.lines().position(|line| marker(line).is_some()) else {
            return Ok(());
        };
        let error = ErrorKind::Invalid.error("it has the markers of a merge conflict");
        Err(error.context(format_args!("{}:{}", self.name, index + 1)).with_help(help))
    }

    /// The file as each side of a merge conflict has it, with every line at its own number. `None` if
    /// there is no conflict, or its markers are not whole.
    pub(crate) fn sides(&self) -> Option<[Self; 2]> {
        let markers: String =
            self.text.lines().filter_map(marker).filter(|&it| it != '|').collect();
        if markers.is_empty() || markers.as_bytes().chunks(3).any(|it| it != b"<=>") {
            return None;
        }
        let side = |opening| {
            let (mut text, mut last) = (String::new(), '>');
            for line in self.text.lines() {
                match marker(line) {
                    Some(marker) => last = marker,
                    None if last == '>' || last == opening => text += line,
                    None => {}
                }
                text += "\n";
            }
            Self::new(&self.name, text)
        };
        Some(['<', '='].map(side))
    }

    /// The error does not quote the line, which may hold a secret.
    pub(crate) fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        toml::from_str(&self.text).map_err(|cause| {
            let span = cause.span().unwrap_or_default();
            let mut message = without_value(cause.message());
            // Text that was copied from a web page has these, and they look like spaces.
            let line = self.text.lines().nth(self.line(span.clone()) - 1).unwrap_or_default();
            if let Some(space) = line.chars().find(|it| it.is_whitespace() && !it.is_ascii()) {
                message +=
                    &format!("; the line has U+{:04X}, which is no plain space", u32::from(space));
            }
            self.at(span, ErrorKind::Invalid.error(message))
        })
    }

    /// Places `error` at a span of the file.
    pub(crate) fn at(&self, span: Range<usize>, error: Error) -> Error {
        error.context(format_args!("{}:{}", self.name, self.line(span)))
    }

    pub(crate) fn line(&self, span: Range<usize>) -> usize {
        let find = || self.text.match_indices('\n').map(|(at, _)| at).collect();
        1 + self.line_ends.get_or_init(find).partition_point(|&end| end < span.start)
    }
}

/// The character of a line that opens ours, the base or theirs in a merge conflict, or ends it.
fn marker(line: &str) -> Option<char> {
    let first = line.chars().next().filter(|first| "<|=>".contains(*first))?;
    (line.len() - line.trim_start_matches(first).len() >= 7).then_some(first)
}

/// serde repeats a string that it did not expect, and that may be a misplaced token.
fn without_value(message: &str) -> String {
    match message.split_once(": string \"").zip(message.rsplit_once(", expected ")) {
        Some(((start, _), (_, expected))) => format!("{start}: string, expected {expected}"),
        None => message.to_owned(),
    }
}
