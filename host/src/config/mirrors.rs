//! The rules under `[mirrors]`.

use percent_encoding::percent_decode_str;
use serde::Deserialize;
use url::Url;

/// Each rule's start of an address and what replaces it. The machine's come first.
#[derive(Debug, Default)]
pub(crate) struct Mirrors(pub(super) Vec<(Prefix, Prefix)>);

impl Mirrors {
    /// Rewrites `address` by the rule with the longest matching prefix, or the later of two.
    pub(crate) fn rewrite(&self, address: &str) -> Option<String> {
        let (getter, url) = split_getter(address);
        let rules = self.0.iter().filter(|(from, _)| {
            from.covers(url) && from.getter.as_deref().is_none_or(|name| Some(name) == getter)
        });
        let (from, to) = rules.max_by_key(|(from, _)| (from.url.len(), from.getter.is_some()))?;
        let url = format!("{}{}", to.url, &url[from.url.len()..]);
        Some(match to.getter.as_deref().or(getter) {
            Some(getter) => format!("{getter}::{url}"),
            None => url,
        })
    }

    /// The addresses that `url` stands in for, if it is on a mirror.
    pub(crate) fn originals(&self, url: &Url) -> Vec<String> {
        let place = host_and_path(&url[..url::Position::AfterPath]);
        let original = |(from, to): &(Prefix, Prefix)| {
            Some(format!("{}{}", from.url, place.strip_prefix(&host_and_path(&to.url))?))
        };
        self.0.iter().filter_map(original).collect()
    }
}

/// What the web's, ssh's and scp's spellings of an address have in common.
fn host_and_path(address: &str) -> String {
    let rest =
        address.split_once("://").map_or_else(|| address.replacen(':', "/", 1), |it| it.1.into());
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let host = authority.rsplit('@').next().unwrap_or_default().trim_end_matches('.');
    format!("{host}{}", percent_decode_str(path).decode_utf8_lossy()).to_lowercase()
}

/// The start of an address.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Prefix {
    getter: Option<String>,
    url: String,
}

impl Prefix {
    /// A prefix that ends in its host does not cover a longer host, or another port.
    fn covers(&self, url: &str) -> bool {
        let ends_in_host = self
            .url
            .split_once("://")
            .is_some_and(|(_, rest)| !rest.is_empty() && !rest.contains('/'));
        let Some((start, rest)) = url.split_at_checked(self.url.len()) else { return false };
        start == self.url && (!ends_in_host || rest.is_empty() || rest.starts_with(['/', '?']))
    }
}

impl TryFrom<String> for Prefix {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let (getter, url) = split_getter(text.trim());
        if !url.contains(':') {
            return Err(
                "expected the start of a URL, such as \"https://github.com/\" or \"git@github.com:\"",
            );
        }
        // Addresses have their scheme and host in lower case. A login must keep its own.
        let site = url.match_indices('/').nth(2).map_or(url, |(path, _)| &url[..path]);
        let url = match site.contains("://") && !site.contains('@') {
            true => site.to_ascii_lowercase() + &url[site.len()..],
            false => url.to_owned(),
        };
        Ok(Self { getter: getter.map(str::to_ascii_lowercase), url })
    }
}

fn split_getter(address: &str) -> (Option<&str>, &str) {
    match address.split_once("::") {
        Some((getter, url)) if !getter.contains([':', '/']) => (Some(getter), url),
        _ => (None, address),
    }
}

#[cfg(test)]
mod tests {
    use crate::config::Config;

    #[test]
    fn the_longest_mirror_rule_wins_and_keeps_the_getter() {
        let config = Config::of(
            r#"[mirrors]
            "HTTPS://A.test" = "https://m.test/a"
            "https://a.test/team/" = "https://team.test/"
            "git::https://a.test/team/" = "git::ssh://git@team.test/"
            "http://[::1]/" = "http::https://six.test/""#,
        );
        for (address, mirrored) in [
            ("https://a.test/x.zip?v=1", Some("https://m.test/a/x.zip?v=1")),
            ("git::https://a.test/x", Some("git::https://m.test/a/x")),
            ("https://a.test/team/x", Some("https://team.test/x")),
            ("git::https://a.test/team/x", Some("git::ssh://git@team.test/x")),
            ("http://[::1]/x", Some("http::https://six.test/x")),
            ("https://a.test.other.test/x", None),
            ("https://a.test:8443/x", None),
        ] {
            assert_eq!(config.mirrors.rewrite(address).as_deref(), mirrored, "{address}");
        }
    }
}
