//! The patterns in `deny` lists. An `allow` entry that misses a spelling refuses too much, but a
//! `deny` entry that misses one lets it through. So these compare places, and not spellings.

use std::fmt;
use std::path::Path;

use percent_encoding::percent_decode_str;
use serde::Deserialize;
use url::{Host, Url};
use wildmatch::WildMatch;

use super::pattern::{OriginPattern, Pattern, Sound, SourcePattern};
use crate::source::{DEFAULT_REGISTRY, Origin};
use crate::{files, text};

/// Hosts that serve another's repositories under the same paths.
const ALIASES: [(&str, &str); 10] = [
    ("altssh.bitbucket.org", "bitbucket.org"),
    ("altssh.gitlab.com", "gitlab.com"),
    ("codeload.github.com", "github.com"),
    ("index.docker.io", "docker.io"),
    ("raw.githubusercontent.com", "github.com"),
    ("registry-1.docker.io", "docker.io"),
    ("ssh.github.com", "github.com"),
    ("www.bitbucket.org", "bitbucket.org"),
    ("www.github.com", "github.com"),
    ("www.gitlab.com", "gitlab.com"),
];

#[derive(Debug, Deserialize)]
#[serde(from = "Sound<OriginPattern>")]
pub(super) struct DeniedOrigin {
    text: String,
    scheme: String,
    /// `None` for `*`, which leaves the scheme as all that the pattern says.
    host: Option<WildMatch>,
    /// `None` for any.
    port: Option<u16>,
}

#[derive(Debug, Deserialize)]
#[serde(from = "Sound<SourcePattern>")]
pub(super) struct DeniedSource {
    origin: DeniedOrigin,
    paths: Vec<WildMatch>,
    /// For an address that was recorded with part of its path hidden.
    hidden_path: WildMatch,
}

/// Where a URL leads, under each name that is known for it.
pub(super) struct Place<'a> {
    scheme: &'a str,
    port: u16,
    hosts: Vec<String>,
    paths: Vec<String>,
}

impl<'a> Place<'a> {
    pub(super) fn of(url: &'a Url) -> Self {
        let scheme = url.scheme();
        let host = plain_host(scheme, url.host_str().unwrap_or_default());
        let main = main_host(&host).map(str::to_owned);
        let path = percent_decode_str(url.path()).decode_utf8_lossy();
        Self {
            scheme,
            port: url.port().unwrap_or(Origin::default_port(scheme)),
            hosts: [host].into_iter().chain(main).collect(),
            paths: plain_paths(scheme, &path),
        }
    }
}

impl DeniedOrigin {
    fn new(pattern: &Pattern) -> Self {
        let (scheme, host) = (pattern.scheme.to_string(), pattern.host.to_string());
        Self {
            text: pattern.text.clone(),
            host: (host != "*").then(|| WildMatch::new(&plain_host(&scheme, &host))),
            port: pattern.port.filter(|&port| port != Origin::default_port(&scheme)),
            scheme,
        }
    }

    pub(super) fn matches(&self, origin: &Origin) -> bool {
        self.covers(origin.scheme, &plain_host(origin.scheme, &origin.host), origin.port)
    }

    /// Whether it denies a way of connecting, as `http://*` does, and no place.
    pub(super) fn is_scheme(&self) -> bool {
        self.host.is_none() && self.scheme != "*"
    }

    fn covers(&self, scheme: &str, host: &str, port: u16) -> bool {
        // A web server's port says nothing of the port on which its host serves ssh.
        let protocol = |scheme| ["ssh", "git"].into_iter().find(|&other| other == scheme);
        let is_comparable = self.scheme == "*" || protocol(&*self.scheme) == protocol(scheme);
        let is_port = self.port.is_none_or(|own| own == port || !is_comparable);
        match &self.host {
            Some(own) => own.matches(host) && is_port,
            None => WildMatch::new(&self.scheme).matches(scheme) && is_port,
        }
    }
}

impl DeniedSource {
    pub(super) fn matches(&self, place: &Place) -> bool {
        let is_path = |path: &String| {
            self.paths.iter().any(|own| own.matches(path))
                || path.contains(text::HIDDEN) && self.hidden_path.matches(path)
        };
        place.hosts.iter().any(|host| self.origin.covers(place.scheme, host, place.port))
            && place.paths.iter().any(is_path)
    }

    pub(super) fn is_scheme(&self) -> bool {
        self.origin.is_scheme()
    }
}

impl From<Sound<OriginPattern>> for DeniedOrigin {
    fn from(Sound(OriginPattern(pattern)): Sound<OriginPattern>) -> Self {
        Self::new(&pattern)
    }
}

impl From<Sound<SourcePattern>> for DeniedSource {
    fn from(Sound(SourcePattern(mut pattern)): Sound<SourcePattern>) -> Self {
        let path = pattern.path.trim_end_matches("/*").to_owned();
        if let Some(main) = main_host(&pattern.host.to_string()).filter(|_| !path.is_empty()) {
            pattern.host = WildMatch::new(main);
        }
        let and_beneath = |path: String| WildMatch::new(&(path + "*"));
        let mut origin = DeniedOrigin::new(&pattern);
        if !path.is_empty() {
            origin.host.get_or_insert(pattern.host);
        }
        Self {
            paths: plain_paths(&origin.scheme, &path).into_iter().map(and_beneath).collect(),
            hidden_path: and_beneath(plain_path(&text::redact_path(&path))),
            origin,
        }
    }
}

