//! The conformance run: one getter on one source, called in each way that the host may call it.

mod extras;
mod fetches;
mod keys;
mod neighbours;
mod rule;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

pub use self::rule::Finding;
use self::rule::{Judgement, Rule};
use super::Resolver;
use super::admit::Reader;
use super::bound::BoundSource;
use crate::error::{ErrorKind, Result};
use crate::getters::Getter;
use crate::sandbox::{Answer, Revision};
use crate::source::Source;

/// Long enough for a key that holds the time in seconds to change.
const KEYS_APART: Duration = Duration::from_millis(1100);

impl Resolver {
    /// Holds a getter against the rules. `scratch` is for the stores and state that this needs.
    pub(crate) async fn check(
        mut self,
        getter: Arc<Getter>,
        source: &Source,
        scratch: &Path,
    ) -> Result<Vec<Finding>> {
        self.catalog().prefer(getter.clone());
        let is_served = self.catalog().serving(source).is_ok_and(|it| Arc::ptr_eq(it, &getter));
        let reader = is_served.then(|| self.gate.admit(source)).transpose();
        let Some(Reader::Getter(admitted)) = reader.map_err(|error| error.context(source))? else {
            let name = &getter.name;
            return Err(ErrorKind::Invalid
                .error(format!("{source} does not select the getter `{name}`"))
                .with_help(format!("use one of its schemes, or put `{name}::` in front")));
        };

        let bound = match admitted.bind(true).await {
            Ok(bound) => bound,
            Err(error) if matches!(error.kind(), ErrorKind::Refused | ErrorKind::Other) => {
                return Ok(vec![Rule::KEY_IS_PURE.judge(Err(error.into()))]);
            }
            Err(error) => return Err(error.context(source)),
        };
        let trial =
            Trial { resolver: self, source: source.clone(), bound, scratch: scratch.into() };
        trial.findings().await.map_err(|error| error.context(source))
    }
}

struct Trial {
    resolver: Resolver,
    source: Source,
    bound: BoundSource,
    scratch: PathBuf,
}

impl Trial {
    async fn findings(&self) -> Result<Vec<Finding>> {
        // The host does not probe a source that pins itself.
        let probed =
            if self.bound.pinned_key.is_some() { None } else { Some(self.probe(None).await?) };
        let revision = probed.as_ref().and_then(Answer::revision);
        let (earlier, later) = (self.keys(revision).await, Instant::now() + KEYS_APART);

        let mut findings = Vec::new();
        if let Some(revision) = revision {
            findings.push(Rule::PROBE_IS_STABLE.judge(self.probe_again(revision).await));
        }
        let fetched = self.judge_fetches(probed.as_ref(), &mut findings).await?;
        tokio::time::sleep_until(later).await;
        let got = fetched.as_ref().and_then(|first| first.revision.as_ref());
        let mut keys = self.judge_keys(revision, earlier, got).await;
        let is_sound = keys.iter().chain(&findings).all(|finding| finding.fault.is_none());
        if let Some(first) = fetched.filter(|_| is_sound) {
            keys.extend(self.judge_neighbours(probed.as_ref(), &first).await);
        }
        Ok(keys.into_iter().chain(findings).collect())
    }

    async fn probe(&self, last: Option<Revision>) -> Result<Answer> {
        self.bound.component.probe(self.bound.call(last, None)).await
    }

    async fn probe_again(&self, first: &Revision) -> Judgement {
        for last in [None, Some(without_hint(first)), Some(another(first))] {
            let given = last.as_ref().map_or("nothing", |last| &last.id).to_owned();
            same_revision(first, self.probe(last).await?.revision())
                .map_err(|fault| fault.when(format_args!("with {given} on record")))?;
        }
        Ok(())
    }
}

fn same_revision(expected: &Revision, found: Option<&Revision>) -> Judgement {
    match found {
        Some(found) if found.id == expected.id => Ok(()),
        _ => {
            let found = found.map_or("no revision", |found| &found.id);
            Err(format!("it answered {found} in place of {}", expected.id).into())
        }
    }
}

/// A revision as it comes back from a record or a lock file.
fn without_hint(revision: &Revision) -> Revision {
    Revision::bare(revision.id.clone())
}

/// A revision of the same shape that differs in one digit or letter.
fn another(revision: &Revision) -> Revision {
    let mut id = revision.id.clone();
    match id.rfind(|c: char| c.is_ascii_alphanumeric()) {
        Some(at) => id.replace_range(at..=at, if id[at..].starts_with('0') { "1" } else { "0" }),
        None => id.push('0'),
    }
    Revision::bare(id)
}
