//! From a source to a tree in the store. Nothing is placed.

mod account;
mod admit;
mod bound;
mod check;
mod checkpoint;
mod compose;
mod directory;
mod fetch;
mod lookup;
mod probe;
mod ruling;
mod setup;
mod state;
mod step;
mod vouch;

use std::path::Path;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::sync::Semaphore;
use url::Url;

pub(crate) use self::account::Use;
use self::admit::{Gate, Reader};
pub use self::check::Finding;
use self::directory::Directories;
use self::lookup::{Found, Wanted};
pub use self::probe::Probe;
pub(crate) use self::ruling::Candidate;
pub use self::ruling::Ruling;
pub(crate) use self::setup::{Freshness, InFlight, Purpose, Scope, Settings, Setup};
pub(crate) use self::step::Step;
use crate::digest::Digest;
use crate::error::Result;
use crate::getters::Catalog;
use crate::once::Memo;
use crate::source::{Source, Subdir};
use crate::store::{Hop, Key, ProbeKey, Store, Suppliers, Tree};

/// Resolves the sources of one command. It asks each distinct question once, however many targets
/// depend on it, and may be given more at any time.
pub(crate) struct Resolver {
    gate: Gate,
    directories: Arc<Directories>,
    resolved: Memo<Question, Result<Resolved>>,
    jobs: Semaphore,
    pub(crate) setup: Arc<Setup>,
}

/// What a lock file holds for a target.
#[derive(Clone, Debug)]
pub(crate) struct Pin {
    /// What the target holds, after its subdirectory is chosen.
    pub(crate) tree: Digest,
    /// Never empty: the source itself comes first.
    pub(crate) trail: Vec<Hop>,
}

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
    pub(crate) records: Vec<RecordNames>,
    /// Whether anything had to be fetched.
    pub(crate) fetched: bool,
    /// Whether anything had to come from the remote cache.
    pub(crate) downloaded: bool,
    /// Who gave it to the store, now or earlier. A local directory has nobody.
    pub(crate) suppliers: Suppliers,
}

/// Where the store keeps a getter's answer, for an export or the remote cache to take along.
#[derive(Clone, Copy)]
pub(crate) struct RecordNames {
    pub(crate) probe: ProbeKey,
    pub(crate) key: Option<Key>,
    /// Whether the key names one tree for good, and not whatever the last fetch gave.
    pub(crate) is_lasting: bool,
}

/// All that decides what a source resolves to.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Question {
    source: String,
    secrets: Digest,
    locked: Vec<Hop>,
    /// From the first repair on, a tree counts as stored only if all of its blobs are.
    repair: u8,
}

impl Resolved {
    fn stored(tree: Tree, trail: Vec<Hop>) -> Self {
        let (subdirs, records, suppliers) = Default::default();
        Self { tree, trail, subdirs, records, suppliers, fetched: false, downloaded: false }
    }
}

impl Resolver {
    pub(crate) fn new(setup: Setup, catalog: Catalog, scope: Scope) -> Self {
        let setup = Arc::new(setup);
        Self {
            gate: Gate::new(&setup, catalog, scope.base, scope.purpose),
            directories: Directories::new(&setup, scope.left_out).into(),
            resolved: Memo::default(),
            jobs: Semaphore::new(setup.settings.jobs.get()),
            setup,
        }
    }

    pub(crate) fn store(&self) -> &Store {
        &self.setup.store
    }

    /// The getters that it chooses from, to which a project may add its own.
    pub(crate) fn catalog(&mut self) -> &mut Catalog {
        &mut self.gate.catalog
    }

    /// `locked` is the trail in a lock file, or empty.
    pub(crate) fn question(&self, source: &Source, locked: &[Hop], repair: u8) -> Question {
        // Of a local directory, only what the subdirectory needs is read.
        let subdir = source.subdir().filter(|_| source.is_working_copy());
        let (secrets, locked) = (self.setup.network.logins_hash(source).into(), locked.to_vec());
        Question { source: format!("{} {subdir:?}", source.identity()), secrets, locked, repair }
    }

