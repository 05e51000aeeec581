//! URLs whose query stays byte for byte as it was typed, which a signed one needs.

use std::fmt;
use std::str::FromStr;

use percent_encoding::percent_decode_str;

use crate::{Error, ErrorKind, Result};

/// An absolute URL, split but not decoded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Url {
    /// In lower case, without `://`.
    pub scheme: String,
    /// The host and port. It may be empty.
    pub authority: String,
    /// Empty, or starting with `/`.
    pub path: String,
    /// Without the `?`. It may be empty.
    pub query: String,
}

impl Url {
    /// Removes a query parameter, however often it stands, and returns its first value, decoded.
    /// A `+` stays a `+`, as refs and versions need.
    pub fn take(&mut self, name: &str) -> Option<String> {
        let mut found = None;
        let mut kept = Vec::new();
        for pair in self.query.split('&') {
            match pair.split_once('=').unwrap_or((pair, "")) {
                (key, value) if key == name => found = found.or_else(|| Some(decode(value))),
                _ => kept.push(pair),
            }
        }
        self.query = kept.join("&");
        found
    }

    /// The names in the path, decoded.
    pub fn segments(&self) -> Vec<String> {
        self.path.split('/').filter(|name| !name.is_empty()).map(decode).collect()
    }

    /// Resolves `reference` against this URL, as a browser resolves a link (RFC 3986, section 5.2).
    pub fn join(&self, reference: &str) -> Result<Self> {
        if let Ok(absolute) = reference.parse() {
            return Ok(absolute);
        }
        if reference.starts_with("//") {
            return format!("{}:{reference}", self.scheme).parse();
        }
        let (path, query) = split_query(reference);
        let (path, query) = if path.is_empty() {
            (self.path.clone(), query.unwrap_or(&self.query))
        } else if path.starts_with('/') {
            (without_dots(path), query.unwrap_or_default())
        } else {
            let (directory, _) = self.path.rsplit_once('/').unwrap_or_default();
            (without_dots(&format!("{directory}/{path}")), query.unwrap_or_default())
        };
        Ok(Self { path, query: query.into(), ..self.clone() })
    }

    /// The path and query, as they stand in a request line.
    pub(crate) fn target(&self) -> String {
        let path = if self.path.is_empty() { "/" } else { &self.path };
        let separator = if self.query.is_empty() { "" } else { "?" };
        format!("{path}{separator}{}", self.query)
    }
}

impl FromStr for Url {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let is_scheme = |scheme: &str| {
            !scheme.is_empty()
                && scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
        };
        let (scheme, rest) = text
            .split_once("://")
            .filter(|(scheme, _)| is_scheme(scheme))
            .ok_or_else(|| ErrorKind::InvalidSource.error(format!("`{text}` is not a URL")))?;
        let (rest, query) = split_query(rest);
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        Ok(Self {
            scheme: scheme.to_ascii_lowercase(),
            authority: authority.into(),
            path: path.into(),
            query: query.unwrap_or_default().into(),
        })
    }
}

impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}{}", self.scheme, self.authority, self.path)?;
        if !self.query.is_empty() {
            write!(f, "?{}", self.query)?;
        }
        Ok(())
    }
}

/// Splits off the query, and drops the fragment.
fn split_query(text: &str) -> (&str, Option<&str>) {
    let text = text.split_once('#').map_or(text, |(before, _)| before);
    text.split_once('?').map_or((text, None), |(before, query)| (before, Some(query)))
}

fn without_dots(path: &str) -> String {
    let mut names = Vec::new();
    for name in path.split('/').skip(1) {
        match name {
            "." => {}
            ".." => drop(names.pop()),
            name => names.push(name),
        }
    }
    if path.ends_with("/.") || path.ends_with("/..") {
        names.push("");
    }
    format!("/{}", names.join("/"))
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::Url;

    #[test]
    fn take_leaves_the_rest_of_the_query_as_typed() {
        let mut url: Url = "https://h/p?a=1+2&ref=v1%2Fx+y&a=%2F&ref=z".parse().unwrap();
        assert_eq!(url.take("ref").as_deref(), Some("v1/x+y"));
        assert_eq!(url.take("absent"), None);
        assert_eq!(url.to_string(), "https://h/p?a=1+2&a=%2F");
    }

    #[test]
    fn join_resolves_as_a_browser_does() {
        let base: Url = "https://h/a/b/c?q".parse().unwrap();
        for (reference, expected) in [
            ("d", "https://h/a/b/d"),
            ("../d//sub?x=1", "https://h/a/d//sub?x=1"),
            ("../../../..", "https://h/"),
            ("/d/./e#top", "https://h/d/e"),
            ("?y", "https://h/a/b/c?y"),
            ("//other/d", "https://other/d"),
            ("http://other", "http://other"),
            ("d?next=http://x", "https://h/a/b/d?next=http://x"),
        ] {
            assert_eq!(base.join(reference).unwrap().to_string(), expected);
        }
    }
}
