//! The audit log: a line of JSON for each connection, written before it is made.

use std::io::Write;
use std::path::PathBuf;
use std::time::SystemTime;

use serde::Serialize;

use crate::error::{Error, ErrorKind, Result};
use crate::text::redact;

/// A request or pipe that is about to be allowed or denied.
#[derive(Clone, Copy, Default)]
pub(crate) struct Connection<'a> {
    /// `None` for the host's own connections.
    pub(crate) getter: Option<&'a str>,
    pub(crate) source: Option<&'a str>,
    /// An HTTP method, or a pipe's service.
    pub(crate) action: &'a str,
    pub(crate) url: &'a str,
    pub(crate) proxy: Option<&'a str>,
}

#[derive(Serialize)]
struct Line<'a> {
    time: String,
    getter: Option<&'a str>,
    source: Option<String>,
    action: &'a str,
    url: String,
    proxy: Option<&'a str>,
    decision: &'static str,
    reason: Option<String>,
}

pub(super) struct Log(fs_err::File);

impl Log {
    pub(super) fn open(path: PathBuf) -> Result<Self> {
        fs_err::OpenOptions::new()
            .create(true)
            .append(true)
            .open(path)
            .map(Self)
            .map_err(unwritable)
    }

    pub(super) fn record(&self, connection: Connection, denial: Option<&Error>) -> Result<()> {
        let line = Line {
            time: humantime::format_rfc3339_millis(SystemTime::now()).to_string(),
            getter: connection.getter,
            source: connection.source.map(redact),
            action: connection.action,
            url: redact(connection.url),
            proxy: connection.proxy,
            decision: if denial.is_some() { "denied" } else { "allowed" },
            reason: denial.map(ToString::to_string),
        };
        let mut line = serde_json::to_vec(&line).expect("strings can be written as JSON");
        line.push(b'\n');
        // One appending write, so that lines from several threads and processes stay whole.
        (&self.0).write_all(&line).map_err(unwritable)
    }
}

fn unwritable(error: std::io::Error) -> Error {
    Error::new(ErrorKind::Io, format!("cannot write the audit log: {error}")).with_help(
        "give --audit-log a file that can be written; no connection is made without its line",
    )
}
