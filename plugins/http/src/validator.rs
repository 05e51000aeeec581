//! What a server calls one version of a file.

use std::fmt;

use cas_getter::http::{Request, Response};
use cas_getter::{Revision, Url};

/// Well within what a revision's id may hold.
const MAX_LENGTH: usize = 512;

#[derive(Clone)]
pub struct Validator {
    kind: Kind,
    /// Exactly as it was sent, since some servers know their tag in no other spelling.
    value: String,
    /// A hash of the path that a redirect led to, as two files may have one tag or date. The query
    /// is left out, since a signature there differs each time.
    via: Option<u32>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    ETag,
    LastModified,
}

impl Kind {
    /// The better comes first.
    const ALL: [Self; 2] = [Self::ETag, Self::LastModified];

    fn header(self) -> &'static str {
        match self {
            Self::ETag => "etag",
            Self::LastModified => "last-modified",
        }
    }
}

impl Validator {
    /// The version in the response to a request for `url`.
    pub fn of(url: &Url, response: &Response) -> Option<Self> {
        Kind::ALL.into_iter().find_map(|kind| Self::in_header(kind, url, response))
    }

    /// The reverse of `to_string`.
    pub fn parse(id: &str) -> Option<Self> {
        let (name, value) = id.split_once(':')?;
        let (name, via) = match name.split_once('@') {
            Some((name, via)) => (name, Some(u32::from_str_radix(via, 16).ok()?)),
            None => (name, None),
        };
        Self::new(Kind::ALL.into_iter().find(|kind| kind.header() == name)?, value, via)
    }

    pub fn from_revision(revision: Option<&Revision>) -> Option<Self> {
        Self::parse(&revision?.id)
    }

    /// The same for every spelling of one validator.
    pub fn key(&self) -> String {
        match self.kind {
            Kind::ETag => Self { value: opaque(&self.value).into(), ..*self }.to_string(),
            Kind::LastModified => self.to_string(),
        }
    }

    pub fn is_date(&self) -> bool {
        self.kind == Kind::LastModified
    }

    /// Makes `request` ask for the body only if it is no longer this version.
    pub fn condition(&self, request: Request) -> Request {
        match self.kind {
            Kind::ETag => request.header("if-none-match", &self.value),
            Kind::LastModified => request.header("if-modified-since", &self.value),
        }
    }

    /// Whether the answer to a conditional request says that this version still stands. A file
    /// that was rolled back to an older date gets a 304 too, but with that date.
    pub fn is_confirmed_by(&self, url: &Url, response: &Response) -> bool {
        response.status() == 304
            && via(url, response) == self.via
            && Self::in_header(self.kind, url, response).is_none_or(|current| current == *self)
    }

    fn in_header(kind: Kind, url: &Url, response: &Response) -> Option<Self> {
        Self::new(kind, response.header(kind.header())?, via(url, response))
    }

    fn new(kind: Kind, value: &str, via: Option<u32>) -> Option<Self> {
        let printable = value.bytes().all(|byte| matches!(byte, b' '..=b'~'));
        let usable = printable && value.len() <= MAX_LENGTH && !opaque(value).is_empty();
        usable.then(|| Self { kind, value: value.into(), via })
    }
}

impl PartialEq for Validator {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl fmt::Display for Validator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let via = self.via.map(|via| format!("@{via:08x}")).unwrap_or_default();
        write!(f, "{}{via}:{}", self.kind.header(), self.value)
    }
}

fn via(url: &Url, response: &Response) -> Option<u32> {
    let Url { path, .. } = response.url().parse().ok()?;
    (path != url.path).then(|| crc32fast::hash(path.as_bytes()))
}

/// A tag without its weak marker and quotes.
fn opaque(tag: &str) -> &str {
    tag.strip_prefix("W/").or_else(|| tag.strip_prefix("w/")).unwrap_or(tag).trim_matches('"')
}
