//! The getters that `cas` has: built in, added by the user, or named by a project.

mod added;
mod builtin;
mod catalog;
mod getter;
mod manifest;
mod template;

use std::path::Path;
use std::sync::Mutex;

use self::added::Added;
pub(crate) use self::catalog::Catalog;
pub(crate) use self::getter::Getter;
pub use self::manifest::GetterInfo;
pub use self::template::new_getter;
use crate::error::{ErrorKind, Result};
use crate::policy::Policy;

/// The user's getters: the added ones, and the built-in ones.
pub(crate) struct Getters {
    policy: Policy,
    catalog: Mutex<Option<Catalog>>,
}

impl Getters {
    pub(crate) fn new(policy: Policy) -> Self {
        Self { policy, catalog: Mutex::default() }
    }

    /// Read on first use, and again after a change.
    pub(crate) fn catalog(&self) -> Result<Catalog> {
        match &mut *self.catalog.lock().unwrap() {
            Some(catalog) => Ok(catalog.clone()),
            none => Ok(none.insert(Catalog::load(self.policy.limits())?).clone()),
        }
    }

    pub(crate) async fn list(&self) -> Result<Vec<GetterInfo>> {
        let mut infos = Vec::new();
        for getter in self.catalog()?.iter() {
            infos.push(getter.load().await?.info.clone());
        }
        Ok(infos)
    }

    pub(crate) async fn add(&self, file: &Path, replace: bool) -> Result<GetterInfo> {
        let (getter, wasm) = self.read(file, true).await?;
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
        *self.catalog.lock().unwrap() = None;
        Ok(info)
    }

    pub(crate) fn remove(&self, name: &str) -> Result<()> {
        Added::new().remove(name).inspect(|()| *self.catalog.lock().unwrap() = None)
    }

    pub(crate) async fn read(&self, file: &Path, trusted: bool) -> Result<(Getter, Vec<u8>)> {
        let wasm = fs_err::read(file)?;
        let getter = Getter::from_wasm(wasm.clone(), trusted, &self.policy).await;
        Ok((getter.map_err(|error| error.context(file.display()))?, wasm))
    }
}
