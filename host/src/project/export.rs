//! Gathering all that a lock file needs into a bundle.

use std::path::Path;

use super::lock::LockFile;
use super::manifest::NamedGetter;
use super::{LOCK_FILE, Project};
use crate::bundle::{BundleInfo, Contents};
use crate::checkout;
use crate::error::{ErrorKind, Result};
use crate::resolve::{Basis, Freshness, Job, Pin, Run};
use crate::source::Source;
use crate::store::{Content, Entry, Hop, Node, Store, Tree, TreePath};
use crate::{Cas, text};

impl Cas {
    /// Writes to `file` all that a locked sync of `project` needs, from the store alone. The keys
    /// and recorded probes that lead to the locked trees go along.
    pub async fn export(&self, project: &Project, file: impl AsRef<Path>) -> Result<BundleInfo> {
        let lock = LockFile::read(&project.lock_path())?;
        project.check_locked(&lock)?;
        let mut run = Run::start(self, Freshness::Offline).await?;
        run.may_fetch = false;
        project.load_getters(&mut run).await.map_err(|error| match error.kind() {
            ErrorKind::Offline => error.with_help("run `cas sync` first"),
            _ => error,
        })?;

        let (mut contents, mut lacking) = (Contents::default(), Vec::new());
        for named in project.manifest.getters.iter().filter(|named| !named.source.is_local()) {
            match getter_tree(&run.store, named) {
                Some(tree) => contents.add(tree),
                None => self.0.events.warn(format_args!(
                    "the getter `{}` is not exported, since it came from `cas plugin add`; add it on the other machine too",
                    named.name
                )),
            }
        }
        // A working copy travels with the project, and a sync always reads it anew.
        let targets = project.manifest.targets.iter();
        for (name, target) in targets.filter(|(_, target)| !target.source.is_working_copy()) {
            let pin = lock.targets[name].pin_for(&target.source).expect("the lock was checked");
            match run.store.tree(pin.tree) {
                Some(tree) => contents.add(tree),
                None => lacking.push(name),
            }
            add_records(&run, &target.source, &pin, &mut contents).await;
        }
        if !lacking.is_empty() {
            let message =
                format!("the store lacks what {LOCK_FILE} pins for:{}", text::list(lacking));
            return Err(ErrorKind::NotFound.error(message).with_help("run `cas sync` first"));
        }
        contents.save(run.store, file.as_ref()).await
    }
}

/// A getter is found as a blob, and a blob travels and outlives gc only in a tree.
fn getter_tree(store: &Store, named: &NamedGetter) -> Option<Tree> {
    let file = store.blobs().read(Content { digest: named.digest, size: 0 }.plain()).ok()?;
    let content = Content { digest: named.digest, size: file.metadata().ok()?.len() };
    let path = TreePath::new("getter.wasm").ok()?;
    Tree::new(vec![Entry { path, node: Node::File(content.plain()) }]).ok()
}

/// Adds what an offline `get` of `source` reads. If a later probe has moved on from the lock file,
/// only the keys of the locked revisions are added.
async fn add_records(run: &Run, source: &Source, pin: &Pin, contents: &mut Contents) {
    let recorded = agreeing(run, Job::pinned_by_digest(source.clone()), source, pin).await;
    let with_probes = recorded.is_some();
    let basis = match recorded {
        None => agreeing(run, Job::new(source.clone(), &pin.trail, true), source, pin).await,
        recorded => recorded,
    };
    for Basis { request, key, .. } in basis.unwrap_or_default() {
        let filed = key.and_then(|key| Some((key.0, run.store.filed(key)?)));
        let probe = run.store.probed(request).filter(|_| with_probes);
        let named = filed.iter().map(|(_, filed)| filed.listing);
        let named = named.chain(probe.iter().filter_map(|probe| probe.tree()));
        if let Some(trees) = named.map(|tree| run.store.tree(tree)).collect::<Option<Vec<_>>>() {
            trees.into_iter().for_each(|tree| contents.add(tree));
            contents.keys.extend(filed);
            contents.probes.extend(probe.map(|probe| (request.0, probe)));
        }
    }
}

/// The records that `job` rests on, if the store can answer it and does so as the lock file does.
async fn agreeing(run: &Run, job: Job, source: &Source, pin: &Pin) -> Option<Vec<Basis>> {
    let mut whole = run.resolve(&job).await.ok()?;
    whole.subdirs.extend(source.subdir().cloned());
    let tree = checkout::select(&whole.tree, &whole.subdirs, true, run.cas.0.limits).ok()?;
    let revisions = |trail: &[Hop]| Vec::from_iter(trail.iter().map(|hop| hop.revision.clone()));
    let agrees = tree.digest() == pin.tree && revisions(&whole.trail) == revisions(&pin.trail);
    agrees.then_some(whole.basis)
}
