//! From a source to a tree: key, probe, fetch, and the same again for redirects and nested sources.

mod admit;
mod check;
mod checkpoint;
mod directory;
mod fetch;
mod job;
mod nested;
mod probe;
mod remote;
mod run;
mod shared;
mod state;
mod target;

use futures::FutureExt;
use futures::future::BoxFuture;

use self::admit::{Route, Ticket};
pub use self::check::Finding;
pub(crate) use self::fetch::Fetches;
use self::fetch::Found;
pub(crate) use self::job::Job;
pub use self::probe::Probe;
pub(crate) use self::probe::Probes;
pub(crate) use self::run::{Freshness, Run};
pub use self::target::{Cache, Placed};
pub(crate) use self::target::{Pin, Wanted};
use crate::error::{ErrorKind, Result};
use crate::source::Subdir;
use crate::store::{Hop, Key, Request, Tree};

/// A source's whole content, and how it was come by.
#[derive(Clone)]
pub(crate) struct Resolved {
    /// With the content of nested sources in place.
    pub(crate) tree: Tree,
    /// Those of the addresses that it redirected to, outermost first.
    pub(crate) subdirs: Vec<Subdir>,
    /// The source itself comes first.
    pub(crate) trail: Vec<Hop>,
    /// One for each getter that was asked.
    pub(crate) basis: Vec<Basis>,
    fetched: bool,
}

/// Where the store keeps a getter's answer, for an export or the remote cache to take along.
#[derive(Clone, Copy)]
pub(crate) struct Basis {
    pub(crate) request: Request,
    pub(crate) key: Option<Key>,
    /// Whether the key names one tree for good, and not whatever the last fetch gave.
    is_lasting: bool,
}

impl Run {
    /// One request. Policy comes before the cache, so a hit is no way around it.
    pub(crate) fn resolve<'a>(&'a self, job: &'a Job) -> BoxFuture<'a, Result<Resolved>> {
        async move {
            let ticket = match self.admit(&job.source)? {
                Route::Getter(admitted) => self.ticket(*admitted, job).await?,
                Route::Directory(path) => return self.read_directory(job, path).await,
            };
            let lead = self.lead(&ticket, job).await?;
            let key = ticket.key_for(&lead).await?;
            let (found, fetched) = match self.look_up(&ticket, &lead, key, job.verify).await? {
                Some(found) => (found, false),
                None if self.may_fetch => {
                    self.fetch(&ticket, lead.clone(), key, job.verify).await?
                }
                None => return Err(ErrorKind::Offline.error("the store lacks it")),
            };
            let key = if fetched { ticket.key_of(&found, &lead, key).await? } else { key };
            let mut resolved = self.complete(&ticket, job, found).await?;
            let is_lasting = key != Some(ticket.latest_key());
            resolved.basis.push(Basis { request: ticket.request, key, is_lasting });
            Ok(Resolved { fetched: fetched || resolved.fetched, ..resolved })
        }
        .boxed()
    }

    /// Resolves what a source refers to: its nested sources, or the one in its place.
    async fn complete(&self, ticket: &Ticket, job: &Job, found: Found) -> Result<Resolved> {
        let (revision, mut resolved) = match found {
            Found::Listing { listing, revision } => {
                (revision, self.compose(job, ticket, listing).await?)
            }
            Found::Redirect { redirect, is_news } => {
                let resolved = self.follow(job, ticket, &redirect, is_news).await?;
                (redirect.revision.map(|revision| revision.id), resolved)
            }
            Found::Outcome { revision, resolved } => (revision, resolved),
        };
        resolved.trail.insert(0, job.hop(&ticket.getter.name, revision));
        Ok(resolved)
    }
}
