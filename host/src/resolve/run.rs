//! What the requests of one command share.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use tokio::sync::Semaphore;

use super::Resolved;
use super::probe::ProbeId;
use super::remote::Visit;
use super::shared::Memo;
use super::state::Patience;
use super::target::{Chosen, ChosenId, ResolvedId};
use crate::Cas;
use crate::checkout::Batch;
use crate::error::Result;
use crate::getters::Catalog;
use crate::os::Access;
use crate::sandbox::Answer;
use crate::store::Store;

/// How far a run trusts what is on record.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Freshness {
    /// Probe every time.
    Refresh,
    /// Take records that are fresh enough.
    Normal,
    /// Take records of any age, and connect to nothing.
    Offline,
}

/// One `get` or `sync`. It asks each distinct question once, however many targets depend on it.
pub(crate) struct Run {
    pub(crate) cas: Cas,
    pub(crate) store: Store,
    pub(crate) catalog: Catalog,
    /// Where the relative paths in a lock file start.
    pub(crate) base: PathBuf,
    /// The targets, which are left out of local directories that contain them.
    pub(crate) targets: HashSet<PathBuf>,
    /// False if the store alone must answer.
    pub(crate) may_fetch: bool,
    pub(super) visit: Visit,
    pub(super) patience: Patience,
    pub(super) batch: Arc<Batch>,
    pub(super) freshness: Freshness,
    pub(super) started: SystemTime,
    pub(super) answers: Memo<ProbeId, Result<Answer>>,
    pub(super) resolved: Memo<ResolvedId, Result<Resolved>>,
    pub(super) chosen: Memo<ChosenId, Result<Chosen>>,
    /// Two pools, so that targets waiting for one slow source hold up no other.
    pub(super) resolving: Semaphore,
    pub(super) placing: Semaphore,
}

impl Run {
    /// Offline mode overrides `freshness`, and so does the handle's own wish to refresh.
    pub(crate) async fn start(cas: &Cas, freshness: Freshness) -> Result<Self> {
        let settings = &cas.0.settings;
        let freshness = match freshness {
            _ if settings.offline => Freshness::Offline,
            Freshness::Normal if settings.refresh => Freshness::Refresh,
            asked => asked,
        };
        Ok(Self {
            cas: cas.clone(),
            store: cas.open_store(Access::Shared).await?,
            catalog: cas.catalog()?,
            base: "/".into(),
            targets: HashSet::new(),
            may_fetch: true,
            visit: Visit::default(),
            patience: Patience::default(),
            batch: Arc::default(),
            freshness,
            started: SystemTime::now(),
            answers: Memo::default(),
            resolved: Memo::default(),
            chosen: Memo::default(),
            resolving: Semaphore::new(settings.jobs.get()),
            placing: Semaphore::new(settings.jobs.get()),
        })
    }
}
