//! The user's configuration file: network settings, credentials by origin, and mirrors.

use std::collections::BTreeMap;
use std::num::NonZeroU16;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs, io};

use http::HeaderName;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Deserializer, de};
use smart_default::SmartDefault;
use url::Url;

use crate::dirs;
use crate::error::{Error, ErrorKind, Result};
use crate::toml_file::TomlFile;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Config {
    pub(crate) network: Settings,
    origins: BTreeMap<Origin, Credentials>,
    mirrors: BTreeMap<Prefix, Prefix>,
}

/// The `[network]` table.
#[derive(Debug, Deserialize, SmartDefault)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct Settings {
    #[serde(deserialize_with = "timeout")]
    #[default(Duration::from_secs(15))]
    pub(crate) connect_timeout: Duration,
    #[serde(deserialize_with = "timeout")]
    #[default(Duration::from_secs(60))]
    pub(crate) stall_timeout: Duration,
    #[default(3)]
    pub(crate) retries: u8,
    /// sshd starts to drop connections at ten that have not yet logged in.
    #[default(NonZeroU16::new(8).unwrap())]
    pub(crate) connections_per_host: NonZeroU16,
    pub(crate) proxy: Option<Secret>,
    pub(crate) ca_files: Vec<PathBuf>,
}

/// An `[origins."…"]` table.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Credentials {
    pub(crate) token: Option<Secret>,
    pub(crate) headers: BTreeMap<Header, Secret>,
}

impl Config {
    /// Reads `path`, or else the default file, which need not exist.
    pub(crate) fn load(path: Option<&Path>) -> Result<Self> {
        let Some(file) = path.map(Path::to_owned).or_else(dirs::config_file) else {
            return Ok(Self::default());
        };
        if path.is_none() && fs::metadata(&file).is_err_and(|error| is_absent(&error)) {
            return Ok(Self::default());
        }
        let mut config: Self = TomlFile::read(&file)?.parse().map_err(|error| {
            error.with_help("correct that line; the file's tables are [network], [origins.\"URL\"] and [mirrors]")
        })?;
        for ca in &mut config.network.ca_files {
            *ca = match (ca.strip_prefix("~"), dirs::home()) {
                (Ok(rest), Some(home)) => home.join(rest),
                _ => file.with_file_name("").join(&*ca),
            };
        }
        Ok(config)
    }

    pub(crate) fn credentials(&self, url: &Url) -> Option<&Credentials> {
        self.origins.get(&Origin(url.origin().ascii_serialization()))
    }

    /// Rewrites `address` by the rule with the longest matching prefix.
    pub(crate) fn mirror(&self, address: &str) -> Option<String> {
        let (getter, url) = split_getter(address);
        let rules = self.mirrors.iter().filter(|(from, _)| {
            from.covers(url) && from.getter.as_deref().is_none_or(|name| Some(name) == getter)
        });
        let (from, to) = rules.max_by_key(|(from, _)| (from.url.len(), from.getter.is_some()))?;
        let url = format!("{}{}", to.url, &url[from.url.len()..]);
        Some(match to.getter.as_deref().or(getter) {
            Some(getter) => format!("{getter}::{url}"),
            None => url,
        })
    }
}

/// Whether an optional file in the home directory should count as not there. Containers often run
/// with a `HOME` that is another user's, or `/dev/null`.
pub(crate) fn is_absent(error: &io::Error) -> bool {
    use io::ErrorKind::{NotADirectory, NotFound, PermissionDenied};
    matches!(error.kind(), NotFound | NotADirectory | PermissionDenied)
}

fn timeout<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    let duration: Duration = humantime_serde::deserialize(deserializer)?;
    if duration.is_zero() {
        return Err(de::Error::custom("a time-out must be longer than zero"));
    }
    Ok(duration)
}

/// A value that is written in the file, or read from the environment when it is needed.
#[derive(Debug, Deserialize)]
#[serde(untagged, deny_unknown_fields, expecting = "expected a string or { env = \"VARIABLE\" }")]
pub(crate) enum Secret {
    Text(#[serde(deserialize_with = "secret")] SecretString),
    Variable { env: String },
}

fn secret<'de, D: Deserializer<'de>>(deserializer: D) -> Result<SecretString, D::Error> {
    String::deserialize(deserializer).map(SecretString::from)
}

impl Secret {
    pub(crate) fn read(&self) -> Result<SecretString> {
        match self {
            Self::Text(text) => Ok(text.expose_secret().trim().into()),
            Self::Variable { env: name } => match env::var(name) {
                Ok(value) if !value.trim().is_empty() => Ok(value.trim().into()),
                _ => Err(Error::new(
                    ErrorKind::Unauthorized,
                    format!("the configuration file names the variable {name}, which has no value"),
                )
                .with_help(format!("set {name}, or remove it from the file"))),
            },
        }
    }
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Header(String);

impl Header {
    pub(crate) fn name(&self) -> HeaderName {
        self.0.parse().expect("it was checked when the file was read")
    }
}

impl TryFrom<String> for Header {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        name.parse::<HeaderName>().map(|_| Self(name)).map_err(|_| "not a valid header name")
    }
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
struct Origin(String);

impl TryFrom<String> for Origin {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let url = Url::parse(&text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.map(|url| (url.origin().ascii_serialization(), url))
            .filter(|(origin, url)| url.as_str() == format!("{origin}/") && !origin.contains('*'))
            .map(|(origin, _)| Self(origin))
            .ok_or("expected an origin such as \"https://example.com\", with no path, login or wildcard")
    }
}

/// The start of an address.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
struct Prefix {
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
    use super::*;

    #[test]
    fn the_longest_mirror_rule_wins_and_keeps_the_getter() {
        let config: Config = toml::from_str(
            r#"[mirrors]
            "HTTPS://A.test" = "https://m.test/a"
            "https://a.test/team/" = "https://team.test/"
            "git::https://a.test/team/" = "git::ssh://git@team.test/"
            "http://[::1]/" = "http::https://six.test/""#,
        )
        .unwrap();
        for (address, mirrored) in [
            ("https://a.test/x.zip?v=1", Some("https://m.test/a/x.zip?v=1")),
            ("git::https://a.test/x", Some("git::https://m.test/a/x")),
            ("https://a.test/team/x", Some("https://team.test/x")),
            ("git::https://a.test/team/x", Some("git::ssh://git@team.test/x")),
            ("http://[::1]/x", Some("http::https://six.test/x")),
            ("https://a.test.other.test/x", None),
            ("https://a.test:8443/x", None),
        ] {
            assert_eq!(config.mirror(address).as_deref(), mirrored, "{address}");
        }
    }
}
