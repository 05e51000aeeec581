//! Making a whole tree of what a getter found: following a redirect, or filling in nested sources.

use std::collections::BTreeSet;

use futures::{StreamExt, stream};

use super::bound::BoundSource;
use super::lookup::{Found, Wanted};
use super::probe::RevisionFrom;
use super::sparse::Breadth;
use super::{Resolved, Resolver, Step};
use crate::checkout::Paths;
use crate::error::{Error, ErrorKind, Result};
use crate::sandbox::Redirect;
use crate::source::{Source, Subdir};
use crate::store::{Entry, Nested, Node, RecordedRedirect, Supplier, Tree, TreePath};
use crate::{checkout, text};

/// How a listing came to the store.
#[derive(Clone)]
pub(super) struct Supply {
    /// The URLs that have given it.
    pub(super) remotes: BTreeSet<String>,
    /// Who says so, if this store has not seen it.
    pub(super) word_of: Option<Supplier>,
    /// It has just come from the remote cache.
    pub(super) is_downloaded: bool,
}

impl Resolver {
    /// Resolves what a source refers to: its nested sources, or the one in its place.
    pub(super) async fn complete(
        &self,
        step: &Step,
        from: &BoundSource,
        found: Found,
    ) -> Result<Resolved> {
        let step = &step.read_by(from);
        let (revision, supply, mut resolved) = match found {
            Found::Listing { listing, revision, supply } => {
                let resolved = match &step.breadth {
                    Breadth::Part(paths) => self.compose_part(step, &listing, paths).await?.0,
                    _ => self.compose(step, &listing, None).await?,
                };
                (revision, supply, resolved)
            }
            Found::Redirect { redirect, is_current } => {
                let resolved = self.follow(step, from, &redirect, is_current).await?;
                (redirect.revision.map(|revision| revision.id), from.supply(), resolved)
            }
            Found::Outcome { revision, resolved } => (revision, from.supply(), resolved),
        };
        self.credit(&mut resolved, from, supply);
        resolved.trail.insert(0, step.hop(&from.getter.name, revision));
        Ok(resolved)
    }

    /// Notes who supplied one listing of a tree.
    pub(super) fn credit(&self, resolved: &mut Resolved, from: &BoundSource, supply: Supply) {
        resolved.suppliers.extend(supply.word_of);
        resolved.downloaded |= supply.is_downloaded;
        let getter = from.getter.identity();
        resolved.suppliers.insert(Supplier::Remote { getter, urls: supply.remotes });
    }

