//! The getters that `cas` has: built in, added by the user, or named by a project.

mod added;
mod builtin;
mod catalog;
mod getter;
mod manifest;
mod template;

use std::path::Path;

use self::added::Added;
pub(crate) use self::catalog::Catalog;
pub(crate) use self::getter::Getter;
pub use self::manifest::GetterInfo;
pub use self::template::new_getter;
use crate::Cas;
use crate::error::{ErrorKind, Result};
use crate::store::Digest;

impl Cas {
    /// The added and built-in getters.
    pub async fn getters(&self) -> Result<Vec<GetterInfo>> {
        let mut infos = Vec::new();
        for getter in self.catalog()?.iter() {
            infos.push(getter.load().await?.info.clone());
        }
        Ok(infos)
    }

    /// What the getter in `file` asks for, and its digest. Nothing is granted to it.
    pub async fn inspect_getter(&self, file: impl AsRef<Path>) -> Result<GetterInfo> {
        Ok(self.read_getter(file.as_ref(), false).await?.0.load().await?.info.clone())
    }

    /// Adds a getter for this user, pinned by its digest, and grants what it asks for.
    ///
    /// It may take another's name or scheme only with `replace`. An added getter that loses either
    /// is removed.
    pub async fn add_getter(&self, file: impl AsRef<Path>, replace: bool) -> Result<GetterInfo> {
        let (getter, wasm) = self.read_getter(file.as_ref(), true).await?;
        let (catalog, added) = (self.catalog()?, Added::new());
        let clashes: Vec<_> = catalog.clashes(&getter).collect();
        if let (false, Some((_, taken))) = (replace, clashes.first()) {
            return Err(ErrorKind::Conflict
                .error(taken)
                .with_help("pass --replace to let this getter take over"));
        }
        let info = getter.load().await?.info.clone();
        added.add(&info, &wasm)?;
        for (other, _) in
            clashes.iter().filter(|(other, _)| other.digest().is_some() && other.name != info.name)
        {
            added.remove(&other.name)?;
        }
        self.forget_catalog();
        Ok(info)
    }

    /// Removes a getter that was added.
    pub async fn remove_getter(&self, name: &str) -> Result<()> {
        Added::new().remove(name).inspect(|()| self.forget_catalog())
    }

    pub(crate) async fn read_getter(
        &self,
        file: &Path,
        trusted: bool,
    ) -> Result<(Getter, Vec<u8>)> {
        let wasm = fs_err::read(file)?;
        let getter = self.load_getter(wasm.clone(), trusted).await;
        Ok((getter.map_err(|error| error.context(file.display()))?, wasm))
    }

    /// Policy is asked before any of the component is compiled or run.
    pub(crate) async fn load_getter(&self, wasm: Vec<u8>, trusted: bool) -> Result<Getter> {
        self.0.policy.check_getter(&Digest::of(&wasm).to_string())?;
        Getter::from_wasm(wasm, trusted, self.0.limits).await
    }
}
