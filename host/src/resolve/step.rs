//! One source's place on the way to a tree, which bounds how far redirects and nesting can go.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::bound::BoundSource;
use super::sparse::Breadth;
use crate::error::{ErrorKind, Result};
use crate::source::Source;
use crate::store::{Hop, TreePath};

const MOST_REDIRECTS: usize = 10;
const DEEPEST_NESTING: usize = 16;
/// Depth alone would still let a few small repositories ask for billions.
const MOST_SOURCES: usize = 4096;

#[derive(Clone)]
pub(crate) struct Step {
    pub(super) source: Source,
    /// Count a tree as stored only if all of its blobs are.
    pub(super) verify: bool,
    /// False beneath a getter that was denied credentials, which may not get them by delegating.
    pub(super) trusted: bool,
    /// Whether the result will be held to a digest, as to a lock file's.
    pub(super) is_pinned: bool,
    pub(super) breadth: Breadth,
    /// Where it is mounted in the whole source.
    at: String,
    redirects: usize,
    depth: usize,
    /// The identities of the sources that led here.
    ancestors: Vec<String>,
    sources: Arc<AtomicUsize>,
    locked: Arc<[Hop]>,
}

impl Step {
    /// `locked` is the trail in a lock file, or empty.
    pub(crate) fn new(source: Source, locked: &[Hop], verify: bool) -> Self {
        let (at, ancestors, sources) = Default::default();
        Self {
            source,
            verify,
            trusted: true,
            is_pinned: !locked.is_empty(),
            breadth: Breadth::Whole,
            at,
            redirects: 0,
            depth: 0,
            ancestors,
            sources,
            locked: locked.into(),
        }
    }

    /// For a caller that will compare the content with a digest of its own.
    pub(crate) fn pinned_by_digest(source: Source) -> Self {
        Self { is_pinned: true, ..Self::new(source, &[], true) }
    }

    /// What the lock file has for this step. It is found by position, as a redirect may now lead to
    /// another address for the same content.
    pub(super) fn locked_hop(&self, getter: &str) -> Option<&Hop> {
        self.locked
            .iter()
            .filter(|hop| hop.at == self.at)
            .nth(self.redirects)
            .filter(|hop| hop.getter == getter)
    }

    pub(super) fn hop(&self, getter: &str, revision: Option<String>) -> Hop {
        // After a final slash the parameter is implied, and lock files have always gone without it.
        let written = self.source.without_subdir().to_string();
        let implied = written.strip_suffix("/?terraform-get=1").map(|page| format!("{page}/"));
        Hop {
            at: self.at.clone(),
            source: implied.unwrap_or(written),
            getter: getter.into(),
            revision,
        }
    }

    pub(super) fn for_breadth(&self, breadth: Breadth) -> Self {
        Self { breadth, ..self.clone() }
    }

    /// This step, now that its getter is known.
    pub(super) fn read_by(&self, bound: &BoundSource) -> Self {
        Self { trusted: bound.trusted, ..self.clone() }
    }

    pub(super) fn redirected(&self, source: Source) -> Result<Self> {
        if self.redirects == MOST_REDIRECTS {
            return Err(
                ErrorKind::Refused.error(format!("it redirects more than {MOST_REDIRECTS} times"))
            );
        }
        Ok(Self { redirects: self.redirects + 1, ..self.next(source)? })
    }

    pub(super) fn nested(&self, path: &TreePath, source: Source) -> Result<Self> {
        if self.depth == DEEPEST_NESTING {
            return Err(ErrorKind::Refused
                .error(format!("sources are nested more than {DEEPEST_NESTING} deep")));
        }
        let at = if self.at.is_empty() { path.to_string() } else { format!("{}/{path}", self.at) };
        Ok(Self { at, redirects: 0, depth: self.depth + 1, ..self.next(source)? })
    }

    fn next(&self, source: Source) -> Result<Self> {
        let mut ancestors = self.ancestors.clone();
        ancestors.push(self.source.identity());
        if ancestors.contains(&source.identity()) {
            return Err(ErrorKind::Refused.error(format!("it leads back to {source}, in a cycle")));
        }
        if self.sources.fetch_add(1, Relaxed) >= MOST_SOURCES {
            return Err(
                ErrorKind::Refused.error(format!("it is made of more than {MOST_SOURCES} sources"))
            );
        }
        // Local paths have no origin to compare, and each counts as another.
        if !self.trusted && (source.is_local() || source.origin() != self.source.origin()) {
            return Err(ErrorKind::Refused
                .error(format!(
                    "it leads to {source}, on another origin, through a getter that was not added"
                ))
                .with_help(
                    "if you trust that getter, run `cas plugin trust` or `cas plugin add`",
                ));
        }
        Ok(Self { source, ancestors, ..self.clone() })
    }
}
