//! What one source may cost.

use std::fmt::Display;
use std::time::Duration;

use bytesize::ByteSize;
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
        let tables = || tables.iter();
        Self {
            bytes: tables()
                .filter_map(|table| table.bytes)
                .min()
                .unwrap_or(ByteSize::gib(16))
                .as_u64(),
            files: tables().filter_map(|table| table.files).min().unwrap_or(2_000_000),
            depth: tables().filter_map(|table| table.depth).min().unwrap_or(128),
            memory: tables()
                .filter_map(|table| table.memory)
                .min()
                .unwrap_or(ByteSize::gib(1))
                .as_u64(),
            time: tables()
                .filter_map(|table| table.time)
                .min()
                .unwrap_or(Duration::from_secs(30 * 60)),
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
        if depth as u64 > self.depth {
            return Err(exceeded(
                "depth",
                format_args!("a path is more than {} names deep", self.depth),
            ));
        }
        Ok(())
    }

    pub(crate) fn out_of_memory(&self) -> Error {
        exceeded(
            "memory",
            format_args!("the getter needs more than {} of memory", ByteSize(self.memory)),
        )
    }

    pub(crate) fn out_of_time(&self) -> Error {
        exceeded(
            "time",
            format_args!("the getter took more than {}", humantime::format_duration(self.time)),
        )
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
