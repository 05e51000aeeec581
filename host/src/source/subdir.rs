//! The part of an address after `//`.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::error::{ErrorKind, Result};

/// A path within a source, in which `*` may stand for part of a name.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Subdir(String);

impl Subdir {
    /// `None` if `text` names the root.
    pub(crate) fn parse(text: &str) -> Result<Option<Self>> {
        let mut names = Vec::new();
        for name in text.split('/') {
            match name {
                "" | "." => {}
                ".." if names.pop().is_some() => {}
                ".." => {
                    let error = ErrorKind::Invalid
                        .error(format!("the subdirectory `{text}` leaves the source"));
                    return Err(error.with_help("remove the `..`"));
                }
                name => names.push(name),
            }
        }
        Ok((!names.is_empty()).then(|| Self(names.join("/"))))
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.0.split('/')
    }
}

impl fmt::Display for Subdir {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
