//! The patterns in allowlists. Host and path are matched apart, so that a `*` meant for one cannot
//! be satisfied by the other.

use std::fmt;
use std::str::FromStr;

use percent_encoding::percent_decode_str;
use serde::Deserialize;
use url::Url;
use wildmatch::WildMatch;

use crate::digest::Digest;
use crate::error::{Error, ErrorKind, Result};
use crate::source::Origin;

/// `https://example.com`, `https://*.example.com`, `http://127.0.0.1:*` or `*`.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct OriginPattern(Pattern);

/// An origin pattern followed by a path, in which `*` stands for anything, slashes included.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct SourcePattern(Pattern);

/// A built-in getter's name, or a digest in canonical form.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct GetterIdentity(pub(super) String);

#[derive(Clone, Debug)]
struct Pattern {
    text: String,
    scheme: WildMatch,
    host: WildMatch,
    /// `None` for any.
    port: Option<u16>,
    path: String,
}

impl Pattern {
    fn parse(text: &str, example: &str) -> Result<Self> {
        let invalid =
            || ErrorKind::Invalid.error(format!("`{text}` is not a pattern such as \"{example}\""));
        let full = if text.trim() == "*" { "*://*:*" } else { text.trim() };
        let (scheme, rest) = full.split_once("://").ok_or_else(invalid)?;
        if scheme.contains(':') || rest.contains('?') {
            return Err(invalid());
        }
        let scheme = scheme.to_ascii_lowercase();
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let authority = authority.rsplit('@').next().unwrap_or_default();
        let (host, port) = match authority.rsplit_once(':').filter(|(_, port)| !port.ends_with(']'))
        {
            Some((host, "*")) => (host, None),
            Some((host, port)) => (host, Some(port.parse().map_err(|_| invalid())?)),
            None => (authority, Some(Origin::default_port(&scheme))),
        };
        Ok(Self {
            text: text.to_owned(),
            scheme: WildMatch::new(&scheme),
            host: WildMatch::new(&host.to_ascii_lowercase()),
            port,
            path: percent_decode_str(path.trim_end_matches('/')).decode_utf8_lossy().into_owned(),
        })
    }

    fn matches(&self, scheme: &str, host: &str, port: u16) -> bool {
        self.scheme.matches(scheme)
            && self.host.matches(host)
            && self.port.is_none_or(|own| own == port)
    }
}

impl OriginPattern {
    pub(crate) fn matches(&self, origin: &Origin) -> bool {
        self.0.matches(origin.scheme, &origin.host, origin.port)
    }
}

impl SourcePattern {
    /// A pattern with no path matches its whole origin. A final `.git` or `/` makes no difference.
    pub(super) fn matches(&self, url: &Url) -> bool {
        fn bare(path: &str) -> &str {
            path.strip_suffix(".git").unwrap_or(path)
        }
        let path = percent_decode_str(url.path().trim_end_matches('/')).decode_utf8_lossy();
        // A server may decode `%2F..%2F` before it resolves the path.
        let climbs = path.split(['/', '\\']).any(|name| name == "..");
        let port = url.port().unwrap_or(Origin::default_port(url.scheme()));
        self.0.matches(url.scheme(), url.host_str().unwrap_or_default(), port)
            && (self.0.path.is_empty()
                || !climbs && WildMatch::new(bare(&self.0.path)).matches(bare(&path)))
    }
}

impl FromStr for OriginPattern {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match Pattern::parse(text, "https://*.example.com")? {
            pattern if pattern.path.is_empty() => Ok(Self(pattern)),
            _ => {
                Err(ErrorKind::Invalid
                    .error(format!("`{text}` has a path, which an origin cannot")))
            }
        }
    }
}

impl TryFrom<String> for OriginPattern {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl TryFrom<String> for SourcePattern {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        Pattern::parse(&text, "https://github.com/acme/*").map(Self)
    }
}

impl TryFrom<String> for GetterIdentity {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        let text = text.trim().to_ascii_lowercase();
        match text.contains(':') {
            true => text.parse::<Digest>().map(|digest| Self(digest.to_string())),
            false => Ok(Self(text)),
        }
    }
}

impl fmt::Display for OriginPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn source_patterns_match_host_and_path_apart() {
        for (pattern, url, expected) in [
            ("*", "file:///x", true),
            ("https://GitHub.com/acme/*", "https://github.com/acme/a/b.git?ref=v1", true),
            ("https://github.com/acme/vpc", "https://github.com/acme/vpc.git", true),
            ("https://github.com/", "https://github.com/any", true),
            ("ssh://git@h/o/*", "ssh://h:22/o/r", true),
            ("tfr:///acme/*", "tfr:///acme/vpc/aws", true),
            ("https://github.com/acme/*", "https://github.com/acme-evil/x", false),
            ("https://github.com/acme/*", "https://github.com/acme/../evil/x", false),
            ("https://github.com/acme/*", "https://github.com/acme/%2E%2E%2Fevil", false),
            ("https://github.com/acme/*", "http://github.com/acme/x", false),
            ("https://github.com/acme/*", "https://github.com:8443/acme/x", false),
            ("https://*.acme.com/*", "https://evil.example/.acme.com/x", false),
        ] {
            let matches =
                SourcePattern::try_from(pattern.to_owned()).unwrap().matches(&url.parse().unwrap());
            assert_eq!(matches, expected, "{pattern} on {url}");
        }
    }

    #[test]
    fn origin_patterns_match_scheme_host_and_port() {
        for (pattern, url, expected) in [
            ("https://*.example.com", "https://a.b.example.com", true),
            ("https://*.example.com", "https://example.com", false),
            ("https://example.com", "oci://example.com/r", true),
            ("http://[::1]", "http://[::1]:80", true),
            ("http://127.0.0.1:*", "http://127.0.0.1:8080", true),
            ("http://127.0.0.1", "http://127.0.0.1:8080", false),
        ] {
            let origin = Origin::of(&url.parse().unwrap()).unwrap();
            assert_eq!(
                pattern.parse::<OriginPattern>().unwrap().matches(&origin),
                expected,
                "{pattern} on {url}"
            );
        }
    }
}
