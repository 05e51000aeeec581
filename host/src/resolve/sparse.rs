//! Resolving only what a subdirectory needs. The host follows the links, so a getter is only ever
//! asked for paths, and the selection is the one that the whole tree would give.

use std::collections::BTreeMap;

use super::compose::Supply;
use super::gather::Approach;
use super::lookup::{Found, Wanted};
use super::{RecordNames, Resolved, Resolver, Step, Use};
use crate::checkout::{self, Paths};
use crate::error::{ErrorKind, Result};
use crate::source::Source;
use crate::store::{Entry, Node, Tree};
use crate::task;

/// Each link that leads somewhere new costs a call, and each link behind it a request. Past either
/// of these, one whole fetch is cheaper.
const MOST_PARTS: usize = 256;
const MOST_ROUNDS: usize = 8;

/// How much of a source one request may fetch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Coverage {
    /// As the handle's settings say.
    #[default]
    Usual,
    /// Only what its subdirectory needs.
    Sparse,
    /// All of it, whatever subdirectory it or a redirect names.
    Whole,
}

/// How much of a source a step is to resolve.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Breadth {
    Whole,
    /// But if something outside a subdirectory cannot be had, the subdirectory will do.
    WholeIfPossible,
    /// The tree will be right at these paths and where their links lead, and nowhere else.
    Part(Paths),
}

/// One path's listing.
struct Part {
    listing: Tree,
    revision: Option<String>,
    names: RecordNames,
    supply: Supply,
    fetched: bool,
}

impl Resolver {
    /// Fetches `paths` and what they need, each as a part. `None` if it takes the whole source.
    /// The parts take over from the step's `approach`.
    pub(super) async fn by_parts(
        &self,
        step: &Step,
        whole: &Wanted,
        paths: &Paths,
        approach: &mut Option<Approach>,
    ) -> Result<Option<Resolved>> {
        let step = &step.read_by(&whole.source);
        let (mut parts, mut held) = (BTreeMap::new(), Paths::default());
        let (mut missing, mut fetched) = (paths.clone(), false);
        for _ in 0..MOST_ROUNDS {
            if missing.is_all() || parts.len() + missing.iter().len() > MOST_PARTS {
                break;
            }
            let wanted = missing.iter().map(|path| Some((whole.part(path)?, whole.approach())));
            let Some(wanted) = wanted.collect::<Option<Vec<_>>>() else { break };
            drop(approach.take());
            let found =
                task::for_all(wanted, |(wanted, approach)| self.part(wanted, approach)).await;
            for (path, part) in missing.iter().zip(found) {
                let Some(part) = part? else { return Ok(None) };
                fetched |= part.fetched;
                parts.insert(path.to_vec(), part);
            }
            held.add(&missing);
            parts.retain(|path, _| held.has(path));

            let listing = merge(parts.values())?;
            let (mut resolved, needed) = self.compose_part(step, &listing, paths).await?;
            fetched |= resolved.fetched;
            let is_known = |path: &[u8]| {
                let entry = checkout::entry_over(&listing, path);
                held.covers(path) || entry.is_some_and(|entry| entry.node != Node::Directory)
            };
            missing = needed.iter().filter(|path| !is_known(path)).map(<[u8]>::to_vec).collect();
            if missing.is_empty() {
                let revision = parts.values().find_map(|part| part.revision.clone());
                resolved.trail.insert(0, step.hop(&whole.source.getter.name, revision));
                for part in parts.into_values() {
                    resolved.records.push(part.names);
                    self.credit(&mut resolved, &whole.source, part.supply);
                }
                return Ok(Some(Resolved { fetched, ..resolved }));
            }
        }
        Ok(None)
    }

    /// `None` if the getter gave another revision, or a redirect.
    async fn part(&self, wanted: Wanted, approach: Approach) -> Result<Option<Part>> {
        let stored = wanted.look_up(&self.gate).await?;
        drop(approach);
        let (found, fetched) = match stored {
            Some(found) => (found, false),
            None => wanted.fetch().await?,
        };
        let is_as_asked = !fetched || wanted.key_of(&found).await? == wanted.key;
        let (Found::Listing { listing, revision, supply }, true) = (found, is_as_asked) else {
            return Ok(None);
        };
        let names =
            RecordNames { probe: wanted.source.probe_key, key: wanted.key, is_lasting: true };
        Ok(Some(Part { listing, revision, names, supply, fetched }))
    }

    /// Fills in the nested sources that `paths` need, whose links may need more. Gives those needs.
    pub(super) async fn compose_part(
        &self,
        step: &Step,
        listing: &Tree,
        paths: &Paths,
    ) -> Result<(Resolved, Paths)> {
        let (mut needed, mut fetched) = (paths.needs(listing), false);
        loop {
            let resolved = self.compose(step, listing, Some(&needed)).await?;
            fetched |= resolved.fetched;
            if resolved.trail.is_empty() || !needed.add(&paths.needs(&resolved.tree)) {
                return Ok((Resolved { fetched, ..resolved }, needed));
            }
        }
    }

    /// [`Self::step`] for a source of which the store may hold only the subdirectory.
    pub(crate) async fn whole_or_part(&self, step: &Step) -> Result<Resolved> {
        let part = step.for_breadth(Breadth::Part(Paths::of(step.source.subdir())));
        self.or_part(&step.source, self.step(step).await, self.step(&part)).await
    }

    /// Falls back on `part`, the subdirectory of `source` alone, if the failure of the `whole` may
    /// lie outside it. Offline, the store may hold that part.
    pub(super) async fn or_part(
        &self,
        source: &Source,
        whole: Result<Resolved>,
        part: impl Future<Output = Result<Resolved>>,
    ) -> Result<Resolved> {
        match whole {
            Err(error) if Paths::of(source.subdir()).is_all() => Err(error),
            Err(error) if error.kind() == ErrorKind::Offline => part.await.or(Err(error)),
            Err(error) if error.concerns_a_part() => {
                let (part, source) = (part.await?, source.without_subdir());
                if error.rule().is_some() {
                    self.account(&source, Use::Skip, Some(&error))?;
                }
                let warning = format_args!("{source}: {error}; the subdirectory does not need it");
                self.setup.events.warn(warning);
                // The attempt at the whole may have brought all that the part then found.
                Ok(Resolved { fetched: true, ..part })
            }
            whole => whole,
        }
    }
}

/// A directory in one part may only stand for a name, so any other entry at its path wins.
fn merge<'a>(parts: impl Iterator<Item = &'a Part>) -> Result<Tree> {
    let mut entries: Vec<Entry> = parts.flat_map(|part| part.listing.entries()).cloned().collect();
    entries.sort_by_key(|entry| entry.node != Node::Directory);
    Tree::new(entries)
}
