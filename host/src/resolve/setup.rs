//! What a resolver is given.

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::{Duration, SystemTime};

use smart_default::SmartDefault;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

use super::fetch::FetchId;
use super::gather::{Batches, Traffic};
use super::lookup::Found;
use super::probe::ProbeId;
use super::state::RemoteLocks;
use crate::audit;
use crate::digest::Digest;
use crate::error::Result;
use crate::event::Events;
use crate::net::Network;
use crate::once::{Flights, Memo};
use crate::policy::Policy;
use crate::remote_cache::CacheClient;
use crate::sandbox::{Answer, Call};
use crate::source::Source;
use crate::store::{Store, Tree};

/// The parts that it works with. They outlive it while another command shares its work.
pub(crate) struct Setup {
    pub(crate) store: Store,
    pub(crate) policy: Policy,
    pub(crate) network: Network,
    pub(crate) audit_log: audit::Log,
    pub(crate) remote_cache: Option<CacheClient>,
    pub(crate) in_flight: Arc<InFlight>,
    pub(crate) command: Command,
    pub(crate) events: Events,
    pub(crate) settings: Settings,
}

#[derive(Clone, Copy, Debug, SmartDefault)]
pub(crate) struct Settings {
    #[default(Freshness::Normal)]
    pub(crate) freshness: Freshness,
    pub(crate) trust_keys: bool,
    /// Off for a command that only looks, so that it cannot change what an offline one gets.
    #[default(true)]
    pub(crate) records_probes: bool,
    pub(crate) sparse: bool,
    pub(crate) probe_ttl: Duration,
    #[default(Duration::from_secs(5 * 60))]
    pub(crate) lock_timeout: Duration,
    /// 0 for all history.
    #[default(1)]
    pub(crate) clone_depth: u32,
    #[default(NonZeroUsize::new(8).unwrap())]
    pub(crate) jobs: NonZeroUsize,
}

/// How far records are trusted. Of two that are asked for, the later here stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Freshness {
    /// Take records that are fresh enough.
    Normal,
    /// Probe every time.
    Refresh,
    /// Take records of any age, and connect to nothing.
    Offline,
    /// As `Offline`, and fetch nothing even from a getter's state or a local file.
    StoreOnly,
}

/// Whom a command resolves for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// A source outside any project.
    #[default]
    Lone,
    /// The project at the scope's base.
    Project,
    /// That project's update, which locks what its sources point at now.
    Update,
}

/// What a command is for, and where its local paths lie.
#[derive(Default)]
pub(crate) struct Scope {
    pub(crate) purpose: Purpose,
    /// Where the relative paths in a lock file start.
    pub(crate) base: PathBuf,
    /// What is no part of a local directory that contains it, such as a target.
    pub(crate) left_out: HashSet<PathBuf>,
}

/// The work that all of a handle's commands share.
#[derive(Default)]
pub(crate) struct InFlight {
    pub(super) probes: Flights<ProbeId, Result<Answer>>,
    pub(super) fetches: Flights<FetchId, Result<(Found, bool)>>,
    pub(super) remote_locks: RemoteLocks,
    pub(super) last_fetch_id: AtomicU64,
}

/// What the sources of one command share.
pub(crate) struct Command {
    pub(super) started: SystemTime,
    pub(super) answers: Memo<ProbeId, Result<Answer>>,
    /// Set at the first time-out on a remote's lock. From then on, only free locks are taken.
    pub(super) out_of_patience: CancellationToken,
    pub(super) traffic: Traffic,
    pub(super) probes: Batches<Call, Answer>,
    pub(super) fetches: Batches<Call, ()>,
    /// So that the subdirectories of one source share one copy of its listing.
    pub(super) listings: Memo<Digest, Option<Tree>>,
    jobs: Arc<Semaphore>,
    lookups: Arc<Semaphore>,
}

impl Command {
    pub(crate) fn new(jobs: NonZeroUsize) -> Self {
        Self {
            started: SystemTime::now(),
            answers: Memo::default(),
            out_of_patience: CancellationToken::new(),
            traffic: Traffic::default(),
            probes: Batches::default(),
            fetches: Batches::default(),
            listings: Memo::default(),
            jobs: Semaphore::new(jobs.get()).into(),
            lookups: Semaphore::new(jobs.get()).into(),
        }
    }

    /// The right to probe or fetch.
    pub(super) async fn job(&self) -> OwnedSemaphorePermit {
        self.jobs.clone().acquire_owned().await.expect("it is never closed")
    }

    /// The right to name a source or look for it. These do not wait behind downloads, so that all
    /// sources of a remote reach their batch together.
    pub(super) async fn lookup(&self) -> OwnedSemaphorePermit {
        self.lookups.clone().acquire_owned().await.expect("it is never closed")
    }
}

impl Settings {
    pub(crate) fn is_offline(&self) -> bool {
        self.freshness >= Freshness::Offline
    }
}

impl Freshness {
    /// A local source needs no network, and so works offline as it does online.
    pub(super) fn cuts_off(self, source: &Source) -> bool {
        self >= Self::Offline && !source.is_local()
    }
}