impl fmt::Display for DeniedOrigin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl fmt::Display for DeniedSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.origin.fmt(f)
    }
}

fn main_host(host: &str) -> Option<&'static str> {
    ALIASES.iter().find(|(alias, _)| *alias == host).map(|(_, main)| *main)
}

/// `Url` brings a host into one form only for the web's schemes, and keeps its final dot.
fn plain_host(scheme: &str, host: &str) -> String {
    match Host::parse(host) {
        Ok(Host::Ipv6(address)) => {
            address.to_ipv4_mapped().map_or_else(|| format!("[{address}]"), |it| it.to_string())
        }
        Ok(host) => host.to_string().trim_end_matches('.').to_owned(),
        Err(_) if host.is_empty() && scheme == "tfr" => DEFAULT_REGISTRY.to_owned(),
        Err(_) => host.to_ascii_lowercase(),
    }
}

/// A local path also counts as where its symlinks lead, at each place where git would look for it.
fn plain_paths(scheme: &str, path: &str) -> Vec<String> {
    // A URL has a slash before a drive.
    let path = if cfg!(windows) && scheme == "file" { path.trim_start_matches('/') } else { path };
    let endings = ["", "/.git", ".git", ".git/.git"]
        .into_iter()
        .filter(|_| scheme == "file" && !path.is_empty());
    let real = endings.map(|ending| {
        files::canonical(Path::new(&format!(
            "{}{ending}",
            path.strip_suffix('/').filter(|it| !it.is_empty()).unwrap_or(path)
        )))
    });
    let real = real.map(|real| plain_path(&real.to_string_lossy()));
    [plain_path(path)].into_iter().chain(real).collect()
}

/// The names in a decoded path as a lenient server reads them, each with a slash on either side.
fn plain_path(path: &str) -> String {
    let (path, mut names) = (path.to_lowercase(), Vec::new());
    for name in path.split(['/', '\\']).map(|name| name.trim_end_matches(".git")) {
        match name {
            "" | "." | "~" => {}
            ".." => drop(names.pop()),
            name => names.push(name),
        }
    }
    names.into_iter().fold("/".to_owned(), |path, name| path + name + "/")
}

#[cfg(test)]
mod tests {
    use crate::policy::Policy;
    use crate::source::Source;

    #[track_caller]
    fn assert_denies(pattern: &str, denied: &str, allowed: &str) {
        let policy: Policy =
            format!("sources = {{ allow = ['*'], deny = ['{pattern}'] }}").parse().unwrap();
        for (addresses, expected) in [(denied, false), (allowed, true)] {
            for address in addresses.split_whitespace() {
                let source: Source = address.parse().unwrap();
                assert_eq!(
                    policy.check_source(source.url()).is_ok(),
                    expected,
                    "{pattern} on {address}"
                );
            }
        }
    }

    #[test]
    fn a_repository_is_denied_in_every_spelling() {
        let spellings = "github.com/acme/old github.com/ACME/Old//dir?ref=v1 http://github.com/acme/old.git/
            https://me:pw@GitHub.com.:443/acme/old https://www.github.com/acme/old git://github.com/acme/old
            git@github.com:acme/old.git git@github.com:/acme/old git@github.com:~/acme/old
            ssh://git@ssh.github.com:443/acme/old.GIT git::https://github.com/acme/old/.git
            git::https://github.com/%61cme/x/..%2Fold git::https://github.com/acme%2F%2Fold
            https://github.com/acme/old/archive/v1.zip https://codeload.github.com/acme/old/zip/v1";
        let others = "github.com/acme/new github.com/other/old gitlab.com/acme/old https://github.com.test/acme/old";
        for pattern in [
            "https://github.com/acme/old",
            "https://www.github.com/Acme/old.git/",
            "ssh://git@github.com/acme/o*",
            "*://github.com/acme/old/*",
        ] {
            assert_denies(pattern, spellings, others);
        }
        assert_denies("https://github.com/acme/old", "", "github.com/acme/older");
    }

    #[test]
    fn hosts_ports_and_schemes() {
        assert_denies(
            "https://a.test",
            "http://a.test:8080/x oci://a.test/x",
            "https://b.a.test/x",
        );
        assert_denies(
            "https://*.a.test/*",
            "ssh://b.a.test./x https://b.a.test",
            "https://a.test/x",
        );
        assert_denies(
            "https://a.test:8443",
            "http://a.test:8443/x git@a.test:x",
            "https://a.test/x",
        );
        assert_denies("http://*", "http://a.test:81/x", "https://a.test/x ./x");
        assert_denies("https://192.0.2.1", "ssh://0xc0000201/x http://[::ffff:192.0.2.1]/x", "");
        assert_denies(
            "tfr:///acme/*",
            "tfr://registry.opentofu.org/Acme/a/b",
            "tfr://a.test/acme/a/b",
        );
        assert_denies("oci://docker.io/acme/*", "oci://registry-1.docker.io/acme/a", "");
        assert_denies("*", "./x tfr:///a/b/c git@a.test:x", "");
    }

    #[test]
    fn a_hidden_name_may_be_the_denied_one() {
        let denied = format!("https://a.test/{}/m.zip", "a1".repeat(32));
        let other = format!("https://a.test/{}/m.zip https://a.test/***/n.zip", "b2".repeat(32));
        assert_denies(&denied, "https://a.test/***/m.zip", &other);
    }
}
