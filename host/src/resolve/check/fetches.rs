//! The rules for `fetch`. Each compares one more fetch with the first.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::rule::{Finding, Judgement, Rule};
use super::{Trial, same_revision, without_hint};
use crate::error::{Doing, ErrorKind, Result};
use crate::files;
use crate::os::Access;
use crate::resolve::{Found, Step};
use crate::sandbox::{Answer, Blame, Call, Failure, Fetched, Revision};
use crate::store::{Entry, Store, Tree};

/// What a fetch came to, with its nested sources or its redirect resolved. Redirects are compared
/// by content because a signed address may differ each time.
pub(super) struct Got {
    pub(super) revision: Option<Revision>,
    pub(super) tree: Tree,
}

impl Trial {
    /// Gives what the first fetch came to.
    pub(super) async fn judge_fetches(
        &self,
        probed: Option<&Answer>,
        findings: &mut Vec<Finding>,
    ) -> Result<Option<Got>> {
        let (asked, state) = (probed.and_then(Answer::revision).cloned(), self.directory()?);
        let first = match self.fetch(asked.clone(), &state).await {
            Ok(first) => first,
            Err(failure) if !matches!(failure.blame, Blame::Final | Blame::Remote) => {
                findings.push(Rule::FETCH_STARTS_EMPTY.judge(Err(failure.into())));
                return Ok(None);
            }
            Err(failure) => return Err(failure.into()),
        };
        findings.push(Rule::FETCH_STARTS_EMPTY.judge(Ok(())));
        if let Some(probed) = probed.filter(|&probed| *probed != Answer::Unknown) {
            findings.push(Rule::PROBE_AGREES.judge(self.agrees(probed, &first).await));
        }

        let again =
            async |revision| first.compare(&self.fetch(revision, &self.directory()?).await?);
        let repetition = again(asked.clone()).await;
        let repeats = repetition.is_ok();
        findings.push(Rule::FETCH_REPEATS.judge(repetition));
        if !repeats {
            return Ok(Some(first));
        }
        // This is how a lock file's revision arrives.
        if let Some(revision) = first.revision.as_ref().filter(|_| probed.is_some()) {
            let judgement = again(Some(without_hint(revision))).await;
            findings.push(Rule::FETCH_NEEDS_NO_HINT.judge(judgement));
        }
        if asked.is_some() {
            findings.push(Rule::FETCH_NEEDS_NO_REVISION.judge(again(None).await));
        }

        let kept = async { first.compare(&self.fetch(asked.clone(), &state).await?) }.await;
        let outlives = kept.is_ok();
        findings.push(Rule::STATE_OUTLIVES_STORE.judge(kept));
        if outlives {
            cut_short(&state)?;
            findings.push(Rule::STATE_IS_CHECKED.judge(match self.fetch(asked, &state).await {
                Ok(got) => first.compare(&got),
                // The host then starts over with an empty directory.
                Err(failure) if failure.blame == Blame::State => Ok(()),
                Err(failure) => Err(failure.into()),
            }));
        }
        findings.extend(self.judge_extras(probed, &first).await);
        Ok(Some(first))
    }

    async fn agrees(&self, probed: &Answer, first: &Got) -> Judgement {
        if let Some(revision) = probed.revision() {
            same_revision(revision, first.revision.as_ref())?;
        }
        match probed {
            Answer::Redirect(redirect) => same_tree(
                &self.resolve(Fetched::Redirect(redirect.clone())).await?.tree,
                &first.tree,
            ),
            _ => Ok(()),
        }
    }

    pub(super) async fn fetch(
        &self,
        revision: Option<Revision>,
        state: &Path,
    ) -> Result<Got, Failure> {
        self.fetch_by(self.bound.call(revision, None), state).await
    }

    /// Each fetch has an empty store, so none can lean on the files of another.
    pub(super) async fn fetch_by(&self, call: Call, state: &Path) -> Result<Got, Failure> {
        let (bound, root) = (&self.bound, self.directory()?);
        let store = Store::open(&root, Access::Shared, &self.resolver.setup.events).await?;
        let fetched = bound.component.fetch(call, &store, Arc::new(state.to_owned())).await;
        files::remove(&root)?;
        Ok(self.resolve(fetched?).await?)
    }

    async fn resolve(&self, fetched: Fetched) -> Result<Got> {
        let (revision, found) = match fetched {
            Fetched::Listing(listing, revision) => (revision, self.bound.fetched(listing, None)),
            Fetched::Redirect(redirect) => {
                (redirect.revision.clone(), Found::Redirect { redirect, is_current: false })
            }
        };
        let step = Step::new(self.source.clone(), &[], false);
        let whole = self.resolver.complete(&step, &self.bound, found).await?;
        Ok(Got { revision, tree: self.resolver.select(&whole, None, true)? })
    }

    pub(super) fn directory(&self) -> Result<PathBuf> {
        let made = tempfile::tempdir_in(&self.scratch).map(tempfile::TempDir::keep);
        made.doing(|| format!("write to {}", self.scratch.display()))
    }
}

impl Got {
    pub(super) fn compare(&self, other: &Self) -> Judgement {
        if let Some(revision) = &self.revision {
            same_revision(revision, other.revision.as_ref())?;
        }
        same_tree(&self.tree, &other.tree)
    }
}

pub(super) fn same_tree(left: &Tree, right: &Tree) -> Judgement {
    let lacks = |tree: &Tree, entry: &Entry| tree.get(entry.path.as_bytes()) != Some(&entry.node);
    let changed = left.entries().iter().find(|entry| lacks(right, entry));
    match changed.or_else(|| right.entries().iter().find(|entry| lacks(left, entry))) {
        Some(entry) => Err(format!("the trees differ at `{}`", entry.path).into()),
        None => Ok(()),
    }
}

/// Halves each file, as a killed call or a power cut might. Links are not followed.
fn cut_short(state: &Path) -> Result<()> {
    for entry in walkdir::WalkDir::new(state) {
        let entry = entry.map_err(|cause| ErrorKind::Io.error(cause))?;
        if entry.file_type().is_file() {
            let file = fs_err::File::options().write(true).open(entry.path())?;
            file.set_len(file.metadata()?.len() / 2)?;
        }
    }
    Ok(())
}
