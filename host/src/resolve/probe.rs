//! Finding the revision: from the source itself, the lock file, a record, or the remote.

use std::time::SystemTime;

use serde::Serialize;

use super::admit::{Authority, Route, Ticket};
use super::shared::Flights;
use super::{Freshness, Job, Resolved, Run};
use crate::error::{ErrorKind, Result};
use crate::sandbox::{Answer, Redirect, Revision};
use crate::source::Source;
use crate::store::{Onward, Probed, Request, Store};

pub(super) type ProbeId = (Request, Authority);

/// The probes in flight.
pub(crate) type Probes = Flights<ProbeId, Result<Answer>>;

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

/// What is known of a source before the store is asked.
#[derive(Clone)]
pub(super) enum Lead {
    /// The address names the tree.
    Pinned,
    /// The lock file's revision, which says nothing of where the source points now.
    Locked(Option<Revision>),
    Recorded(Probed),
    Probed(Answer),
}

impl Lead {
    /// The revision to fetch.
    pub(super) fn revision(&self) -> Option<Revision> {
        match self {
            Self::Pinned => None,
            Self::Locked(revision) => revision.clone(),
            Self::Recorded(record) => recorded_revision(record),
            Self::Probed(answer) => answer.revision().cloned(),
        }
    }
}

impl Run {
    pub(super) async fn lead(&self, ticket: &Ticket, job: &Job) -> Result<Lead> {
        if ticket.pin.is_some() {
            return Ok(Lead::Pinned);
        }
        if !job.is_judged {
            self.cas.0.policy.check_unpinned()?;
        }
        match job.locked_hop(&ticket.getter.name) {
            Some(hop) => Ok(Lead::Locked(hop.revision.clone().map(|id| Revision {
                id,
                stable: false,
                hint: Vec::new(),
            }))),
            None => self.ask(ticket).await,
        }
    }

    /// Takes a record that will do, or else probes.
    async fn ask(&self, ticket: &Ticket) -> Result<Lead> {
        let record = self.store.probed(ticket.request);
        // A local source needs no network, and so is probed even offline.
        let is_cut_off = self.freshness == Freshness::Offline && !ticket.source.is_local();
        let is_fresh = |record: &Probed| {
            self.freshness != Freshness::Refresh
                && !ticket.source.is_working_copy()
                && record.is_fresh(SystemTime::now(), self.cas.0.settings.probe_ttl)
        };
        match record {
            Some(record) if is_cut_off || is_fresh(&record) => Ok(Lead::Recorded(record)),
            None if is_cut_off => Ok(Lead::Probed(Answer::Unknown)),
            record => {
                let id = (ticket.request, ticket.authority());
                let probe = probe(
                    ticket.clone(),
                    self.store.clone(),
                    record.as_ref().and_then(recorded_revision),
                );
                self.answers.get(id, self.cas.0.probes.join(id, probe)).await.map(Lead::Probed)
            }
        }
    }

    /// Resolves a redirect's target. `is_news` if the getter just said that the source leads there now.
    pub(super) async fn follow(
        &self,
        job: &Job,
        ticket: &Ticket,
        redirect: &Redirect,
        is_news: bool,
    ) -> Result<Resolved> {
        let target = job.source.redirected_to(&redirect.to)?;
        let next = job.redirected(ticket, target.clone())?;
        let mut resolved = self.resolve(&next).await.map_err(|error| error.context(&target))?;
        resolved.subdirs.extend(target.subdir().cloned());
        if is_news {
            let onward = match Source::parse_in(&redirect.to, "/".as_ref())?.has_secrets() {
                true => Onward::Outcome {
                    tree: resolved.tree.digest(),
                    subdirs: resolved.subdirs.clone(),
                    trail: resolved.trail.clone(),
                },
                false => Onward::Address(target.to_string()),
            };
            if self.store.put_tree(&resolved.tree).is_ok() {
                record(&self.store, ticket, redirect.revision.as_ref(), Some(onward));
            }
        }
        Ok(resolved)
    }

    /// What `cas probe` prints.
    pub(crate) async fn report(&self, source: &Source) -> Result<Probe> {
        let job = Job::new(source.clone(), &[], false);
        let ticket = match self.admit(source)? {
            Route::Getter(admitted) => self.ticket(*admitted, &job).await?,
            Route::Directory(_) => {
                return Ok(Probe {
                    source: source.to_string(),
                    getter: super::directory::NAME.into(),
                    revision: None,
                    redirect: None,
                });
            }
        };
        let pinned = ticket
            .pin
            .and_then(|key| self.store.filed(key))
            .filter(|_| self.freshness == Freshness::Offline);
        let (revision, redirect) = match (pinned, self.ask(&ticket).await?) {
            (Some(filed), _) => (filed.revision, None),
            (None, Lead::Recorded(record)) => {
                (record.revision, record.redirect.and_then(first_address))
            }
            (None, Lead::Probed(Answer::Redirect(redirect))) => (
                redirect.revision.map(|revision| revision.id),
                Some(source.redirected_to(&redirect.to)?.to_string()),
            ),
            (None, Lead::Probed(Answer::Unknown))
                if self.freshness == Freshness::Offline && !source.is_local() =>
            {
                return Err(ErrorKind::Offline
                    .error("no probe of it is on record")
                    .with_help("run this once without --offline"));
            }
            (None, lead) => (lead.revision().map(|revision| revision.id), None),
        };
        Ok(Probe {
            source: source.to_string(),
            getter: ticket.getter.name.clone(),
            revision,
            redirect,
        })
    }
}

async fn probe(ticket: Ticket, store: Store, last: Option<Revision>) -> Result<Answer> {
    let answer = ticket.component.probe(ticket.call(last, None)).await?;
    if let Answer::Revision(revision) = &answer {
        record(&store, &ticket, Some(revision), None);
    }
    Ok(answer)
}

/// Files the request's answer. A read-only store goes without.
pub(super) fn record(
    store: &Store,
    ticket: &Ticket,
    revision: Option<&Revision>,
    onward: Option<Onward>,
) {
    let stable = revision.is_some_and(|revision| revision.stable);
    let probed = Probed::new(
        SystemTime::now(),
        revision.map(|revision| revision.id.clone()),
        stable,
        onward,
    );
    if let Err(error) = store.record(ticket.request, &probed) {
        tracing::debug!(%error, "the probe is not recorded");
    }
}

pub(super) fn recorded_revision(record: &Probed) -> Option<Revision> {
    Some(Revision { id: record.revision.clone()?, stable: record.stable, hint: Vec::new() })
}

fn first_address(onward: Onward) -> Option<String> {
    match onward {
        Onward::Address(address) => Some(address),
        Onward::Outcome { trail, .. } => trail.into_iter().next().map(|hop| hop.source),
    }
}
