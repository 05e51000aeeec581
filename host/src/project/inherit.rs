//! The pin that a target takes from another with the same source, as when it is renamed.

use std::collections::HashMap;
use std::ffi::OsString;

use super::Project;
use super::entry::Locked;
use super::lock::LockFile;
use super::name::TargetName;
use crate::error::{ErrorKind, Result};
use crate::source::Source;

/// The lock file's entries, by what a new target may have in common with them. `None` where several
/// are alike and pin different trees.
pub(super) struct Inheritance(HashMap<Likeness, Option<Locked>>);

#[derive(PartialEq, Eq, Hash)]
struct Likeness {
    source: String,
    is_dropped: bool,
    last_name: Option<OsString>,
}

impl Inheritance {
    pub(super) fn of(project: &Project, lock: &LockFile) -> Self {
        let mut alike = HashMap::<_, Option<Locked>>::new();
        for (name, entry) in &lock.targets {
            let is_dropped = !project.file.targets.contains_key(name);
            for last_name in is_dropped.then(|| last_name(name)).into_iter().chain([None]) {
                let likeness = Likeness { source: entry.source.clone(), is_dropped, last_name };
                let first = alike.entry(likeness).or_insert_with(|| Some(entry.clone()));
                first.take_if(|first| !first.agrees_with(entry));
            }
        }
        Self(alike)
    }

    /// The entry of a dropped target of that name, of any dropped target, or of one that stays.
    pub(super) fn entry_for(&self, name: &TargetName, source: &Source) -> Result<Option<&Locked>> {
        let find = |is_dropped, last_name| {
            self.0.get(&Likeness { source: source.to_string(), is_dropped, last_name })
        };
        match find(true, last_name(name)).or_else(|| find(true, None)) {
            Some(None) => Err(ErrorKind::Conflict
                .error("it may replace any of several dropped targets, which are locked to different trees")
                .with_help(format!("rename one target at a time, or run `cas update {name}`"))),
            found => Ok(found.or_else(|| find(false, None)).and_then(Option::as_ref)),
        }
    }
}

fn last_name(name: &TargetName) -> Option<OsString> {
    name.as_ref().file_name().map(Into::into)
}