    pub(crate) async fn resolve(&self, source: &Source, question: Question) -> Result<Resolved> {
        let step = Step::new(source.clone(), &question.locked, question.repair > 0);
        let resolve = async {
            let _job = self.jobs.acquire().await;
            self.step(&step).await
        };
        self.resolved.get(question, resolve).await
    }

    /// The rules on addresses alone, for a file that is taken by its digest.
    pub(crate) fn admit_address(&self, source: &Source) -> Result<()> {
        self.gate.judge_address(&self.gate.route(source)?)
    }

    /// A pinned tree that the store or the remote cache holds needs no getter, though policy still
    /// sees its sources, and asks who supplied it.
    pub(crate) async fn pinned(
        &self,
        source: &Source,
        pin: &Pin,
        verify: bool,
    ) -> Result<Option<Resolved>> {
        self.gate.admit_pinned(source)?;
        if !self.gate.admit_trail(&pin.trail[1..])? {
            return Ok(None);
        }
        let _job = self.jobs.acquire().await;
        let found =
            |tree, suppliers| Resolved { suppliers, ..Resolved::stored(tree, pin.trail.clone()) };
        if let Some(suppliers) = self.setup.allowed_suppliers(pin.tree)
            && let Some(tree) = self.store().load(pin.tree, verify).await
        {
            return Ok(Some(found(tree, suppliers)));
        }
        let Some(cache) = &self.setup.remote_cache else { return Ok(None) };
        let tree = cache.download(pin.tree, verify).await;
        Ok(tree.map(|tree| Resolved { downloaded: true, ..found(tree, [cache.supplier()].into()) }))
    }

    /// Policy and the audit log alone, for a directory that `dest` will only link to.
    pub(crate) fn admit(&self, source: &Source, dest: &Path, dry_run: bool) -> Result<()> {
        let part = source.local_path().zip(source.subdir());
        let part = part.and_then(|(path, it)| Url::from_file_path(path.join(it.to_string())).ok());
        let verdict = self
            .gate
            .admit(source)
            .and_then(|_| part.iter().try_for_each(|part| self.setup.policy.check_alias(part)));
        self.account(source, Use::of_target(dest, None, dry_run), verdict.as_ref().err())
            .and(verdict)
    }

    /// Whether its command only reads the store, and so neither fetches nor places.
    pub(crate) fn only_looks(&self) -> bool {
        self.setup.settings.freshness == Freshness::StoreOnly
    }

    /// What a source points at now.
    pub(crate) async fn probe(&self, source: &Source) -> Result<Probe> {
        let probe = async {
            match self.gate.admit(source)? {
                Reader::Getter(admitted) => admitted.bind(true).await?.report(source).await,
                Reader::Directory(_) => {
                    let (source, getter) = (source.to_string(), directory::NAME.into());
                    Ok(Probe { source, getter, revision: None, redirect: None })
                }
            }
        };
        let probe = probe.await;
        let revision = probe.as_ref().ok().and_then(|probe| probe.revision.as_deref());
        self.account(source, Use::Probe { revision }, probe.as_ref().err()).and(probe)
    }

    /// One source, and then whatever it leads to. Policy comes first, so a hit is no way around it.
    pub(crate) fn step<'a>(&'a self, step: &'a Step) -> BoxFuture<'a, Result<Resolved>> {
        async move {
            let source = match self.gate.admit(&step.source)? {
                Reader::Getter(admitted) => admitted.bind(step.trusted).await?,
                Reader::Directory(path) => return self.directories.read(step, path).await,
            };
            if !step.is_pinned {
                source.check_pin(self.gate.purpose)?;
            }
            let wanted =
                Wanted::new(source.clone(), source.revision(step).await?, step.verify).await?;
            let (found, fetched) = match wanted.look_up(&self.gate).await? {
                Some(found) => (found, false),
                None => wanted.fetch().await?,
            };
            let key = if fetched { wanted.key_of(&found).await? } else { wanted.key };
            let mut resolved = self.complete_or_renew(step, wanted, found).await?;
            let is_lasting = key != Some(source.latest_key());
            resolved.records.push(RecordNames { probe: source.probe_key, key, is_lasting });
            Ok(Resolved { fetched: fetched || resolved.fetched, ..resolved })
        }
        .boxed()
    }
}
