//! A project's module calls, as far as the lock file and the store can tell without a fetch.

use std::collections::BTreeMap;
use std::sync::Mutex;

use super::Project;
use super::entry::CallKey;
use super::lock::ModulePins;
use super::modules::pin_of;
use crate::checkout::CheckoutOptions;
use crate::install::Installer;
use crate::modules::{Modules, Plan, Root, Stuck};
use crate::source::Source;
use crate::task;

/// What one root calls.
pub(super) struct Calls {
    pub(super) root: Root,
    /// A call that is not locked is stuck with a mismatch.
    pub(super) plan: Result<Plan, Vec<Stuck>>,
    /// Each remote call that was reached, with its login.
    pub(super) remote: BTreeMap<CallKey, Source>,
}

impl Project {
    /// One for each selected root. `installer` must be limited to the store.
    pub(super) async fn calls(&self, installer: &Installer, pins: &ModulePins) -> Vec<Calls> {
        let mut roots = self.listed_roots(&installer.resolver.setup.events);
        roots.retain(|root| self.selection.has(&root.name));
        // Nothing is placed, and whoever placed a package has judged its links.
        let options = CheckoutOptions::new().allow_escaping_links(true);
        let modules = &Modules::new(self.file.modules.tool, installer, options);
        task::for_all(roots, |root| async move {
            let remote = Mutex::new(BTreeMap::new());
            let pin_of = |call: &Source| {
                let is_remote = !call.is_working_copy();
                remote.lock().unwrap().extend(is_remote.then(|| (CallKey::of(call), call.clone())));
                pin_of(pins, call, true)
            };
            let plan = modules.walk(&root, &pin_of).await;
            Calls { root, plan, remote: remote.into_inner().unwrap() }
        })
        .await
    }

    /// The pins that no root needs, if `calls` can show that.
    pub(super) fn stale_pins<'a>(&self, calls: &[Calls], pins: &'a ModulePins) -> Vec<&'a CallKey> {
        let is_whole = self.lists_roots() && self.selection.is_all();
        if !is_whole || calls.iter().any(|it| it.plan.is_err()) {
            return Vec::new();
        }
        let used =
            std::collections::BTreeSet::from_iter(calls.iter().flat_map(|it| it.remote.keys()));
        pins.keys().filter(|key| !used.contains(key)).collect()
    }
}
