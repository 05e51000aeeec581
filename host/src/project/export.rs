//! Gathering all that a lock file needs into a bundle.

use super::file::NamedGetter;
use super::lock::LockFile;
use super::{LOCK_FILE, Project};
use crate::bundle::Contents;
use crate::error::{ErrorKind, Result};
use crate::resolve::{Pin, Resolver, Step};
use crate::source::Source;
use crate::store::{Content, Entry, Hop, Node, Store, Tree, TreePath};
use crate::text;

impl Project {
    /// All that a locked sync needs, from the store alone.
    pub(crate) async fn gather(&self, resolver: &mut Resolver) -> Result<Contents> {
        let lock = LockFile::read(&self.lock_path())?;
        self.check_locked(&lock)?;
        self.load_getters(resolver).await.map_err(|error| match error.kind() {
            ErrorKind::Offline => error.with_help("run `cas sync` first"),
            _ => error,
        })?;

        let (mut contents, mut lacking) = (Contents::default(), Vec::new());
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
        let targets = self.file.targets.iter();
        for (name, target) in targets.filter(|(_, target)| !target.source.is_working_copy()) {
            let pin = lock.targets[name].pin_for(&target.source).expect("the lock was checked");
            match resolver.store().tree(pin.tree) {
                Some(tree) => contents.add(tree),
                None => lacking.push(name),
            }
            add_records(resolver, &target.source, &pin, &mut contents).await;
        }
        if !lacking.is_empty() {
            let message =
                format!("the store lacks what {LOCK_FILE} pins for:{}", text::list(lacking));
            return Err(ErrorKind::NotFound.error(message).with_help("run `cas sync` first"));
        }
        Ok(contents)
    }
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
async fn add_records(resolver: &Resolver, source: &Source, pin: &Pin, contents: &mut Contents) {
    let revisions = |trail: &[Hop]| Vec::from_iter(trail.iter().map(|hop| hop.revision.clone()));
    // The records behind a step, if the store can answer it and does so as the lock file does.
    let agreeing = async |step| {
        let whole = resolver.step(&step).await.ok()?;
        let tree = resolver.select(&whole, source.subdir(), true).ok()?;
        let agrees = tree.digest() == pin.tree && revisions(&whole.trail) == revisions(&pin.trail);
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
