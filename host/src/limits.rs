//! What one source may cost.

use std::fmt::Display;
use std::time::Duration;

use bytesize::{ByteSize, GIB};
use serde::Deserialize;

use crate::error::{Error, ErrorKind, Result};

/// The limits in force.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    /// A source's unpacked size, and apart from that its state directory's.
    pub(crate) bytes: u64,
    /// A source's entries, and apart from that its state directory's.
    pub(crate) files: u64,
    /// The names in one path.
    pub(crate) depth: u64,
    /// One getter instance's memory.
    pub(crate) memory: u64,
    /// One getter call.
    pub(crate) time: Duration,
}

/// The `[limits]` table.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Table {
    bytes: Option<ByteSize>,
    files: Option<u64>,
    depth: Option<u64>,
    memory: Option<ByteSize>,
    #[serde(with = "humantime_serde")]
    time: Option<Duration>,
}

impl Limits {
    /// The lowest that any table sets, or else the default.
    pub(crate) fn lowest(tables: &[Table]) -> Self {
        let lowest = |of: fn(&Table) -> Option<u64>| tables.iter().filter_map(of).min();
        let time = tables.iter().filter_map(|table| table.time).min();
        Self {
            bytes: lowest(|table| Some(table.bytes?.as_u64())).unwrap_or(16 * GIB),
            files: lowest(|table| table.files).unwrap_or(2_000_000),
            depth: lowest(|table| table.depth).unwrap_or(128),
            memory: lowest(|table| Some(table.memory?.as_u64())).unwrap_or(GIB),
            time: time.unwrap_or(Duration::from_secs(30 * 60)),
        }
    }

    /// `what` is the subject of the refusal, such as "the source".
    pub(crate) fn check_size(&self, what: &str, files: u64, bytes: u64) -> Result<()> {
        if files > self.files {
            Err(exceeded("files", format_args!("{what} has more than {} entries", self.files)))
        } else if bytes > self.bytes {
            Err(exceeded("bytes", format_args!("{what} is larger than {}", ByteSize(self.bytes))))
        } else {
            Ok(())
        }
    }

    pub(crate) fn check_depth(&self, depth: usize) -> Result<()> {
        let too_deep =
            || exceeded("depth", format!("a path is more than {} names deep", self.depth));
        if depth as u64 > self.depth { Err(too_deep()) } else { Ok(()) }
    }

    pub(crate) fn out_of_memory(&self) -> Error {
        let most = ByteSize(self.memory);
        exceeded("memory", format_args!("the getter needs more than {most} of memory"))
    }

    pub(crate) fn out_of_time(&self) -> Error {
        let most = humantime::format_duration(self.time);
        exceeded("time", format_args!("the getter took more than {most}"))
    }
}

impl Table {
    /// The keys that are set, with their values as a file would have them.
    pub(crate) fn entries(self) -> impl Iterator<Item = (&'static str, toml::Value)> {
        let count = |count: u64| toml::Value::from(i64::try_from(count).unwrap_or(i64::MAX));
        let size = |size: ByteSize| match size.to_string() {
            rounded if rounded.parse() == Ok(size) => rounded.into(),
            _ => count(size.as_u64()),
        };
        let entries = [
            ("bytes", self.bytes.map(size)),
            ("files", self.files.map(count)),
            ("depth", self.depth.map(count)),
            ("memory", self.memory.map(size)),
            ("time", self.time.map(|time| humantime::format_duration(time).to_string().into())),
        ];
        entries.into_iter().filter_map(|(key, value)| Some((key, value?)))
    }
}

impl From<Limits> for Table {
    fn from(limits: Limits) -> Self {
        Self {
            bytes: Some(ByteSize(limits.bytes)),
            files: Some(limits.files),
            depth: Some(limits.depth),
            memory: Some(ByteSize(limits.memory)),
            time: Some(limits.time),
        }
    }
}

fn exceeded(setting: &str, message: impl Display) -> Error {
    ErrorKind::Refused.error(format!("{message} (limits.{setting})")).with_help(format!(
        "if that is expected, raise `{setting}` under [limits] in a policy file"
    ))
}
