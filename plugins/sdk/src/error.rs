//! Making errors, and carrying them through `std::io`.

use std::io;

use crate::{Error, ErrorKind};

/// The result of anything that a getter does.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// An error with a message: one line, in lower case, with no full stop.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), help: None }
    }

    /// Adds what the user can do about it.
    pub fn with_help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// The [`Error`] that travelled inside `error`, or else one of `kind` with its message.
    ///
    /// A decoder that reads from the network fails for its own reasons and for the network's. This
    /// keeps the two apart.
    pub fn from_io(error: io::Error, kind: ErrorKind) -> Self {
        error.downcast().unwrap_or_else(|error| Self::new(kind, error.to_string()))
    }
}

impl ErrorKind {
    /// Short for [`Error::new`].
    pub fn error(self, message: impl Into<String>) -> Error {
        Error::new(self, message)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::from_io(error, ErrorKind::Other)
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        Self::other(error)
    }
}
