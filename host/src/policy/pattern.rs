//! The entries of a policy's lists. Host and path are matched apart, so that a `*` meant for one cannot
//! be satisfied by the other.

use std::fmt;
use std::str::FromStr;

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Deserializer, de};
use url::Url;
use wildmatch::WildMatch;

use crate::digest::Digest;
use crate::error::{Error, ErrorKind, Result};
use crate::source::{DEFAULT_REGISTRY, Origin};

/// The getters that a policy can name without a digest.
pub(crate) const BUILTIN_GETTERS: [&str; 7] = ["file", "gcs", "git", "http", "oci", "s3", "tfr"];

/// `https://example.com`, `https://*.example.com`, `http://127.0.0.1:*` or `*`.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct OriginPattern(pub(super) Pattern);

/// An origin pattern followed by a path, in which `*` stands for anything, slashes included.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct SourcePattern(pub(super) Pattern);

/// A built-in getter's name, or a digest in canonical form.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct GetterIdentity(pub(super) String);

/// `bundles`, or a remote cache's address.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(super) enum SharedPattern {
    Bundles,
    RemoteCache(SourcePattern),
}

#[derive(Clone, Debug)]
pub(super) struct Pattern {
    pub(super) text: String,
    pub(super) scheme: WildMatch,
    pub(super) host: WildMatch,
    /// `None` for any.
    pub(super) port: Option<u16>,
    pub(super) path: String,
}

/// An entry of a list, which can be well formed and still match nothing.
pub(super) trait Listed: fmt::Display {
    fn flaw(&self) -> Option<&'static str>;

    fn complaint(&self) -> Option<String> {
        self.flaw().map(|flaw| format!("\"{self}\" can never match: {flaw}"))
    }
}

/// An entry that is an error if it can never match.
#[derive(Debug)]
pub(super) struct Sound<T>(pub(super) T);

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

    fn flaw(&self) -> Option<&'static str> {
        let (scheme, host) = (self.scheme.to_string(), self.host.to_string());
        let is_made_of = |text: &str, marks: &str| {
            text.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
        };
        if scheme.starts_with('!') {
            Some("`!` has no meaning here; list what is forbidden under `deny`, without it")
        } else if scheme.is_empty() || !is_made_of(&scheme, "+-.*") {
            Some("it does not start with a scheme")
        } else if !is_made_of(&host, "-._*[]:") || host.starts_with('.') {
            Some("a host has only ASCII letters, digits, `-`, `.` and `*`, as in *.example.com")
        } else if host.is_empty() && CONNECTED.contains(&&*scheme) {
            Some("it has no host")
        } else if scheme == "file" && !self.host.matches("") {
            Some("a file URL has three slashes, as in file:///dir")
        } else if self.path.contains("//") || self.text.contains('#') {
            Some("a source is matched without its `//subdir` and `#`, and an entry has one pattern")
        } else {
            None
        }
    }
}

/// The schemes over which connections are made.
const CONNECTED: [&str; 4] = ["http", "https", "ssh", "git"];

impl Listed for SourcePattern {
    fn flaw(&self) -> Option<&'static str> {
        self.0.flaw()
    }
}

impl Listed for OriginPattern {
    fn flaw(&self) -> Option<&'static str> {
        let is_connected = CONNECTED.iter().any(|scheme| self.0.scheme.matches(scheme));
        self.0.flaw().or((!is_connected).then_some("a connection is http, https, ssh or git"))
    }
}

impl Listed for GetterIdentity {
    fn flaw(&self) -> Option<&'static str> {
        (!self.0.contains(':') && !BUILTIN_GETTERS.contains(&&*self.0)).then_some(
            "the built-in getters are file, gcs, git, http, oci, s3 and tfr, and any other goes by its digest",
        )
    }
}

impl<'de, T: Deserialize<'de> + Listed> Deserialize<'de> for Sound<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let entry = T::deserialize(deserializer)?;
        entry.complaint().map_or(Ok(Self(entry)), |complaint| Err(de::Error::custom(complaint)))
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
        let (host, default) = ([url.host_str().unwrap_or_default()], ["", DEFAULT_REGISTRY]);
        // A module call always spells out the registry that `tfr:///` stands for.
        let is_default = url.scheme() == "tfr" && default.contains(&host[0]);
        let hosts: &[&str] = if is_default { &default } else { &host };
        hosts.iter().any(|host| self.0.matches(url.scheme(), host, port))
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

impl TryFrom<String> for SharedPattern {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        if text.trim().eq_ignore_ascii_case("bundles") {
            return Ok(Self::Bundles);
        }
        let is_cache = |pattern: &Pattern| {
            ["s3", "gs", "az", "file"].iter().any(|scheme| pattern.scheme.matches(scheme))
        };
        let pattern =
            Pattern::parse(&text, "").ok().filter(|it| is_cache(it) && it.flaw().is_none());
        pattern.map(|pattern| Self::RemoteCache(SourcePattern(pattern))).ok_or_else(|| {
            ErrorKind::Invalid.error(format!(
                "`{text}` is neither \"bundles\" nor a remote cache such as \"s3://bucket/prefix\""
            ))
        })
    }
}

impl fmt::Display for SourcePattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.text)
    }
}

impl fmt::Display for GetterIdentity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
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
