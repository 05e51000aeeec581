//! Finding the revision: from the address itself, the lock file, a record, or the remote.

use std::sync::Arc;
use std::time::SystemTime;

use serde::Serialize;

use super::bound::{BoundSource, Rights};
use super::{Freshness, Setup, Step};
use crate::error::{ErrorKind, Result};
use crate::once::{Flights, Memo};
use crate::sandbox::{Answer, Revision};
use crate::source::Source;
use crate::store::{ProbeKey, ProbeRecord, RecordedRedirect, Store};

/// The probes in flight.
pub(super) type Probes = Flights<ProbeId, Result<Answer>>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct ProbeId {
    key: ProbeKey,
    rights: Rights,
}

pub(super) struct Prober {
    answers: Memo<ProbeId, Result<Answer>>,
    setup: Arc<Setup>,
}

/// What a source points at now.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Probe {
    /// The address, without its secrets.
    pub source: String,
    /// The name of the getter that serves it.
    pub getter: String,
    /// A commit, version or validator; `None` if only a fetch can tell.
    pub revision: Option<String>,
    /// The address that it leads to, if it only names another source.
    pub redirect: Option<String>,
}

/// The revision that is wanted, by who names it.
#[derive(Clone)]
pub(super) enum RevisionFrom {
    /// The address pins its tree.
    Address,
    /// This says nothing of where the source points now.
    LockFile(Option<Revision>),
    Record(ProbeRecord),
    Probe(Answer),
}

impl Probe {
    pub(super) fn new(
        source: &Source,
        getter: &str,
        revision: Option<String>,
        redirect: Option<String>,
    ) -> Self {
        Self { source: source.to_string(), getter: getter.into(), revision, redirect }
    }
}

impl RevisionFrom {
    pub(super) fn revision(&self) -> Option<Revision> {
        match self {
            Self::Address => None,
            Self::LockFile(revision) => revision.clone(),
            Self::Record(record) => recorded_revision(record),
            Self::Probe(answer) => answer.revision().cloned(),
        }
    }
}

impl Prober {
    pub(super) fn new(setup: &Arc<Setup>) -> Self {
        Self { answers: Memo::default(), setup: setup.clone() }
    }

    pub(super) async fn revision(&self, source: &BoundSource, step: &Step) -> Result<RevisionFrom> {
        if source.pinned_key.is_some() {
            return Ok(RevisionFrom::Address);
        }
        if !step.is_pinned {
            self.setup.policy.check_unpinned()?;
        }
        match step.locked_hop(&source.getter.name) {
            Some(hop) => Ok(RevisionFrom::LockFile(hop.revision.clone().map(Revision::bare))),
            None => self.ask(source).await,
        }
    }

    /// What `cas probe` prints for the address that was `typed`.
    pub(super) async fn report(&self, typed: &Source, source: &BoundSource) -> Result<Probe> {
        let Setup { store, settings, .. } = &*self.setup;
        let pinned = source.pinned_key.filter(|_| settings.freshness >= Freshness::Offline);
        let (revision, redirect) =
            match (pinned.and_then(|key| store.key_record(key)), self.ask(source).await?) {
                (Some(record), _) => (record.revision, None),
                (None, RevisionFrom::Record(record)) => {
                    (record.revision, record.redirect.and_then(first_address))
                }
                (None, RevisionFrom::Probe(Answer::Redirect(redirect))) => (
                    redirect.revision.map(|revision| revision.id),
                    Some(typed.redirected_to(&redirect.to)?.to_string()),
                ),
                (None, RevisionFrom::Probe(Answer::Unknown))
                    if settings.freshness.cuts_off(typed) =>
                {
                    return Err(ErrorKind::Offline
                        .error("no probe of it is on record")
                        .with_help("run this once without --offline"));
                }
                (None, other) => (other.revision().map(|revision| revision.id), None),
            };
        Ok(Probe::new(typed, &source.getter.name, revision, redirect))
    }

    /// Takes a record that will do, or else probes.
    async fn ask(&self, source: &BoundSource) -> Result<RevisionFrom> {
        let Setup { store, settings, in_flight, .. } = &*self.setup;
        let is_cut_off = settings.freshness.cuts_off(&source.address);
        let is_fresh = |record: &ProbeRecord| {
            settings.freshness != Freshness::Refresh
                && !source.address.is_working_copy()
                && record.is_fresh(SystemTime::now(), settings.probe_ttl)
        };
        match store.probe_record(source.probe_key) {
            Some(record) if is_cut_off || is_fresh(&record) => Ok(RevisionFrom::Record(record)),
            None if is_cut_off => Ok(RevisionFrom::Probe(Answer::Unknown)),
            record => {
                let id = ProbeId { key: source.probe_key, rights: source.rights() };
                let last = record.as_ref().and_then(recorded_revision);
                let probe = in_flight.probes.join(id, probe(source.clone(), store.clone(), last));
                self.answers.get(id, probe).await.map(RevisionFrom::Probe)
            }
        }
    }
}

async fn probe(source: BoundSource, store: Store, last: Option<Revision>) -> Result<Answer> {
    let answer = source.component.probe(source.call(last, None)).await?;
    if let Answer::Revision(revision) = &answer {
        record(&store, source.probe_key, Some(revision), None);
    }
    Ok(answer)
}

/// Notes where a source points now. A read-only store goes without.
pub(super) fn record(
    store: &Store,
    key: ProbeKey,
    revision: Option<&Revision>,
    redirect: Option<RecordedRedirect>,
) {
    let (id, stable) = (revision.map(|it| it.id.clone()), revision.is_some_and(|it| it.stable));
    if let Err(error) =
        store.put_probe(key, &ProbeRecord::new(SystemTime::now(), id, stable, redirect))
    {
        tracing::debug!(%error, "the probe is not recorded");
    }
}

pub(super) fn recorded_revision(record: &ProbeRecord) -> Option<Revision> {
    Some(Revision { stable: record.stable, ..Revision::bare(record.revision.clone()?) })
}

fn first_address(redirect: RecordedRedirect) -> Option<String> {
    match redirect {
        RecordedRedirect::Address(address) => Some(address),
        RecordedRedirect::Outcome { trail, .. } => trail.into_iter().next().map(|hop| hop.source),
    }
}
