//! Which getter serves a source.

use std::sync::Arc;

use super::Getter;
use super::added::Added;
use super::builtin::BUILTIN;
use crate::error::{ErrorKind, Result};
use crate::limits::Limits;
use crate::source::Source;
use crate::text::Declaration;

/// The getters in force. Of two with one name or scheme, the earlier serves it.
#[derive(Clone)]
pub(crate) struct Catalog {
    getters: Vec<Arc<Getter>>,
    /// What they say of their parameters holds while they are in a catalog.
    declarations: Vec<Arc<Declaration>>,
}

impl Catalog {
    /// The added getters, then the built-in ones that they have not replaced.
    pub(crate) fn load(limits: Limits) -> Result<Self> {
        let mut getters = Added::new().list(limits)?;
        for builtin in &BUILTIN {
            if !getters.iter().any(|added| added.name == builtin.name) {
                getters.push(Getter::builtin(builtin, limits));
            }
        }
        let declarations = getters.iter().map(Getter::declare).collect();
        Ok(Self { getters: getters.into_iter().map(Arc::new).collect(), declarations })
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Arc<Getter>> {
        self.getters.iter()
    }

    pub(crate) fn serving(&self, source: &Source) -> Result<&Arc<Getter>> {
        let scheme = source.url().scheme();
        let found = match source.getter() {
            Some(name) => self
                .iter()
                .find(|getter| getter.name == name)
                .ok_or_else(|| format!("there is no getter named `{name}`")),
            None => self
                .iter()
                .find(|getter| getter.schemes.iter().any(|own| own == scheme))
                .ok_or_else(|| format!("no getter serves `{scheme}://`")),
        };
        let help = match (source.getter(), scheme) {
            (None, "s3") => {
                "write it as BUCKET.s3.amazonaws.com/KEY, or s3::https://HOST/BUCKET/KEY"
            }
            (None, "gs" | "gcs") => "write it as storage.googleapis.com/BUCKET/KEY",
            _ => "`cas plugin list` shows the getters, and `cas plugin add` adds one",
        };
        found.map_err(|message| ErrorKind::Invalid.error(message).with_help(help))
    }

    /// The other getters whose name or scheme `getter` would take, each with what that is.
    pub(crate) fn clashes(&self, getter: &Getter) -> impl Iterator<Item = (&Arc<Getter>, String)> {
        self.iter().filter(|other| other.digest() != getter.digest()).filter_map(|other| {
            let scheme = other.schemes.iter().find(|scheme| getter.schemes.contains(scheme));
            let taken = match (other.name == getter.name, scheme) {
                (true, _) => format!("the name `{}` is taken by another getter", getter.name),
                (false, Some(scheme)) => {
                    format!("the scheme `{scheme}` is served by the getter `{}`", other.name)
                }
                (false, None) => return None,
            };
            Some((other, taken))
        })
    }

    /// Leaves out the added getter of this name, so that another version can stand in for it.
    pub(crate) fn set_aside(&mut self, name: &str) {
        self.getters.retain(|getter| getter.name != name || getter.record().is_none());
    }

    /// Puts a getter ahead of the others.
    pub(crate) fn prefer(&mut self, getter: Arc<Getter>) {
        self.declarations.push(getter.declare());
        self.getters.insert(0, getter);
    }
}
