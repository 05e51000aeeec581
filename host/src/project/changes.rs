//! Saying how a lock file's entry has changed.

use super::entry::Locked;
use crate::checkout::{Change, Edition};
use crate::install::Installer;
use crate::resolve::Resolver;
use crate::source::Source;

impl Locked {
    /// Has the change to a directory say that this entry gave way to `new`. That is what a reviewer will
    /// see, whatever the directory held.
    pub(super) async fn change_to(
        &self,
        new: &Self,
        source: &Source,
        in_directory: Option<Change>,
        installer: &Installer,
    ) -> Option<Change> {
        if self == new {
            return in_directory;
        }
        let created = in_directory.as_ref().is_some_and(|change| change.created);
        let between = || {
            let [old, new] = [self, new].map(|entry| installer.checkout.known_tree(entry.tree));
            Some(Change { created, ..Change::between(&old?, &new?) })
        };
        let change = match in_directory {
            Some(change) if !created => change,
            other => between().or(other).unwrap_or_default(),
        };
        let moved = self.has_moved(new, source, &installer.resolver).await;
        let change = Change { from: Some(self.edition()), to: new.edition(), moved, ..change };
        Some(change).filter(|change| moved || !change.is_nothing())
    }

    /// Whether `new` has other content under the same tag or version.
    async fn has_moved(&self, new: &Self, source: &Source, resolver: &Resolver) -> bool {
        let (from, to) = (self.edition(), new.edition());
        let has_other_content = from == to && to.version.is_some() && !self.agrees_with(new);
        self.source == new.source
            && (has_other_content || is_moved_tag(source, &from, &to, resolver).await)
    }
}

/// Whether one tag has named both revisions.
pub(super) async fn is_moved_tag(
    source: &Source,
    from: &Edition,
    to: &Edition,
    resolver: &Resolver,
) -> bool {
    if from.version != to.version || from.revision == to.revision {
        return false;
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
