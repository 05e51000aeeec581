//! Putting the content of nested sources into a listing.

use futures::{StreamExt, stream};

use super::admit::Ticket;
use super::{Job, Resolved, Run};
use crate::checkout;
use crate::error::{Error, ErrorKind, Result};
use crate::source::Subdir;
use crate::store::{Entry, Nested, Node, Tree, TreePath};
use crate::text;

impl Run {
    /// No lock is held here, so sources that nest one another cannot deadlock.
    pub(super) async fn compose(
        &self,
        job: &Job,
        ticket: &Ticket,
        listing: Tree,
    ) -> Result<Resolved> {
        let mut whole = Resolved {
            tree: listing.clone(),
            subdirs: Vec::new(),
            trail: Vec::new(),
            basis: Vec::new(),
            fetched: false,
        };
        let mounts: Vec<_> =
            listing.nested().map(|(path, nested)| self.mount(job, ticket, path, nested)).collect();
        if mounts.is_empty() {
            return Ok(whole);
        }
        let mut mounts = stream::iter(mounts).buffered(self.cas.0.settings.jobs.get());
        let limits = self.cas.0.limits;
        let mut entries = Vec::new();
        let mut unavailable = Vec::new();
        for entry in listing.entries() {
            if !matches!(entry.node, Node::Nested(_)) {
                entries.push(entry.clone());
                continue;
            }
            let part = match mounts.next().await.expect("there is a mount for each nested entry") {
                Ok(part) => part,
                Err(error) if error.kind() == ErrorKind::Offline => {
                    unavailable.push(error);
                    continue;
                }
                Err(error) => return Err(error),
            };
            entries.push(Entry { path: entry.path.clone(), node: Node::Directory });
            for inner in part.tree.entries() {
                let path =
                    TreePath::new([entry.path.as_bytes(), b"/", inner.path.as_bytes()].concat())?;
                limits.check_depth(path.names().count())?;
                entries.push(Entry { path, node: inner.node.clone() });
            }
            limits.check_size("the source", entries.len() as u64, 0)?;
            whole.trail.extend(part.trail);
            whole.basis.extend(part.basis);
            whole.fetched |= part.fetched;
        }
        if let Some(error) = all_at_once(unavailable) {
            return Err(error);
        }
        Ok(Resolved { tree: Tree::new(entries)?, ..whole })
    }

    async fn mount(
        &self,
        job: &Job,
        ticket: &Ticket,
        path: &TreePath,
        nested: &Nested,
    ) -> Result<Resolved> {
        let in_context = |error: Error| error.context(format_args!("`{path}`"));
        let source = job
            .source
            .nested(&nested.getter, &nested.url, &nested.parameters)
            .map_err(in_context)?;
        let subdir =
            Subdir::parse(nested.subdir.as_deref().unwrap_or_default()).map_err(in_context)?;
        let inner = job.nested(ticket, path, source.clone()).map_err(in_context)?;
        let mut part = self
            .resolve(&inner)
            .await
            .map_err(|error| error.context(format_args!("`{path}` from {source}")))?;
        part.subdirs.extend(subdir);
        if !part.subdirs.is_empty() {
            // Links are judged once, in the whole tree.
            part.tree = checkout::select(&part.tree, &part.subdirs, true, self.cas.0.limits)
                .map_err(in_context)?;
        }
        Ok(part)
    }
}

/// Someone who must carry sources across an air gap wants the whole list, not one a trip.
fn all_at_once(mut errors: Vec<Error>) -> Option<Error> {
    if errors.len() <= 1 {
        return errors.pop();
    }
    let message = format!(
        "{} nested sources are not available offline:{}",
        errors.len(),
        text::list(&errors)
    );
    Some(ErrorKind::Offline.error(message).with_help("run this once without --offline"))
}
