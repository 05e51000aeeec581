//! From a source to a tree in the store. Nothing is placed.

mod account;
mod admit;
mod batch;
mod bound;
mod check;
mod checkpoint;
mod compose;
mod directory;
mod fetch;
mod gather;
mod getter_file;
mod lookup;
mod probe;
mod ruling;
mod setup;
mod sparse;
mod state;
mod step;
mod vouch;
mod waste;

use std::path::Path;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use url::Url;

pub(crate) use self::account::Use;
use self::admit::{Gate, Reader};
pub use self::check::Finding;
use self::directory::Directories;
use self::gather::Approach;
use self::lookup::{Found, Wanted};
pub use self::probe::Probe;
pub(crate) use self::ruling::Candidate;
pub use self::ruling::Ruling;
pub(crate) use self::setup::{Command, Freshness, InFlight, Purpose, Scope, Settings, Setup};
use self::sparse::Breadth;
pub(crate) use self::sparse::Coverage;
pub(crate) use self::step::Step;
use self::waste::Waste;
use crate::checkout::Paths;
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
    waste: Waste,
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

/// A source's content, and how it was come by. After a sparse fetch, the tree is right only for
/// selecting the subdirectory that was asked for.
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
    breadth: Breadth,
    /// From the first repair on, a tree counts as stored only if all of its blobs are.
    repair: u8,
}

impl Question {
    /// The same question about `source`, for a request that chooses how much is fetched.
    pub(crate) fn covering(self, coverage: Coverage, source: &Source) -> Self {
        let breadth = match coverage {
            Coverage::Usual => self.breadth,
            Coverage::Sparse => Breadth::Part(Paths::of(source.subdir())),
            Coverage::Whole => Breadth::Whole,
        };
        Self { breadth, ..self }
    }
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
            waste: Waste::new(setup.events.clone()),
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
        let is_directory = || source.local_path().is_some_and(|path| !path.is_file());
        let subdir = source.subdir().filter(|_| source.is_working_copy() && is_directory());
        let (secrets, locked) = (self.setup.network.logins_hash(source).into(), locked.to_vec());
        let (name, breadth) =
            (format!("{} {subdir:?}", source.identity()), Breadth::WholeIfPossible);
        let coverage = if self.setup.settings.sparse { Coverage::Sparse } else { Coverage::Usual };
        Question { source: name, secrets, locked, breadth, repair }.covering(coverage, source)
    }

    /// Sources of one remote that are resolved side by side share a probe and a download.
    pub(crate) async fn resolve(&self, source: &Source, question: Question) -> Result<Resolved> {
        let mut resolved = self.answer(source, question.clone()).await;
        if question.breadth == Breadth::WholeIfPossible {
            let part = self.answer(source, question.covering(Coverage::Sparse, source));
            resolved = self.or_part(source, resolved, part).await;
        }
        resolved.inspect(|resolved| self.waste.used(resolved, source.subdir()))
    }

    /// Has batches wait for a source that is about to be resolved. Drop it before resolving.
    pub(crate) fn expect(&self) -> Approach {
        self.setup.command.traffic.announce()
    }

    async fn answer(&self, source: &Source, question: Question) -> Result<Resolved> {
        let step = Step::new(source.clone(), &question.locked, question.repair > 0);
        let step = step.for_breadth(question.breadth.clone());
        drop(self.expect());
        self.resolved.get(question, async { self.step(&step).await }).await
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
        let _expected = self.expect();
        self.gate.admit_pinned(source)?;
        if !self.gate.admit_trail(&pin.trail[1..])? {
            return Ok(None);
        }
        let _lookup = self.setup.command.lookup().await;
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
        let verdict = self.gate.admit(source).and_then(|_| self.judge_local_part(source));
        self.account(source, Use::of_target(dest, None, dry_run), verdict.as_ref().err())
            .and(verdict)
    }

    /// A subdirectory of a local path is a path too, which a rule may deny.
    fn judge_local_part(&self, source: &Source) -> Result<()> {
        let part = source.local_path().zip(source.subdir());
        let part = part.and_then(|(path, it)| Url::from_file_path(path.join(it.to_string())).ok());
        part.iter().try_for_each(|part| self.setup.policy.check_alias(part))
    }

    /// Whether its command only reads the store, and so neither fetches nor places.
    pub(crate) fn only_looks(&self) -> bool {
        self.setup.settings.freshness == Freshness::StoreOnly
    }

    /// What a source points at now.
    pub(crate) async fn probe(&self, source: &Source) -> Result<Probe> {
        let probe = async {
            let expected = self.expect();
            match self.gate.admit(source)? {
                Reader::Getter(admitted) => {
                    let bound = admitted.bind(true).await?;
                    drop(expected);
                    bound.report(source).await
                }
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
            let command = &self.setup.command;
            let unbound = command.traffic.approach(None);
            let source = match self.gate.admit(&step.source)? {
                Reader::Getter(admitted) => admitted.bind(step.trusted).await?,
                Reader::Directory(path) => {
                    drop(unbound);
                    let _job = command.job().await;
                    return self.directories.read(step, path).await;
                }
            };
            if !step.is_pinned {
                source.check_pin(self.gate.purpose)?;
            }
            let mut approach = Some(command.traffic.approach(Some(source.remote)));
            drop(unbound);
            let wanted =
                Wanted::new(source.clone(), source.revision(step).await?, step.verify).await?;
            let stored = wanted.look_up(&self.gate).await?;
            if let (None, Breadth::Part(paths)) = (&stored, &step.breadth)
                && let Some(resolved) = self.by_parts(step, &wanted, paths, &mut approach).await?
            {
                return Ok(resolved);
            }
            drop(approach);
            let (found, fetched) = match stored {
                Some(found) => (found, false),
                None => wanted.fetch().await?,
            };
            let key = if fetched { wanted.key_of(&found).await? } else { wanted.key };
            let mut resolved = self.complete_or_renew(step, wanted, found).await?;
            let could_be_sparse = source.component.fetches_parts() && !source.address.is_local();
            if fetched && could_be_sparse && step.breadth == Breadth::WholeIfPossible {
                self.waste.fetched(source.shown(), &resolved.tree);
            }
            let is_lasting = key != Some(source.latest_key());
            resolved.records.push(RecordNames { probe: source.probe_key, key, is_lasting });
            Ok(Resolved { fetched: fetched || resolved.fetched, ..resolved })
        }
        .boxed()
    }
}
