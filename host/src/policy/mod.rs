//! What may be fetched, reached and spent.

mod pattern;
mod private;

use std::fmt::Display;
use std::net::IpAddr;
use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;

use serde::Deserialize;
use url::Url;

pub(crate) use self::pattern::OriginPattern;
use self::pattern::{GetterIdentity, SourcePattern};
use crate::error::{Doing, Error, ErrorKind, Result};
use crate::limits::{self, Limits};
use crate::source::Origin;
use crate::toml_file::TomlFile;

const SYSTEM_FILE: &str = "/etc/cas/policy.toml";

/// Rules on sources, connections, getters and sizes, in the format of a policy file.
///
/// The default allows everything within generous limits. `/etc/cas/policy.toml` applies as well if
/// it exists, so a policy can only narrow that one.
///
/// ```
/// let policy: cas::Policy = r#"
///     sources.allow = ["https://github.com/acme/*"]
///     limits.bytes = "1GiB"
/// "#.parse()?;
/// # Ok::<(), cas::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Policy {
    /// A request must pass each.
    layers: Vec<Arc<Layer>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Layer {
    #[serde(skip)]
    name: String,
    sources: Sources,
    network: Network,
    getters: Getters,
    limits: limits::Table,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct Sources {
    allow: Option<Vec<SourcePattern>>,
    require_pinned: bool,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct Network {
    allow: Option<Vec<OriginPattern>>,
    allow_private: Option<bool>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Getters {
    allow: Option<Vec<GetterIdentity>>,
}

impl Policy {
    /// Reads a policy file.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        Layer::parse(&TomlFile::read(path.as_ref())?).map(Self::of)
    }

    /// A policy that allows only what both allow.
    #[must_use]
    pub fn and(mut self, other: Self) -> Self {
        self.layers.extend(other.layers);
        self
    }

    /// The machine's own policy.
    pub(crate) fn system() -> Result<Self> {
        Self::ceiling(Path::new(SYSTEM_FILE))
    }

    /// A policy that no other can widen, not even in the limits that it leaves at their defaults.
    fn ceiling(path: &Path) -> Result<Self> {
        if !path.try_exists().doing(|| format!("read {}", path.display()))? {
            return Ok(Self::default());
        }
        let mut layer = Layer::parse(&TomlFile::read(path)?)?;
        layer.limits = Limits::lowest(&[layer.limits]).into();
        Ok(Self::of(layer))
    }

    fn of(layer: Layer) -> Self {
        Self { layers: vec![Arc::new(layer)] }
    }

    pub(crate) fn limits(&self) -> Limits {
        Limits::lowest(&self.layers.iter().map(|layer| layer.limits).collect::<Vec<_>>())
    }

    pub(crate) fn restricts_sources(&self) -> bool {
        self.layers.iter().any(|layer| layer.sources.allow.is_some())
    }

    pub(crate) fn check_source(&self, url: &Url) -> Result<()> {
        let canonical = &url[..url::Position::AfterPath];
        self.denier(|layer| allows(&layer.sources.allow, |pattern| pattern.matches(url)))
            .map_or(Ok(()), |layer| Err(layer.not_listed("sources", canonical)))
    }

    /// For a source that has no commit, checksum, digest or lock entry.
    pub(crate) fn check_unpinned(&self) -> Result<()> {
        self.denier(|layer| !layer.sources.require_pinned).map_or(Ok(()), |layer| {
            Err(layer.denial("sources.require-pinned", "a source that is not pinned").with_help(
                "give a full commit id, a checksum or a digest, or set `require-pinned = false` under [sources]",
            ))
        })
    }

    /// `identity` is a built-in getter's name, or any other's digest: a name proves nothing.
    pub(crate) fn check_getter(&self, identity: &str) -> Result<()> {
        self.denier(|layer| allows(&layer.getters.allow, |allowed| allowed.0 == identity))
            .map_or(Ok(()), |layer| Err(layer.not_listed("getters", identity)))
    }

    /// For every connection, at every hop.
    pub(crate) fn check_origin(&self, origin: &Origin) -> Result<()> {
        self.denier(|layer| allows(&layer.network.allow, |pattern| pattern.matches(origin)))
            .map_or(Ok(()), |layer| Err(layer.not_listed("network", origin)))
    }

    /// For the address that a connection is really made to.
    pub(crate) fn check_address(&self, address: IpAddr) -> Result<()> {
        self.denier(|layer| layer.allows_private() || !private::is_private(address)).map_or(
            Ok(()),
            |layer| {
                Err(layer
                    .denial("network.allow-private", format_args!("the private address {address}"))
                    .with_help("set `allow-private = true` under [network]"))
            },
        )
    }

    /// For a proxy or an ssh host, which hides the address that is connected to. Where private
    /// addresses are forbidden, it must be listed.
    pub(crate) fn check_hidden(&self, origin: &Origin) -> Result<()> {
        let lists = |layer: &Layer| {
            layer.network.allow.iter().flatten().any(|pattern| pattern.matches(origin))
        };
        self.denier(|layer| layer.allows_private() || lists(layer)).map_or(Ok(()), |layer| {
            Err(layer
                .denial(
                    "network.allow-private",
                    format_args!("{origin}, which hides the address connected to,"),
                )
                .with_help(format!("add \"{origin}\" to `allow` under [network]")))
        })
    }

    fn denier(&self, allows: impl Fn(&Layer) -> bool) -> Option<&Layer> {
        self.layers.iter().map(Arc::as_ref).find(|layer| !allows(layer))
    }
}

impl FromStr for Policy {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Layer::parse(&TomlFile::new("the policy", text.to_owned())).map(Self::of)
    }
}

impl Layer {
    fn parse(file: &TomlFile) -> Result<Self> {
        Ok(Self { name: file.name().to_owned(), ..file.parse()? })
    }

    fn allows_private(&self) -> bool {
        self.network.allow_private.unwrap_or(true)
    }

    fn denial(&self, rule: &str, what: impl Display) -> Error {
        ErrorKind::Refused.error(format!("{what} is denied by `{rule}` in {}", self.name))
    }

    fn not_listed(&self, table: &str, item: impl Display) -> Error {
        self.denial(&format!("{table}.allow"), &item)
            .with_help(format!("add \"{item}\" to `allow` under [{table}]"))
    }
}

/// No list allows all; an empty one allows nothing.
fn allows<T>(list: &Option<Vec<T>>, matches: impl Fn(&T) -> bool) -> bool {
    list.as_ref().is_none_or(|list| list.iter().any(matches))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_second_policy_only_narrows_the_system_one() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "getters.allow = ['git', 'http']\nlimits.files = 10").unwrap();
        let wider =
            "getters.allow = ['git', 'oci']\nlimits = { files = 20, depth = 999, time = '1s' }";
        let policy = Policy::ceiling(file.path()).unwrap().and(wider.parse().unwrap());

        let allowed = ["git", "http", "oci"].map(|name| policy.check_getter(name).is_ok());
        assert_eq!(allowed, [true, false, false]);
        let limits = policy.limits();
        assert_eq!((limits.files, limits.depth, limits.time.as_secs()), (10, 128, 1));
        assert_eq!(wider.parse::<Policy>().unwrap().limits().depth, 999);
    }
}
