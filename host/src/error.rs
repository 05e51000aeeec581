//! The one error type, whose text is always safe to print.

use std::fmt::Display;
use std::io;

use serde::Serialize;

use crate::rule::Rule;
use crate::text;

/// The result of anything that `cas` does.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure: what went wrong, on what, and often what to do next.
///
/// Its text holds no secret and no control character but line breaks. It is cloneable because one
/// failed fetch is reported to every request that shared it.
#[derive(Clone, Debug, thiserror::Error, Serialize)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
    help: Option<String>,
    #[serde(skip)]
    rule: Option<Box<Rule>>,
    #[serde(skip)]
    concerns_a_part: bool,
}

/// The kinds of [`Error`] that a caller may want to tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// An address, a setting or a file that the user wrote is wrong.
    Invalid,
    /// There is no such source, revision or subdirectory.
    NotFound,
    /// The remote wants a login, or turned one down.
    Unauthorized,
    /// The remote could not be reached, or broke off.
    Unavailable,
    /// The network is needed, and offline mode is on.
    Offline,
    /// Policy, a limit or the sandbox forbids it.
    Refused,
    /// Content does not match its checksum, the lock file or the store.
    Mismatch,
    /// Going on would lose something of the user's.
    Conflict,
    /// A local file could not be read or written.
    Io,
    /// Anything else.
    Other,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self {
            kind,
            message: text::clean_lines(&message.to_string()),
            help: None,
            rule: None,
            concerns_a_part: false,
        }
    }

    pub(crate) fn offline(message: impl Display) -> Self {
        Self::new(ErrorKind::Offline, message).with_help("run this once without --offline")
    }

    pub(crate) fn with_help(self, help: impl Display) -> Self {
        Self { help: Some(text::clean_lines(&help.to_string())), ..self }
    }

    /// Notes the rule of a policy that caused it.
    pub(crate) fn by(self, rule: Rule) -> Self {
        Self { rule: Some(rule.into()), ..self }
    }

    pub(crate) fn rule(&self) -> Option<&Rule> {
        self.rule.as_deref()
    }

    /// Puts what the error is about in front of its message.
    pub(crate) fn context(self, subject: impl Display) -> Self {
        let message = format!("{}: {}", text::clean(&subject.to_string()), self.message);
        Self { message, ..self }
    }

    /// Marks a failure to get one part of a source, which another part may not need.
    pub(crate) fn in_a_part(self) -> Self {
        Self { concerns_a_part: true, ..self }
    }

    pub(crate) fn concerns_a_part(&self) -> bool {
        self.concerns_a_part
    }

    /// What kind of failure this is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// What the user can do about it.
    pub fn help(&self) -> Option<&str> {
        self.help.as_deref()
    }
}

impl ErrorKind {
    /// Short for [`Error::new`].
    pub(crate) fn error(self, message: impl Display) -> Error {
        Error::new(self, message)
    }
}

impl From<io::Error> for Error {
    fn from(cause: io::Error) -> Self {
        use io::ErrorKind::*;
        let error = Self::new(ErrorKind::Io, &cause);
        match cause.kind() {
            StorageFull | QuotaExceeded => {
                error.with_help("free some space, as with `cas store gc`, and run this again")
            }
            PermissionDenied | ReadOnlyFilesystem => {
                error.with_help("check its permissions, or choose another directory")
            }
            NotADirectory => error.with_help(
                "a file stands where a directory is needed: move it, or choose another path",
            ),
            _ => error,
        }
    }
}

/// Says what was being done when a system call failed, for calls that `fs_err` does not wrap.
pub(crate) trait Doing<T> {
    /// `action` completes "cannot ...".
    fn doing(self, action: impl FnOnce() -> String) -> Result<T>;
}

impl<T, E: Into<io::Error>> Doing<T> for Result<T, E> {
    fn doing(self, action: impl FnOnce() -> String) -> Result<T> {
        self.map_err(|cause| Error::from(cause.into()).context(format_args!("cannot {}", action())))
    }
}
