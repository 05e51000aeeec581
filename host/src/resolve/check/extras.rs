//! The rules for the interfaces that a getter may leave out.

use std::sync::Arc;

use super::fetches::{Got, same_tree};
use super::rule::{Finding, Judgement, Rule};
use super::{Trial, same_revision};
use crate::checkout::Paths;
use crate::sandbox::{Answer, Call, Revision};
use crate::store::Tree;

impl Trial {
    /// `first` is what a plain fetch of the `probed` revision gave.
    pub(super) async fn judge_extras(&self, probed: Option<&Answer>, first: &Got) -> Vec<Finding> {
        let (component, asked) = (&self.bound.component, probed.and_then(Answer::revision));
        let mut findings = Vec::new();
        if component.batches() {
            if let Some(probed) = asked {
                findings.push(Rule::PROBE_MANY_AGREES.judge(self.probe_many(probed).await));
            }
            findings.push(Rule::PREFETCH_AGREES.judge(self.prefetch(asked, first).await));
        }
        let path = first.tree.entries().last().and_then(|entry| entry.path.names().next());
        if let Some(path) = path.filter(|_| component.fetches_parts()) {
            findings.push(Rule::PART_AGREES.judge(self.fetch_part(asked, path, first).await));
        }
        findings
    }

    fn twice(&self, revision: Option<&Revision>) -> Vec<Call> {
        vec![self.bound.call(revision.cloned(), None), self.bound.call(revision.cloned(), None)]
    }

    async fn probe_many(&self, probed: &Revision) -> Judgement {
        let answers = self.bound.component.probe_many(self.twice(None)).await?;
        answers.iter().flatten().try_for_each(|answer| same_revision(probed, answer.revision()))
    }

    async fn prefetch(&self, revision: Option<&Revision>, first: &Got) -> Judgement {
        let state = Arc::new(self.directory()?);
        self.bound.component.prefetch(self.twice(revision), state.clone()).await?;
        first.compare(&self.fetch(revision.cloned(), &state).await?)
    }

    async fn fetch_part(&self, revision: Option<&Revision>, path: &[u8], first: &Got) -> Judgement {
        let call = Call { path: Some(path.into()), ..self.bound.call(revision.cloned(), None) };
        let part = self.fetch_by(call, &self.directory()?).await?;
        let paths = Paths::from_iter([path.to_vec()]);
        let at_path = |got: &Got| Tree::new(paths.entries_in(&got.tree).cloned().collect());
        same_tree(&at_path(first)?, &at_path(&part)?)
    }
}
