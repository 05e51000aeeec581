//! What may be fetched, reached and spent.

mod checksum;
mod deny;
mod file;
mod judge;
mod pattern;
mod private;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use self::file::Layer;
pub(crate) use self::judge::{Pinning, Switch};
#[cfg(test)]
pub(crate) use self::pattern::BUILTIN_GETTERS;
pub(crate) use self::pattern::OriginPattern;
use crate::error::{Error, Result};
use crate::limits::{self, Limits};
use crate::rule::Rule;
use crate::toml_file::TomlFile;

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
        Self::ceiling(&crate::os::system_directory().join("policy.toml"))
    }

    /// A policy that no other can widen, not even in the limits that it leaves at their defaults.
    fn ceiling(path: &Path) -> Result<Self> {
        let Some(file) = TomlFile::read_if_present(path)? else { return Ok(Self::default()) };
        let mut layer = Layer::parse(&file)?;
        layer.limits = Limits::lowest(&[layer.limits]).into();
        Ok(Self::of(layer))
    }

    fn of(layer: Layer) -> Self {
        Self { layers: vec![Arc::new(layer)] }
    }

    pub(crate) fn limits(&self) -> Limits {
        Limits::lowest(&self.layers.iter().map(|layer| layer.limits).collect::<Vec<_>>())
    }

    /// The audit logs that its files ask for.
    pub(crate) fn logs(&self) -> impl Iterator<Item = PathBuf> {
        self.layers.iter().filter_map(|layer| Some(layer.audit.log.as_ref()?.0.clone()))
    }

    /// What its files say that can have no effect.
    pub(crate) fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::from_iter(self.layers.iter().flat_map(|layer| layer.warnings()));
        if !self.requires_pins() {
            let idle = self.layers.iter().filter(|layer| layer.sources.checksums.is_some());
            warnings.extend(idle.map(|layer| {
                format!(
                    "{}: `sources.checksums` has no effect without `require-pinned`",
                    layer.name
                )
            }));
        }
        warnings
    }

    /// The rules of each file in turn, and then the limits that result.
    pub(crate) fn rules(&self) -> Vec<Rule> {
        let limits = limits::Table::from(self.limits()).entries().map(|limit| {
            let setter = self.layers.iter().find(|it| it.limits.entries().any(|own| own == limit));
            Rule::new(format!("limits.{}", limit.0), limit.1, setter.map(|layer| &*layer.name))
        });
        self.layers.iter().flat_map(|layer| layer.rules.clone()).chain(limits).collect()
    }
}

impl FromStr for Policy {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Layer::parse(&TomlFile::new("the policy", text.to_owned())).map(Self::of)
    }
}
