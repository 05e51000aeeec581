//! The settings of a [`Cas`].

use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::{Cas, Parts};
use crate::checkout::Records;
use crate::config::Config;
use crate::error::{Doing, Result};
use crate::event::{Event, Events};
use crate::getters::Getters;
use crate::net::{self, Network};
use crate::policy::{Policy, Switch};
use crate::remote_cache::{self, RemoteCache};
use crate::resolve::{Freshness, Settings};
use crate::{audit, dirs};

/// Makes a [`Cas`]. It reads no `CAS_*` variable; those belong to the command line.
#[derive(Debug, Default)]
#[must_use]
pub struct Builder {
    store: Option<PathBuf>,
    state_dir: Option<PathBuf>,
    config: Option<PathBuf>,
    audit_log: Option<PathBuf>,
    policy: Policy,
    events: Events,
    remote: remote_cache::Options,
    offline: bool,
    settings: Settings,
}

impl Builder {
    /// Where the store is. The default is `cas/store` in the user's cache directory.
    pub fn store(mut self, directory: impl Into<PathBuf>) -> Self {
        self.store = Some(directory.into());
        self
    }

    /// Where to record what each target holds. The default is `cas` in the user's state directory.
    pub fn state_dir(mut self, directory: impl Into<PathBuf>) -> Self {
        self.state_dir = Some(directory.into());
        self
    }

    /// The file with tokens, mirrors and network settings. The default is `cas/config.toml` in the
    /// user's configuration directory, if it exists. Either is laid over `/etc/cas/config.toml`.
    pub fn config_file(mut self, file: impl Into<PathBuf>) -> Self {
        self.config = Some(file.into());
        self
    }

    /// Appends a JSON line to `file` for each connection and each source, allowed or denied. A
    /// policy's own log is written as well.
    pub fn audit_log(mut self, file: impl Into<PathBuf>) -> Self {
        self.audit_log = Some(file.into());
        self
    }

    /// Adds a policy. A request must pass all that are added, and the machine's own.
    pub fn policy(mut self, policy: Policy) -> Self {
        self.policy = self.policy.and(policy);
        self
    }

    /// Calls `listener` with each [`Event`], from any thread. It should return quickly.
    pub fn on_event(mut self, listener: impl Fn(Event) + Send + Sync + 'static) -> Self {
        self.events = self.events.with_listener(listener);
        self
    }

    /// Sets a function that is told how many probes are under way, for a spinner. It is told 0 while a
    /// program such as ssh may be asking the user something. It must not block.
    pub fn on_probing(mut self, spinner: impl Fn(usize) + Send + Sync + 'static) -> Self {
        self.events = self.events.with_spinner(spinner);
        self
    }

    /// Makes no connection of any kind, and takes recorded probes of any age.
    pub fn offline(mut self, offline: bool) -> Self {
        self.offline = offline;
        self
    }

    /// Ignores recorded probes.
    pub fn refresh(mut self, refresh: bool) -> Self {
        self.settings.freshness = if refresh { Freshness::Refresh } else { Freshness::Normal };
        self
    }

    /// How long to trust a recorded probe. The default is not at all, though a release tag or an
    /// exact version is always trusted for a day.
    pub fn probe_ttl(mut self, ttl: Duration) -> Self {
        self.settings.probe_ttl = ttl;
        self
    }

    /// How long to wait for another process that is fetching from the same remote, before fetching
    /// in a temporary directory. The default is five minutes.
    pub fn lock_timeout(mut self, timeout: Duration) -> Self {
        self.settings.lock_timeout = timeout;
        self
    }

    /// How many commits of history to fetch; `None` for all. The default is one.
    pub fn clone_depth(mut self, depth: Option<NonZeroU32>) -> Self {
        self.settings.clone_depth = depth.map_or(0, NonZeroU32::get);
        self
    }

    /// Fetches only what a source's `//subdir` needs, where its getter and its server can. The target
    /// is the same, but the rest of the source is then not at hand offline.
    pub fn sparse(mut self, sparse: bool) -> Self {
        self.settings.sparse = sparse;
        self
    }

    /// How many sources one operation fetches at a time, and how many targets it fills. The default
    /// is eight.
    pub fn jobs(mut self, jobs: NonZeroUsize) -> Self {
        self.settings.jobs = jobs.min(const { NonZeroUsize::new(256).unwrap() });
        self
    }

    /// A cache to ask before a source's origin: `s3://bucket/prefix`, or `gs://`, `az://` or
    /// `file://`. Credentials come from the provider's usual variables. The default is the
    /// configuration's, and an empty `url` means none.
    pub fn remote(mut self, url: impl Into<String>) -> Self {
        self.remote.url = Some(url.into());
        self
    }

    /// Uploads what the remote cache lacks. By default it is only read.
    pub fn remote_write(mut self, write: bool) -> Self {
        self.remote.write = write;
        self
    }

    /// How long the remote cache may keep an operation waiting. The default is ten seconds.
    pub fn remote_timeout(mut self, timeout: Duration) -> Self {
        self.remote.timeout = timeout;
        self
    }

    /// Lets the remote cache's credentials come from the machine's metadata service. By default,
    /// requests go unsigned when the variables give none.
    pub fn remote_instance_credentials(mut self, allow: bool) -> Self {
        self.remote.instance_credentials = allow;
        self
    }

    /// Takes the word of the remote cache, and of imported bundles, for which tree a revision has.
    /// By default their trees are used only through a lock file's digests.
    pub fn trust_keys(mut self, trust: bool) -> Self {
        self.settings.trust_keys = trust;
        self
    }

    /// Reads the configuration and the machine's policy. The store is made on first use.
    pub fn build(self) -> Result<Cas> {
        let Self { events, mut settings, offline, .. } = self;
        if offline {
            settings.freshness = Freshness::Offline;
        }
        let store = match self.store {
            Some(store) => std::path::absolute(&store)
                .doing(|| format!("use `{}` as the store", store.display()))?,
            None => dirs::default_store(&events)?,
        };
        let policy = Policy::system()?.and(self.policy);
        policy.warnings().iter().for_each(|warning| events.warn(warning));
        if settings.trust_keys {
            policy.check_switch(Switch::TrustKeys)?;
        }
        let config = Config::load(self.config.as_deref())?;
        let remote =
            remote_cache::Options { url: self.remote.url.or(config.remote.clone()), ..self.remote };
        let audit_log = audit::Log::open(self.audit_log, policy.logs())?;
        let network = Network::new(net::Options {
            config,
            policy: policy.clone(),
            offline,
            audit_log: audit_log.clone(),
            events: events.clone(),
        });
        let state_dir = self.state_dir.or_else(|| dirs::default_state(&events));
        let records = Records::new(state_dir, events.clone());
        let is_allowed = |cache: &RemoteCache| {
            let verdict = policy.check_remote_cache(cache.url());
            verdict
                .inspect_err(|denial| events.warn(format_args!("{denial}, and is not used")))
                .is_ok()
        };
        let remote_cache = RemoteCache::new(remote, &network)?.filter(is_allowed).map(Arc::new);
        let (getters, in_flight) = (Getters::new(policy.clone(), events.clone()), Arc::default());
        let parts = Parts {
            store,
            settings,
            policy,
            network,
            audit_log,
            remote_cache,
            getters,
            records,
            in_flight,
            events,
        };
        Ok(Cas(Arc::new(parts)))
    }
}
