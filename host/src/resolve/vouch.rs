//! Whose word counts for a tree that the store already holds. Whatever name it is asked for by, it
//! must have come from where policy allows.

use url::Url;

use super::{Pin, Resolver, Setup};
use crate::digest::Digest;
use crate::error::Error;
use crate::policy::Switch;
use crate::store::{KeyRecord, Supplier, Suppliers};

impl Setup {
    /// Those who supplied a tree, if policy allows them all.
    pub(super) fn allowed_suppliers(&self, tree: Digest) -> Option<Suppliers> {
        let mut ways = self.store.provenance(tree).into_iter().rev();
        match self.policy.restricts_suppliers() {
            true => ways.find(|way| way.iter().all(|supplier| self.allows(supplier))),
            false => Some(ways.next().unwrap_or_else(|| [Supplier::Unknown].into())),
        }
    }

    /// A key that was taken on trust counts only while policy would still allow that.
    pub(super) fn believes(&self, record: &KeyRecord) -> bool {
        let may_trust = |it| self.policy.check_switch(Switch::TrustKeys).is_ok() && self.allows(it);
        self.allows_any(&record.remotes) && record.word_of.as_ref().is_none_or(may_trust)
    }

    /// Whether policy allows one of the remotes that are on record for something.
    pub(super) fn allows_any<'a>(&self, urls: impl IntoIterator<Item = &'a String>) -> bool {
        let is_allowed = |url: Url| self.check_source(&url).is_ok();
        !self.policy.restricts_sources()
            || urls.into_iter().flat_map(|url| url.parse()).any(is_allowed)
    }

    fn allows(&self, supplier: &Supplier) -> bool {
        match supplier {
            Supplier::Remote { getter, urls } => {
                self.policy.check_getter(getter).is_ok() && self.allows_any(urls)
            }
            Supplier::RemoteCache(url) => {
                url.parse().is_ok_and(|url| self.policy.check_remote_cache(&url).is_ok())
            }
            Supplier::Bundle => self.policy.check_bundles().is_ok(),
            Supplier::Unknown => false,
        }
    }
}

impl Resolver {
    /// Says why a fetch was needed at all, if it failed for a locked tree that the store holds.
    pub(crate) fn explain_miss(&self, pin: &Pin, error: Error) -> Error {
        if error.rule().is_some()
            || self.setup.allowed_suppliers(pin.tree).is_some()
            || self.store().tree(pin.tree).is_none()
        {
            return error;
        }
        let advice = error.help().map(|help| format!("{help}; ")).unwrap_or_default();
        error.with_help(format!(
            "{advice}the store has the locked tree, but no record that it came from where the policy allows: fetch it, or import its bundle again"
        ))
    }
}
