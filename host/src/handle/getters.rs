//! Commands on getters.

use std::path::Path;

use tempfile::TempDir;

use super::project::scope_of;
use super::{Builder, Cas};
use crate::digest::Digest;
use crate::error::{Doing, ErrorKind, Result};
use crate::getters::{GetterInfo, GetterOffer};
use crate::project::{Project, TrustedGetter};
use crate::resolve::{Finding, Freshness, Scope, Use};
use crate::source::Source;

impl Cas {
    /// The added and built-in getters.
    pub async fn getters(&self) -> Result<Vec<GetterInfo>> {
        self.0.getters.list().await
    }

    /// What the getter in `file` asks for, and its digest. Nothing is granted to it.
    pub async fn inspect_getter(&self, file: impl AsRef<Path>) -> Result<GetterInfo> {
        Ok(self.read_getter(file, None).await?.getter)
    }

    /// Reads the getter in `file`, to show to the user before [`Cas::accept_getter`]. If it does not
    /// have `digest`, or policy forbids it, none of it is compiled or run.
    pub async fn read_getter(
        &self,
        file: impl AsRef<Path>,
        digest: Option<Digest>,
    ) -> Result<GetterOffer> {
        let file = file.as_ref();
        let offer = self.offer(fs_err::read(file)?, digest).await;
        offer.map_err(|error| error.context(file.display()))
    }

    /// As [`Cas::read_getter`], for any source that is one file or holds one `.wasm` file.
    pub async fn fetch_getter(
        &self,
        source: &Source,
        digest: Option<Digest>,
    ) -> Result<GetterOffer> {
        let scope = Scope { base: "/".into(), ..Scope::default() };
        let resolver = self.resolver(Freshness::Normal, scope).await?;
        let offer = async {
            digest.iter().try_for_each(|it| self.0.policy.check_getter(&it.to_string()))?;
            let wasm = resolver.getter_file(source, digest.is_some()).await?;
            self.offer(wasm, digest).await.map_err(|error| error.context(source))
        };
        let offer = offer.await;
        let digest = offer.as_ref().map_or(digest, |offer| offer.getter.digest);
        resolver.account(source, Use::LoadGetter { digest }, offer.as_ref().err()).and(offer)
    }

    /// As [`Cas::add_getter`], for a getter that has been read or fetched.
    pub async fn accept_getter(&self, offer: &GetterOffer, replace: bool) -> Result<()> {
        self.0.getters.add(offer, replace)
    }

    /// Adds a getter for this user, pinned by its digest, and grants what it asks for.
    ///
    /// It may take another's name or scheme only with `replace`. An added getter that loses either
    /// is removed.
    pub async fn add_getter(&self, file: impl AsRef<Path>, replace: bool) -> Result<GetterInfo> {
        let offer = self.read_getter(file, None).await?;
        self.accept_getter(&offer, replace).await.map(|()| offer.getter)
    }

    /// Removes a getter that was added.
    pub async fn remove_getter(&self, name: &str) -> Result<()> {
        self.0.getters.remove(name)
    }

    /// Grants one of a project's getters what it asks for, in that project alone and for as long as
    /// `cas.toml` pins the same digest. There it stands in for an added getter of its name.
    pub async fn trust_getter(&self, project: &Project, name: &str) -> Result<TrustedGetter> {
        project.trust(name, &mut self.resolver(Freshness::Normal, scope_of(project)).await?).await
    }

    /// Takes back what [`Cas::trust_getter`] granted.
    pub async fn distrust_getter(&self, project: &Project, name: &str) -> Result<()> {
        project.distrust(name)
    }

    async fn offer(&self, wasm: Vec<u8>, expected: Option<Digest>) -> Result<GetterOffer> {
        let found = Digest::of(&wasm);
        if let Some(expected) = expected.filter(|&expected| expected != found) {
            return Err(ErrorKind::Mismatch
                .error(format!(
                    "the getter has another digest\n  expected: {expected}\n  found:    {found}"
                ))
                .with_help("check the address and the digest with the getter's author"));
        }
        self.0.getters.offer(wasm).await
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
        let getter = cas.0.getters.read(file.as_ref(), trusted).await?;
        let scope = Scope { base: "/".into(), ..Scope::default() };
        let resolver = cas.resolver(Freshness::Refresh, scope).await?;
        resolver.check(getter.into(), source, scratch.path()).await
    }
}
