//! The audit log: a line of JSON for each connection before it is made, and for each source before
//! it is placed.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::time::SystemTime;

use fs_err::File;
use serde::Serialize;

use crate::error::{Error, ErrorKind, Result};
use crate::{os, text};

/// The files that get every line, some of them held open. The default has none.
#[derive(Clone, Default)]
pub(crate) struct Log(Arc<BTreeMap<PathBuf, Option<File>>>);

/// What lines of every kind say.
#[derive(Clone, Copy, Serialize)]
pub(crate) struct Entry<'a> {
    pub(crate) kind: Kind,
    pub(crate) getter: Option<&'a str>,
    pub(crate) source: &'a str,
    /// An HTTP method, a pipe's service, or what is done with a source.
    pub(crate) action: &'a str,
    pub(crate) url: &'a str,
    pub(crate) proxy: Option<&'a str>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    Connection,
    Source,
}

#[derive(Serialize)]
struct Line<'a, T> {
    time: String,
    user: Option<&'a str>,
    uid: Option<u32>,
    pid: u32,
    #[serde(flatten)]
    entry: Entry<'a>,
    #[serde(flatten)]
    details: T,
    decision: &'static str,
    rule: Option<&'a str>,
    reason: Option<String>,
}

impl Log {
    /// The user's own log is held open, as it may be a pipe. Those that policy demands are opened
    /// for each line, so that they can be rotated, and so that a command with no line can do without.
    pub(crate) fn open(
        own: Option<PathBuf>,
        demanded: impl Iterator<Item = PathBuf>,
    ) -> Result<Self> {
        let mut files = BTreeMap::new();
        if let Some(path) = own {
            let file = open(&path).map_err(unwritable)?;
            files.insert(path, Some(file));
        }
        files.extend(demanded.map(|path| (path, None)));
        Ok(Self(files.into()))
    }

    pub(crate) fn is_on(&self) -> bool {
        !self.0.is_empty()
    }

    /// Writes one line, with the fields of `details`. `error` is why the entry came to nothing.
    pub(crate) fn record(
        &self,
        entry: Entry,
        details: impl Serialize,
        error: Option<&Error>,
    ) -> Result<()> {
        static USER: LazyLock<Option<String>> = LazyLock::new(os::user_name);
        if !self.is_on() {
            return Ok(());
        }
        let (source, url) = (text::redact_url(entry.source), text::redact_url(entry.url));
        let line = Line {
            time: humantime::format_rfc3339_millis(SystemTime::now()).to_string(),
            user: USER.as_deref(),
            uid: os::user(),
            pid: std::process::id(),
            entry: Entry { source: &source, url: &url, ..entry },
            details,
            decision: match error.map(Error::kind) {
                None => "allowed",
                Some(kind) if kind == ErrorKind::Refused || entry.kind == Kind::Connection => {
                    "denied"
                }
                Some(_) => "failed",
            },
            rule: error.and_then(Error::rule).map(|rule| &*rule.key),
            reason: error.map(ToString::to_string),
        };
        let line = as_text(&line);
        // One appending write, so that lines from several threads and processes stay whole.
        let append = |(path, held): (&PathBuf, &Option<File>)| match held.as_ref() {
            Some(mut file) => file.write_all(line.as_bytes()),
            None => open(path)?.write_all(line.as_bytes()),
        };
        // Each file gets its line even if another cannot be written.
        let written = Vec::from_iter(self.0.iter().map(append));
        written.into_iter().collect::<io::Result<()>>().map_err(unwritable)
    }
}

/// One line of JSON in ASCII, so that no text in it can end the line or steer a terminal.
fn as_text(line: &impl Serialize) -> String {
    let json = serde_json::to_string(line).expect("a line has string keys");
    let mut text = String::with_capacity(json.len() + 1);
    for unit in json.encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte @ b' '..=b'~') => text.push(byte.into()),
            _ => text += &format!("\\u{unit:04x}"),
        }
    }
    text + "\n"
}

fn open(path: &Path) -> io::Result<File> {
    fs_err::OpenOptions::new().create(true).append(true).open(path)
}

fn unwritable(cause: io::Error) -> Error {
    ErrorKind::Io.error(format!("cannot write the audit log: {cause}")).with_help(
        "let this user append to that file; nothing is fetched or placed without its line",
    )
}
