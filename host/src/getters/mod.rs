//! The getters that `cas` has: built in, added by the user, or named by a project.

mod added;
mod builtin;
mod catalog;
mod consent;
mod getter;
mod manifest;
mod offer;
mod template;

use std::path::Path;
use std::sync::Mutex;

use self::added::Added;
pub(crate) use self::catalog::Catalog;
pub(crate) use self::consent::Consent;
pub(crate) use self::getter::Getter;
pub use self::manifest::GetterInfo;
pub use self::offer::GetterOffer;
pub use self::template::{Language, new_getter, new_getter_in};
use crate::error::{ErrorKind, Result};
use crate::event::Events;
use crate::policy::Policy;

/// The user's getters: the added ones, and the built-in ones.
pub(crate) struct Getters {
    policy: Policy,
    events: Events,
    catalog: Mutex<Option<Catalog>>,
}

impl Getters {
    pub(crate) fn new(policy: Policy, events: Events) -> Self {
        Self { policy, events, catalog: Mutex::default() }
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
            infos.push(getter.load(&self.events).await?.info.clone());
        }
        Ok(infos)
    }

    /// Asks a component who it is.
    pub(crate) async fn offer(&self, wasm: Vec<u8>) -> Result<GetterOffer> {
        let loaded = Getter::from_wasm(wasm.clone(), false, &self.policy, &self.events).await?;
        let getter = loaded.load(&self.events).await?.info.clone();
        let catalog = self.catalog().ok();
        let mut added = catalog.iter().flat_map(Catalog::iter).filter_map(|it| it.record());
        let earlier = added.find(|it| it.name == getter.name).cloned();
        let replaces = earlier.filter(|earlier| earlier.digest != getter.digest);
        Ok(GetterOffer { getter, replaces, loaded, wasm })
    }

    pub(crate) fn add(&self, offer: &GetterOffer, replace: bool) -> Result<()> {
        let GetterOffer { getter: info, loaded, wasm, .. } = offer;
        self.policy.check_getter(&loaded.identity())?;
        let (catalog, added) = (self.catalog()?, Added::new());
        let clashes: Vec<_> = catalog.clashes(loaded).collect();
        if let (false, Some((_, taken))) = (replace, clashes.first()) {
            return Err(ErrorKind::Conflict
                .error(taken)
                .with_help("pass --replace to let this getter take over"));
        }
        added.add(info, wasm)?;
        for (other, _) in
            clashes.iter().filter(|(other, _)| other.digest().is_some() && other.name != info.name)
        {
            added.remove(&other.name)?;
        }
        *self.catalog.lock().unwrap() = None;
        Ok(())
    }

    pub(crate) fn remove(&self, name: &str) -> Result<()> {
        Added::new().remove(name).inspect(|()| *self.catalog.lock().unwrap() = None)
    }

    pub(crate) async fn read(&self, file: &Path, trusted: bool) -> Result<Getter> {
        let wasm = fs_err::read(file)?;
        let getter = Getter::from_wasm(wasm, trusted, &self.policy, &self.events).await;
        getter.map_err(|error| error.context(file.display()))
    }
}
