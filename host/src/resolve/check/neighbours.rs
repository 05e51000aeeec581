//! The rules on names that leave out part of an address, so that one source gets another's tree.

use url::Url;

use super::fetches::{Got, same_tree};
use super::rule::{Finding, Judgement, Rule};
use super::{Trial, without_hint};
use crate::sandbox::{Answer, Call, Keys, Revision};

/// As many hex digits as the shortest hash in use has.
const SHORTEST_HASH: usize = 32;

impl Trial {
    /// `first` is what a fetch of the source itself gave.
    pub(super) async fn judge_neighbours(
        &self,
        probed: Option<&Answer>,
        first: &Got,
    ) -> Vec<Finding> {
        let revision = first.revision.as_ref();
        let Ok(own) = self.key(revision).await else { return Vec::new() };
        let mut findings =
            vec![Rule::KEY_NAMES_THE_SOURCE.judge(self.names_source(&own, revision).await)];
        if self.bound.address.url().query().is_some() {
            let judgement = self.names_parameters(&own, probed.and_then(Answer::revision), first);
            findings.push(Rule::KEY_NAMES_PARAMETERS.judge(judgement.await));
        }
        findings
    }

    /// The made-up addresses go to `key` alone, which can reach nothing.
    async fn names_source(&self, own: &Keys, revision: Option<&Revision>) -> Judgement {
        let url = self.bound.address.url();
        let names_content = own.tree.as_deref().is_some_and(holds_hash);
        for (part, other) in [("host", on_another_host(url)), ("path", at_another_path(url))] {
            let Some(other) = other else { continue };
            let Ok(keys) = self.bound.component.key(&other, revision).await else { continue };
            if keys.request == own.request && self.bound.pinned_key.is_none() {
                return Err(format!("with another {part}, the request has the same name").into());
            }
            if keys.tree.is_some() && keys.tree == own.tree && !names_content {
                return Err(format!("with another {part}, the tree has the same name").into());
            }
        }
        Ok(())
    }

    /// A parameter may be left out of a name only if it makes no difference. A source that cannot do
    /// without one tells nothing.
    async fn names_parameters(
        &self,
        own: &Keys,
        probed: Option<&Revision>,
        first: &Got,
    ) -> Judgement {
        let revision = first.revision.as_ref();
        for (name, url) in without_each_parameter(self.bound.address.url()) {
            let Ok(keys) = self.bound.component.key(&url, revision).await else { continue };
            let call = |revision| Call { url: url.clone(), ..self.bound.call(revision, None) };
            if let Some(probed) = probed.filter(|_| keys.request == own.request)
                && let Ok(answer) = self.bound.component.probe(call(None)).await
                && let Some(other) = answer.revision().filter(|other| other.id != probed.id)
            {
                let fault = format!(
                    "without `{name}`, the request has the same name, but its answer is {}",
                    other.id
                );
                return Err(fault.into());
            }
            if keys.tree.is_some()
                && keys.tree == own.tree
                && let Ok(got) =
                    self.fetch_by(call(revision.map(without_hint)), &self.directory()?).await
                && got.revision.as_ref().map(|it| &it.id) == revision.map(|it| &it.id)
            {
                same_tree(&first.tree, &got.tree).map_err(|fault| {
                    fault.when(format_args!("without `{name}`, under the same name"))
                })?;
            }
        }
        Ok(())
    }
}

/// Whether a name seems to hold a hash, in hex or base64, which means the same wherever it is found.
fn holds_hash(name: &str) -> bool {
    let mut runs = name.split(|c: char| !c.is_ascii_alphanumeric() && !"+/-_".contains(c));
    runs.any(|run| run.len() >= SHORTEST_HASH && run.contains(|c: char| c.is_ascii_digit()))
}

fn on_another_host(url: &Url) -> Option<Url> {
    let mut other = url.has_host().then(|| url.clone())?;
    other.set_host(Some("other.invalid")).ok().map(|()| other)
}

/// The last name gets a letter in front, which leaves its extension as it is.
fn at_another_path(url: &Url) -> Option<Url> {
    let (directory, name) = url.path().trim_end_matches('/').rsplit_once('/')?;
    let mut other = url.clone();
    other.set_path(&format!("{directory}/x{name}"));
    Some(other)
}

/// A parameter with no `=` may itself be a secret, and is passed over.
fn without_each_parameter(url: &Url) -> Vec<(&str, Url)> {
    let pairs: Vec<_> = url.query().unwrap_or_default().split('&').collect();
    let without = |at: usize| {
        let (mut other, rest) = (url.clone(), [&pairs[..at], &pairs[at + 1..]].concat().join("&"));
        other.set_query(Some(rest.as_str()).filter(|rest| !rest.is_empty()));
        Some((pairs[at].split_once('=')?.0, other))
    };
    (0..pairs.len()).filter_map(without).collect()
}