    /// As [`Self::complete`], but a recorded redirect that leads nowhere is asked for again: it may
    /// be a link that has expired.
    pub(super) async fn complete_or_renew(
        &self,
        step: &Step,
        wanted: Wanted,
        found: Found,
    ) -> Result<Resolved> {
        let (RevisionFrom::Record(_), Found::Redirect { redirect, is_current: false }) =
            (&wanted.from, found.clone())
        else {
            return self.complete(step, &wanted.source, found).await;
        };
        let error = match self.complete(step, &wanted.source, found).await {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Unauthorized) => {
                error
            }
            outcome => return outcome,
        };
        let again = Wanted { key: None, ..wanted };
        match again.fetch().await {
            Ok((Found::Redirect { redirect: new, .. }, _)) if new.to == redirect.to => Err(error),
            Ok((found, _)) => self.complete(step, &again.source, found).await,
            Err(_) => Err(error),
        }
    }

    async fn follow(
        &self,
        step: &Step,
        from: &BoundSource,
        redirect: &Redirect,
        is_current: bool,
    ) -> Result<Resolved> {
        let to = step.source.redirected_to(&redirect.to)?;
        let is_secret =
            Source::parse_in(&redirect.to, "/".as_ref())?.has_secrets() || to.is_redacted();
        let next = step.redirected(to.clone())?;
        let part = |paths: &Paths| next.for_breadth(Breadth::Part(paths.within(to.subdir())));
        let resolved = match &step.breadth {
            // Its tree is recorded in place of its address, and so must be whole.
            _ if is_secret => self.step(&next.for_breadth(Breadth::Whole)).await,
            Breadth::Whole => self.step(&next).await,
            Breadth::Part(paths) => self.step(&part(paths)).await,
            Breadth::WholeIfPossible => {
                let whole = self.step(&next).await;
                self.or_part(&to, whole, async { self.step(&part(&Paths::all())).await }).await
            }
        };
        let mut resolved = resolved.map_err(|error| error.context(&to))?;
        resolved.subdirs.extend(to.subdir().cloned());
        if is_current && self.store().put_tree(&resolved.tree).is_ok() {
            let Resolved { tree, subdirs, trail, suppliers, .. } = resolved.clone();
            let recorded = match is_secret {
                true => {
                    self.store().add_provenance(tree.digest(), &suppliers);
                    RecordedRedirect::Outcome { tree: tree.digest(), subdirs, trail }
                }
                false => RecordedRedirect::Address(to.to_string()),
            };
            from.record(redirect.revision.as_ref(), Some(recorded));
        }
        Ok(resolved)
    }

    /// Fills in the nested sources, or those that `only` reaches; the others stay as they are.
    /// No lock is held here, so sources that nest one another cannot deadlock.
    pub(super) async fn compose(
        &self,
        step: &Step,
        listing: &Tree,
        only: Option<&Paths>,
    ) -> Result<Resolved> {
        let mut whole = Resolved::stored(listing.clone(), Vec::new());
        let is_nested = |entry: &Entry| matches!(entry.node, Node::Nested(_));
        if !only.unwrap_or(&Paths::all()).entries_in(listing).any(is_nested) {
            return Ok(whole);
        }
        let breadth = |path: &TreePath| match only {
            Some(paths) => paths.inside(path.as_bytes()).map(Breadth::Part),
            None => Some(Breadth::Whole),
        };
        let mounts: Vec<_> = listing
            .nested()
            .filter_map(|(path, nested)| Some(self.mount(step, path, nested, breadth(path)?)))
            .collect();
        let mut mounts = stream::iter(mounts).buffered(self.setup.settings.jobs.get());
        let limits = self.setup.policy.limits();
        let mut entries = Vec::new();
        let mut unavailable = Vec::new();
        for entry in listing.entries() {
            if !is_nested(entry) || breadth(&entry.path).is_none() {
                entries.push(entry.clone());
                continue;
            }
            let part = match mounts.next().await.expect("there is a mount for each nested entry") {
                Ok(part) => part,
                Err(error) if error.kind() == ErrorKind::Offline => {
                    unavailable.push(error);
                    continue;
                }
                Err(error) if error.kind() == ErrorKind::Mismatch => return Err(error),
                Err(error) => return Err(error.in_a_part()),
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
            whole.records.extend(part.records);
            whole.suppliers.extend(part.suppliers);
            whole.fetched |= part.fetched;
            whole.downloaded |= part.downloaded;
        }
        if let Some(error) = all_at_once(unavailable) {
            return Err(error);
        }
        Ok(Resolved { tree: Tree::new(entries)?, ..whole })
    }

    async fn mount(
        &self,
        step: &Step,
        path: &TreePath,
        nested: &Nested,
        breadth: Breadth,
    ) -> Result<Resolved> {
        let in_context = |error: Error| error.context(format_args!("`{path}`"));
        let Nested { getter, url, parameters, subdir } = nested;
        let source = step.source.nested(getter, url, parameters).map_err(in_context)?;
        let subdir = Subdir::parse(subdir.as_deref().unwrap_or_default()).map_err(in_context)?;
        let breadth = match breadth {
            Breadth::Part(paths) => Breadth::Part(paths.within(subdir.as_ref())),
            whole => whole,
        };
        let next = step.nested(path, source.clone()).map_err(in_context)?.for_breadth(breadth);
        let part = self.step(&next).await;
        let mut part =
            part.map_err(|error| error.context(format_args!("`{path}` from {source}")))?;
        if subdir.is_some() || !part.subdirs.is_empty() {
            // Links are judged once, in the whole tree.
            part.tree = self.select(&part, subdir.as_ref(), true).map_err(in_context)?;
        }
        Ok(part)
    }

    /// The part of a source that its redirects, and then `subdir`, lead to.
    pub(crate) fn select(
        &self,
        whole: &Resolved,
        subdir: Option<&Subdir>,
        escaping: bool,
    ) -> Result<Tree> {
        let subdirs = Vec::from_iter(whole.subdirs.iter().chain(subdir).cloned());
        checkout::select(&whole.tree, &subdirs, escaping, self.setup.policy.limits())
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
    Some(Error::offline(message))
}
