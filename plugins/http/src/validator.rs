//! What a server calls one version of a file.

use std::fmt;

use cas_getter::Revision;
use cas_getter::http::{Request, Response};

/// Well within what a revision's id may hold.
const MAX_LENGTH: usize = 512;

/// A header's value exactly as it was sent, since some servers know their tag in no other spelling.
#[derive(Clone)]
pub enum Validator {
    ETag(String),
    LastModified(String),
}

impl Validator {
    pub fn of(response: &Response) -> Option<Self> {
        Self::etag_of(response).or_else(|| Self::date_of(response))
    }

    /// The reverse of `to_string`.
    pub fn parse(id: &str) -> Option<Self> {
        match id.split_once(':')? {
            ("etag", value) => Self::ETag(value.into()).usable(),
            ("last-modified", value) => Self::LastModified(value.into()).usable(),
            _ => None,
        }
    }

    pub fn from_revision(revision: Option<&Revision>) -> Option<Self> {
        Self::parse(&revision?.id)
    }

    /// The same for every spelling of one validator.
    pub fn key(&self) -> String {
        match self {
            Self::ETag(value) => format!("etag:{}", opaque(value)),
            Self::LastModified(_) => self.to_string(),
        }
    }

    /// Makes `request` ask for the body only if it is no longer this version.
    pub fn condition(&self, request: Request) -> Request {
        match self {
            Self::ETag(value) => request.header("if-none-match", value),
            Self::LastModified(value) => request.header("if-modified-since", value),
        }
    }

    /// Whether the answer to a conditional request says that this version still stands. A file
    /// that was rolled back to an older date gets a 304 too, but with that date.
    pub fn is_confirmed_by(&self, response: &Response) -> bool {
        let current = match self {
            Self::ETag(_) => Self::etag_of(response),
            Self::LastModified(_) => Self::date_of(response),
        };
        response.status() == 304 && current.is_none_or(|current| current == *self)
    }

    fn etag_of(response: &Response) -> Option<Self> {
        Self::ETag(response.header("etag")?.into()).usable()
    }

    fn date_of(response: &Response) -> Option<Self> {
        Self::LastModified(response.header("last-modified")?.into()).usable()
    }

    fn usable(self) -> Option<Self> {
        let (Self::ETag(value) | Self::LastModified(value)) = &self;
        let printable = value.bytes().all(|byte| matches!(byte, b' '..=b'~'));
        (printable && value.len() <= MAX_LENGTH && !opaque(value).is_empty()).then_some(self)
    }
}

impl PartialEq for Validator {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl fmt::Display for Validator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ETag(value) => write!(f, "etag:{value}"),
            Self::LastModified(value) => write!(f, "last-modified:{value}"),
        }
    }
}

/// A tag without its weak marker and quotes.
fn opaque(tag: &str) -> &str {
    tag.strip_prefix("W/").or_else(|| tag.strip_prefix("w/")).unwrap_or(tag).trim_matches('"')
}
