//! Commands on getters.

use std::path::Path;

use tempfile::TempDir;

use super::{Builder, Cas};
use crate::error::{Doing, Result};
use crate::getters::GetterInfo;
use crate::resolve::{Finding, Freshness, Scope};
use crate::source::Source;

impl Cas {
    /// The added and built-in getters.
    pub async fn getters(&self) -> Result<Vec<GetterInfo>> {
        self.0.getters.list().await
    }

    /// What the getter in `file` asks for, and its digest. Nothing is granted to it.
    pub async fn inspect_getter(&self, file: impl AsRef<Path>) -> Result<GetterInfo> {
        Ok(self.0.getters.read(file.as_ref(), false).await?.0.load().await?.info.clone())
    }

    /// Adds a getter for this user, pinned by its digest, and grants what it asks for.
    ///
    /// It may take another's name or scheme only with `replace`. An added getter that loses either
    /// is removed.
    pub async fn add_getter(&self, file: impl AsRef<Path>, replace: bool) -> Result<GetterInfo> {
        self.0.getters.add(file.as_ref(), replace).await
    }

    /// Removes a getter that was added.
    pub async fn remove_getter(&self, name: &str) -> Result<()> {
        self.0.getters.remove(name)
    }
}

impl Builder {
    /// Holds the getter in `file` against the rules of the getter interface, by fetching `source`
    /// several times into a store that is then thrown away. `source` must not change meanwhile.
    ///
    /// Unless it is `trusted`, the getter gets no credentials, no pipes and no origin beyond its
    /// source's. A rule that does not apply, or that rests on a broken one, is left out. An error
    /// means that the getter or the source could not be used at all.
    pub async fn check_getter(
        self,
        file: impl AsRef<Path>,
        source: &Source,
        trusted: bool,
    ) -> Result<Vec<Finding>> {
        let scratch =
            TempDir::with_prefix("cas-check-").doing(|| "make a temporary directory".into())?;
        let cas = self.store(scratch.path().join("store")).remote_write(false).build()?;
        let (getter, _) = cas.0.getters.read(file.as_ref(), trusted).await?;
        let scope = Scope { base: "/".into(), ..Scope::default() };
        let resolver = cas.resolver(Freshness::Refresh, scope).await?;
        resolver.check(getter.into(), source, scratch.path()).await
    }
}
