//! The part of an address after `//`.

use std::fmt;

use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde::{Deserialize, Serialize};

use crate::error::{ErrorKind, Result};
use crate::text;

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

    /// The form that reads back the same after a URL. Only what would not is escaped, so that most
    /// names stay as they were typed.
    pub(super) fn in_url(&self) -> String {
        let mut written = String::new();
        for (at, letter) in self.0.match_indices(|_| true) {
            let rest = &self.0[at..];
            let is_special = match letter {
                "#" | "?" => true,
                "%" => percent_decode_str(rest).next() != Some(b'%') || rest.starts_with("%25"),
                _ => text::printable(letter) != letter || rest == letter && rest.trim().is_empty(),
            };
            match is_special {
                true => written.extend(utf8_percent_encode(letter, NON_ALPHANUMERIC)),
                false => written += letter,
            }
        }
        written
    }
}

impl fmt::Display for Subdir {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
