//! The targets that `cas.toml` no longer has, and when each may go.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::Project;
use super::lock::LockFile;
use super::name::TargetName;
use crate::checkout::{self, Records};
use crate::files;

#[derive(Default)]
pub(super) struct Removals<'a> {
    /// Those whose directory is now another target, as through a symlink, or holds a source.
    pub(super) taken_over: Vec<&'a TargetName>,
    /// Those that overlap new targets, with these.
    pub(super) in_the_way: Vec<(&'a TargetName, Vec<&'a TargetName>)>,
    pub(super) last: Vec<&'a TargetName>,
}

impl<'a> Removals<'a> {
    pub(super) fn plan(project: &'a Project, dropped: &'a [TargetName]) -> Self {
        let mut removals = Self::default();
        if dropped.is_empty() {
            return removals;
        }
        let (targets, place) =
            (&project.file.targets, |name| files::canonical(&project.root.join(name)));
        let places: BTreeMap<_, _> = targets.keys().map(|name| (place(name), name)).collect();
        let sources = targets.values().filter_map(|target| target.source.local_path());
        let sources: BTreeSet<_> = sources.map(|path| files::canonical(&path)).collect();
        for name in dropped {
            let dest = place(name);
            let beneath = places.range(dest.clone()..).take_while(|(it, _)| it.starts_with(&dest));
            let above = dest.ancestors().filter_map(|it| places.get_key_value(it));
            let overlapping: Vec<_> = beneath.chain(above).map(|(_, &name)| name).collect();
            let holds_source =
                sources.range(dest.clone()..).next().is_some_and(|it| it.starts_with(&dest));
            if places.contains_key(&dest) || holds_source {
                removals.taken_over.push(name);
            } else if overlapping.is_empty() {
                removals.last.push(name);
            } else {
                removals.in_the_way.push((name, overlapping));
            }
        }
        removals
    }
}

impl Project {
    /// Those in the lock file, and those that were synced here before someone else took them out of
    /// both files.
    pub(super) fn dropped(&self, records: &Records, lock: &LockFile) -> Vec<TargetName> {
        let synced = records.project_targets(&self.root);
        let synced = synced.iter().flat_map(|name| TargetName::parse(name));
        let is_there = |dest: PathBuf| dest.exists() || checkout::path_beside(&dest).exists();
        let is_dropped = |name: &TargetName| !self.file.targets.contains_key(name);
        let synced = synced.filter(is_dropped).filter(|name| is_there(self.root.join(name)));
        let locked = lock.targets.keys().filter(|name| is_dropped(name)).cloned();
        Vec::from_iter(synced.chain(locked).collect::<BTreeSet<_>>())
    }
}
