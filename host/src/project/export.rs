//! Gathering all that a lock file needs into a bundle.

use std::collections::HashSet;
use std::path::PathBuf;

use super::entry::Locked;
use super::file::NamedGetter;
use super::lock::LockFile;
use super::{LOCK_FILE, Project};
use crate::bundle::Contents;
use crate::digest::Digest;
use crate::error::{ErrorKind, Result};
use crate::install::{Extent, Installer};
use crate::resolve::{Resolver, Step};
use crate::source::Source;
use crate::store::{Content, Entry, Hop, Node, Store, Tree, TreePath};
use crate::text;

/// How little of a project a bundle holds.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ExportOptions {
    locked_only: bool,
    since: Option<PathBuf>,
}

impl ExportOptions {
    /// The locked trees, the whole sources that they are taken from, and the records of those.
    pub fn new() -> Self {
        Self::default()
    }

    /// Only what the lock file places, which is all that a locked sync needs.
    pub fn locked_only(self, locked_only: bool) -> Self {
        Self { locked_only, ..self }
    }

    /// Of that, only what an older lock file does not place. The store that imports the bundle must
    /// hold the rest.
    pub fn since(self, lock_file: Option<PathBuf>) -> Self {
        Self { since: lock_file, ..self }
    }
}

impl Project {
    /// All that a locked sync needs. `installer` must be limited to the store.
    pub(crate) async fn gather(
        &self,
        installer: &Installer,
        options: &ExportOptions,
    ) -> Result<Contents> {
        let (lock, resolver) = (LockFile::read(&self.lock_path())?, &installer.resolver);
        self.check_locked(&lock)?;
        for calls in self.calls(installer, &lock.modules).await {
            let mut errors = calls.plan.err().into_iter().flatten().map(|stuck| stuck.error);
            if let Some(unlocked) = errors.find(|error| error.kind() == ErrorKind::Mismatch) {
                return Err(unlocked.context(calls.root.name.display()));
            }
        }
        let (mut contents, mut lacking) = (Contents::default(), Vec::new());
        let known = options.since.as_ref().map(|old| leave_out(old, resolver, &mut contents));
        let known = known.transpose()?.unwrap_or_default();
        for named in self.file.getters.iter().filter(|named| !named.source.is_local()) {
            match getter_tree(resolver.store(), named) {
                Some(tree) => contents.add(tree),
                None => resolver.setup.events.warn(format_args!(
                    "the getter `{}` is not exported, since it came from `cas plugin add`; add it on the other machine too",
                    named.name
                )),
            }
        }
        // A working copy travels with the project, and a sync always reads it anew.
        let targets = self.file.targets.iter().filter(|(_, it)| !it.source.is_working_copy());
        let targets = targets
            .map(|(name, it)| (name.to_string(), &lock.targets[name], Some(it.source.clone())));
        let modules = lock
            .modules
            .iter()
            .map(|(key, entry)| (key.to_string(), entry, entry.source(&self.root)));
        for (name, entry, source) in Vec::from_iter(targets.chain(modules)) {
            match resolver.store().tree(entry.tree) {
                _ if known.contains(&entry.tree) => {}
                Some(tree) => contents.add(tree),
                None => lacking.push(name),
            }
            if let Some(source) = source.filter(|_| !options.locked_only && options.since.is_none())
            {
                add_records(resolver, &source, entry, &mut contents).await;
            }
        }
        if !lacking.is_empty() {
            let message =
                format!("the store lacks what {LOCK_FILE} pins for:{}", text::list(lacking));
            return Err(ErrorKind::NotFound.error(message).with_help("run `cas sync` first"));
        }
        Ok(contents)
    }

    /// The trees that a locked sync needs of the store. Those of the project's getters are made now.
    pub(crate) fn needs(
        &self,
    ) -> Result<impl FnOnce(&Store, bool) -> Result<HashSet<Digest>> + use<>> {
        let (lock, getters) = (read_existing(&self.lock_path())?, self.file.getters.clone());
        self.check_locked(&lock)?;
        Ok(move |store: &Store, dry_run: bool| {
            let mut trees: HashSet<_> = lock.entries().map(|entry| entry.tree).collect();
            for tree in getters.iter().filter_map(|named| getter_tree(store, named)) {
                if !dry_run {
                    store.put_tree(&tree)?;
                }
                trees.insert(tree.digest());
            }
            Ok(trees)
        })
    }
}

