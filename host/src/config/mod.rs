//! The configuration files: network settings, credentials by origin, mirrors and the remote cache.
//! The user's file is laid over the machine's.

mod mirrors;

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

use self::mirrors::{Mirrors, Prefix};
use crate::dirs;
use crate::error::{Error, ErrorKind, Result};
use crate::toml_file::TomlFile;

#[derive(Debug, Default)]
pub(crate) struct Config {
    pub(crate) network: Settings,
    origins: BTreeMap<Origin, Credentials>,
    pub(crate) mirrors: Mirrors,
    /// The remote cache to use if the command names none.
    pub(crate) remote: Option<String>,
}

#[derive(Debug, SmartDefault)]
pub(crate) struct Settings {
    #[default(Duration::from_secs(15))]
    pub(crate) connect_timeout: Duration,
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

/// One file, in which any key may be left out.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    network: NetworkTable,
    origins: BTreeMap<Origin, Credentials>,
    mirrors: BTreeMap<Prefix, Prefix>,
    remote: RemoteTable,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct NetworkTable {
    #[serde(deserialize_with = "timeout")]
    connect_timeout: Option<Duration>,
    #[serde(deserialize_with = "timeout")]
    stall_timeout: Option<Duration>,
    retries: Option<u8>,
    connections_per_host: Option<NonZeroU16>,
    proxy: Option<Secret>,
    ca_files: Vec<PathBuf>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table [remote] with `url`")]
struct RemoteTable {
    url: Option<String>,
}

/// An `[origins."…"]` table.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Credentials {
    pub(crate) token: Option<Secret>,
    pub(crate) headers: BTreeMap<Header, Secret>,
}

impl Config {
    /// Reads the machine's file, and then `path` or else the user's default file. Only `path` must exist.
    pub(crate) fn load(path: Option<&Path>) -> Result<Self> {
        let (mut config, system) =
            (Self::default(), &crate::os::system_directory().join("config.toml"));
        if let Some(file) = TomlFile::read_if_present(system)? {
            config.apply(&file, system)?;
        }
        let exists = |file: &PathBuf| !fs::metadata(file).is_err_and(|error| is_absent(&error));
        if let Some(own) = path.map(Path::to_owned).or_else(|| dirs::config_file().filter(exists)) {
            config.apply(&TomlFile::read(&own)?, &own)?;
        }
        Ok(config)
    }

    #[cfg(test)]
    pub(crate) fn of(text: &str) -> Self {
        let mut config = Self::default();
        config.apply(&TomlFile::new("the test", text.into()), Path::new("/")).unwrap();
        config
    }

    /// What the file sets replaces what was set before, but its certificates and mirrors are added.
    fn apply(&mut self, file: &TomlFile, path: &Path) -> Result<()> {
        let File { network, origins, mirrors, remote } = file.parse().map_err(|error| {
            error.with_help("correct that line; the file's tables are [network], [origins.\"URL\"], [mirrors] and [remote]")
        })?;
        let locate = |ca: &PathBuf| match (ca.strip_prefix("~"), dirs::home()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => path.with_file_name("").join(ca),
        };
        let set = std::mem::take(&mut self.network);
        self.network = Settings {
            connect_timeout: network.connect_timeout.unwrap_or(set.connect_timeout),
            stall_timeout: network.stall_timeout.unwrap_or(set.stall_timeout),
            retries: network.retries.unwrap_or(set.retries),
            connections_per_host: network.connections_per_host.unwrap_or(set.connections_per_host),
            proxy: network.proxy.or(set.proxy),
            ca_files: set.ca_files.into_iter().chain(network.ca_files.iter().map(locate)).collect(),
        };
        self.origins.extend(origins);
        self.mirrors.0.extend(mirrors);
        self.remote = remote.url.map(|url| url.trim().to_owned()).or(self.remote.take());
        Ok(())
    }

    pub(crate) fn credentials(&self, url: &Url) -> Option<&Credentials> {
        self.origins.get(&Origin(url.origin().ascii_serialization()))
    }
}

/// Whether an optional file in the home directory should count as not there. Containers often run
/// with a `HOME` that is another user's, or `/dev/null`.
pub(crate) fn is_absent(error: &io::Error) -> bool {
    use io::ErrorKind::{NotADirectory, NotFound, PermissionDenied};
    matches!(error.kind(), NotFound | NotADirectory | PermissionDenied)
}

fn timeout<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    let duration: Duration = humantime_serde::deserialize(deserializer)?;
    if duration.is_zero() {
        return Err(de::Error::custom("a time-out must be longer than zero"));
    }
    Ok(Some(duration))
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
