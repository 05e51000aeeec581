//! What a resolver is given.

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::fetch::Fetches;
use super::probe::Probes;
use crate::event::Events;
use crate::net::Network;
use crate::policy::Policy;
use crate::remote_cache::CacheClient;
use crate::source::Source;
use crate::store::Store;

/// The parts that it works with. They outlive it while another command shares its work.
pub(crate) struct Setup {
    pub(crate) store: Store,
    pub(crate) policy: Policy,
    pub(crate) network: Network,
    pub(crate) remote_cache: Option<CacheClient>,
    pub(crate) in_flight: Arc<InFlight>,
    pub(crate) events: Events,
    pub(crate) settings: Settings,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings {
    pub(crate) freshness: Freshness,
    pub(crate) trust_keys: bool,
    pub(crate) probe_ttl: Duration,
    pub(crate) lock_timeout: Duration,
    /// 0 for all history.
    pub(crate) clone_depth: u32,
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

/// Where a command's local paths lie.
#[derive(Default)]
pub(crate) struct Scope {
    /// Where the relative paths in a lock file start.
    pub(crate) base: PathBuf,
    /// What is no part of a local directory that contains it, such as a target.
    pub(crate) left_out: HashSet<PathBuf>,
}

/// The work that all of a handle's commands share.
#[derive(Default)]
pub(crate) struct InFlight {
    pub(super) probes: Probes,
    pub(super) fetches: Fetches,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            freshness: Freshness::Normal,
            trust_keys: false,
            probe_ttl: Duration::ZERO,
            lock_timeout: Duration::from_secs(5 * 60),
            clone_depth: 1,
            jobs: const { NonZeroUsize::new(8).unwrap() },
        }
    }
}

impl Freshness {
    /// A local source needs no network, and so works offline as it does online.
    pub(super) fn cuts_off(self, source: &Source) -> bool {
        self >= Self::Offline && !source.is_local()
    }
}