/// A lock file that is not there would read as one that needs nothing.
fn read_existing(path: &std::path::Path) -> Result<LockFile> {
    match path.exists() {
        true => LockFile::read(path),
        false => {
            Err(ErrorKind::Invalid.error(format!("there is no lock file at {}", path.display())))
        }
    }
}

/// Keeps the files of an older lock file's trees out of `contents`, and gives those trees.
fn leave_out(
    old: &std::path::Path,
    resolver: &Resolver,
    contents: &mut Contents,
) -> Result<HashSet<Digest>> {
    let (lock, mut trees) = (read_existing(old)?, HashSet::new());
    // No bundle has carried a working copy.
    let is_working_copy =
        |entry: &&Locked| entry.source("/".as_ref()).is_some_and(|it| it.is_working_copy());
    for entry in lock.entries().filter(|entry| !is_working_copy(entry)) {
        trees.insert(entry.tree);
        match resolver.store().tree(entry.tree) {
            Some(tree) => contents.left_out.extend(tree.blobs().map(|blob| blob.content)),
            None => resolver.setup.events.warn(format_args!(
                "the store lacks what {} pins for {}, so files that have not changed since may be exported too",
                old.display(),
                entry.source
            )),
        }
    }
    Ok(trees)
}

/// A getter is found as a blob, and a blob travels and outlives gc only in a tree.
fn getter_tree(store: &Store, named: &NamedGetter) -> Option<Tree> {
    let file = store.blobs().read_by_digest(named.digest).ok()?;
    let content = Content { digest: named.digest, size: file.metadata().ok()?.len() };
    let path = TreePath::new("getter.wasm").ok()?;
    Tree::new(vec![Entry { path, node: Node::File(content.plain()) }]).ok()
}

/// Adds what an offline `get` of `source` reads. If a later probe has moved on from the lock file,
/// only the keys of the locked revisions are added.
async fn add_records(
    resolver: &Resolver,
    source: &Source,
    entry: &Locked,
    contents: &mut Contents,
) {
    let (pin, limits) = (&entry.pin(source), resolver.setup.policy.limits());
    let revisions = |trail: &[Hop]| Vec::from_iter(trail.iter().map(|hop| hop.revision.clone()));
    // The records behind a step, if the store can answer it and does so as the lock file does.
    let agreeing = async |step| {
        let whole = resolver.whole_or_part(&step).await.ok()?;
        let gives_pin = |it: Extent| {
            it.take(&whole, source, true, limits).is_ok_and(|it| it.0.digest() == pin.tree)
        };
        let agrees = revisions(&whole.trail) == revisions(&pin.trail)
            && [Extent::Part(entry.filter()), Extent::Whole].into_iter().any(gives_pin);
        agrees.then_some(whole.records)
    };
    let (names, with_probes) = match agreeing(Step::pinned_by_digest(source.clone())).await {
        None => (agreeing(Step::new(source.clone(), &pin.trail, true)).await, false),
        recorded => (recorded, true),
    };
    let store = resolver.store();
    for names in names.unwrap_or_default() {
        let key = names.key.and_then(|key| Some((key.0, store.key_record(key)?)));
        let probe = store.probe_record(names.probe).filter(|_| with_probes);
        let named = key.iter().map(|(_, record)| record.listing);
        let named = named.chain(probe.iter().filter_map(|probe| probe.tree()));
        if let Some(trees) = named.map(|tree| store.tree(tree)).collect::<Option<Vec<_>>>() {
            trees.into_iter().for_each(|tree| contents.add(tree));
            contents.keys.extend(key);
            contents.probes.extend(probe.map(|probe| (names.probe.0, probe)));
        }
    }
}
