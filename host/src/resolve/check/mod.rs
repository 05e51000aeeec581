//! The conformance run: one getter on one source, called in each way that the host may call it.

mod fetches;
mod keys;
mod rule;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use tempfile::TempDir;
use tokio::time::Instant;

pub use self::rule::Finding;
use self::rule::{Rule, Verdict};
use super::admit::{Route, Ticket};
use super::{Freshness, Job, Run};
use crate::Builder;
use crate::error::{Doing, ErrorKind, Result};
use crate::sandbox::{Answer, Revision};
use crate::source::Source;

/// Long enough for a key that holds the time in seconds to change.
const KEYS_APART: Duration = Duration::from_millis(1100);

impl Builder {
    /// Holds the getter in `file` against the rules of the getter interface, by fetching `source`
    /// several times into a store that is then thrown away. `source` must not change meanwhile.
    ///
    /// Unless it is `trusted`, the getter gets no credentials, no pipes and no origin beyond its
    /// source's. A rule that does not apply, or that rests on a broken one, is left out. An error
    /// means that the getter or the source could not be used at all.
    pub async fn check_getter(
        self,
        file: impl AsRef<Path>,
        source: &Source,
        trusted: bool,
    ) -> Result<Vec<Finding>> {
        let scratch =
            TempDir::with_prefix("cas-check-").doing(|| "make a temporary directory".into())?;
        let cas = self.store(scratch.path().join("store")).remote_write(false).build()?;
        let getter = Arc::new(cas.read_getter(file.as_ref(), trusted).await?.0);

        let mut run = Run::start(&cas, Freshness::Refresh).await?;
        run.catalog.prefer(getter.clone());
        let is_served = run.catalog.serving(source).is_ok_and(|found| Arc::ptr_eq(found, &getter));
        let route = is_served.then(|| run.admit(source)).transpose();
        let Some(Route::Getter(admitted)) = route.map_err(|error| error.context(source))? else {
            let name = &getter.name;
            return Err(ErrorKind::Invalid
                .error(format!("{source} does not select the getter `{name}`"))
                .with_help(format!("use one of its schemes, or put `{name}::` in front")));
        };

        let ticket = match run.ticket(*admitted, &Job::new(source.clone(), &[], false)).await {
            Ok(ticket) => ticket,
            Err(error) if matches!(error.kind(), ErrorKind::Refused | ErrorKind::Other) => {
                return Ok(vec![Rule::KEY_IS_PURE.judge(Err(error.into()))]);
            }
            Err(error) => return Err(error.context(source)),
        };
        let trial = Trial { run, source: source.clone(), ticket, scratch };
        trial.findings().await.map_err(|error| error.context(source))
    }
}

struct Trial {
    run: Run,
    source: Source,
    ticket: Ticket,
    scratch: TempDir,
}

impl Trial {
    async fn findings(&self) -> Result<Vec<Finding>> {
        // The host does not probe a source that pins itself.
        let probed = if self.ticket.pin.is_some() { None } else { Some(self.probe(None).await?) };
        let revision = probed.as_ref().and_then(Answer::revision);
        let (earlier, later) = (self.keys(revision).await, Instant::now() + KEYS_APART);

        let mut findings = Vec::new();
        if let Some(revision) = revision {
            findings.push(Rule::PROBE_IS_STABLE.judge(self.probe_again(revision).await));
        }
        let fetched = self.judge_fetches(probed.as_ref(), &mut findings).await?;
        tokio::time::sleep_until(later).await;
        let keys = self.judge_keys(revision, earlier, fetched.as_ref()).await;
        Ok(keys.into_iter().chain(findings).collect())
    }

    async fn probe(&self, last: Option<Revision>) -> Result<Answer> {
        self.ticket.component.probe(self.ticket.call(last, None)).await
    }

    async fn probe_again(&self, first: &Revision) -> Verdict {
        for last in [None, Some(without_hint(first)), Some(another(first))] {
            let given = last.as_ref().map_or("nothing", |last| &last.id).to_owned();
            same_revision(first, self.probe(last).await?.revision())
                .map_err(|fault| fault.when(format_args!("with {given} on record")))?;
        }
        Ok(())
    }
}

fn same_revision(expected: &Revision, found: Option<&Revision>) -> Verdict {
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
    Revision { id: revision.id.clone(), stable: false, hint: Vec::new() }
}

/// A revision of the same shape that differs in one digit or letter.
fn another(revision: &Revision) -> Revision {
    let mut id = revision.id.clone();
    match id.rfind(|c: char| c.is_ascii_alphanumeric()) {
        Some(at) => id.replace_range(at..=at, if id[at..].starts_with('0') { "1" } else { "0" }),
        None => id.push('0'),
    }
    Revision { id, ..without_hint(revision) }
}
