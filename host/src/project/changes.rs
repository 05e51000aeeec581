//! Saying how a lock file's entry has changed.

use super::entry::Locked;
use crate::checkout::Change;
use crate::install::{Installer, Placed};
use crate::resolve::Resolver;
use crate::source::Source;

impl Locked {
    /// Has `placed` say that this entry gave way to `new`. That is what a reviewer will see, whatever
    /// the directory held.
    pub(super) async fn report(
        &self,
        new: &Self,
        source: &Source,
        placed: &mut Placed,
        installer: &Installer,
    ) {
        if self == new {
            return;
        }
        let mut change = placed.change.take().unwrap_or_default();
        if change.created
            && let [Some(old), Some(new)] =
                [self, new].map(|it| installer.checkout.known_tree(it.tree))
        {
            change = Change { created: true, ..Change::between(&old, &new) };
        }
        let moved = self.has_moved(new, source, &installer.resolver).await;
        let change = Change { from: Some(self.edition()), to: new.edition(), moved, ..change };
        placed.change = Some(change).filter(|change| moved || !change.is_nothing());
    }

    /// Whether `new` has other content under the same tag or version.
    pub(super) async fn has_moved(&self, new: &Self, source: &Source, resolver: &Resolver) -> bool {
        let (from, to) = (self.edition(), new.edition());
        if self.source != new.source || from.version != to.version {
            return false;
        }
        if from.revision == to.revision {
            return to.version.is_some() && !self.agrees_with(new);
        }
        match source.parameter("ref") {
            None => to.version.is_some(),
            Some(name) if name.starts_with("refs/") => name.starts_with("refs/tags/"),
            // Only the remote can tell a tag from a branch, which is meant to move.
            Some(name) => {
                let tag = source.clone().with_parameter("ref", Some(&format!("refs/tags/{name}")));
                resolver.probe(&tag).await.is_ok_and(|probe| probe.revision == to.revision)
            }
        }
    }
}
