//! The rules for `key`.

use super::rule::{Finding, Judgement, Rule};
use super::{Trial, another};
use crate::error::Result;
use crate::sandbox::{Keys, Revision};

/// The answers without a revision, and with the one at hand.
pub(super) type Answers = [Keys; 2];

impl Trial {
    pub(super) async fn keys(&self, revision: Option<&Revision>) -> Result<Answers> {
        Ok([self.key(None).await?, self.key(revision).await?])
    }

    /// `earlier` are the answers for `probed` from the start of the run.
    pub(super) async fn judge_keys(
        &self,
        probed: Option<&Revision>,
        earlier: Result<Answers>,
        fetched: Option<&Revision>,
    ) -> Vec<Finding> {
        let (earlier, now) = match (earlier, self.keys(probed).await) {
            (Ok(earlier), Ok(now)) => (earlier, now),
            (Err(error), _) | (_, Err(error)) => {
                return vec![Rule::KEY_IS_PURE.judge(Err(error.into()))];
            }
        };
        let stability = earlier.iter().zip(&now).try_for_each(|(earlier, now)| same(earlier, now));
        let revision = probed.or(fetched).filter(|_| stability.is_ok());
        let mut findings =
            vec![Rule::KEY_IS_PURE.judge(Ok(())), Rule::KEY_IS_STABLE.judge(stability)];
        if let Some(revision) = revision {
            findings.push(Rule::KEY_KEEPS_NAMES.judge(self.keeps_names(&now[0], revision).await));
            if self.bound.pinned_key.is_none() {
                findings.push(Rule::KEY_TELLS_APART.judge(self.tells_apart(revision).await));
            }
        }
        findings
    }

    async fn keeps_names(&self, bare: &Keys, revision: &Revision) -> Judgement {
        let keys = self.key(Some(revision)).await?;
        let tree = bare.tree.clone().or(keys.tree.clone());
        same(&Keys { tree, ..bare.clone() }, &keys)
            .map_err(|fault| fault.when("given a revision"))?;
        let flipped = Revision { stable: !revision.stable, ..revision.clone() };
        same(&keys, &self.key(Some(&flipped)).await?)
            .map_err(|fault| fault.when("with `stable` changed"))
    }

    /// A getter may well refuse a made-up revision.
    async fn tells_apart(&self, revision: &Revision) -> Judgement {
        let other = another(revision);
        match (self.key(Some(revision)).await?.tree, self.key(Some(&other)).await) {
            (Some(tree), Ok(keys)) if keys.tree.as_ref() == Some(&tree) => {
                Err(format!("both {} and {} have one name", revision.id, other.id).into())
            }
            _ => Ok(()),
        }
    }

    pub(super) async fn key(&self, revision: Option<&Revision>) -> Result<Keys> {
        self.bound.component.key(self.bound.address.url(), revision).await
    }
}

/// The names are not shown, since a getter may build them from a signed query in any form.
fn same(expected: &Keys, found: &Keys) -> Judgement {
    let fields = [
        ("remote", expected.remote == found.remote),
        ("request", expected.request == found.request),
        ("tree", expected.tree == found.tree),
    ];
    match fields.iter().find(|(_, is_same)| !is_same) {
        Some((field, _)) => Err(format!("the name of the {field} changed").into()),
        None => Ok(()),
    }
}
