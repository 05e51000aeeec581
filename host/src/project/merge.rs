//! Mending a lock file that a merge has left with conflict markers.

use std::collections::BTreeSet;

use super::lock::LockFile;
use super::name::TargetName;
use super::{LOCK_FILE, Project};
use crate::error::Result;
use crate::event::Events;
use crate::text;
use crate::toml_file::TomlFile;

/// Both sides' pins.
pub(super) struct Merged {
    pub(super) lock: LockFile,
    /// The targets that the sides pin to different content. `lock` has the first side's entry.
    pub(super) disputed: BTreeSet<TargetName>,
}

impl Project {
    /// `None` if the lock file has no markers.
    pub(super) fn merge_lock(&self, events: &Events) -> Result<Option<Merged>> {
        let path = self.lock_path();
        let file = path.exists().then(|| TomlFile::read(&path)).transpose()?;
        let Some([ours, theirs]) = file.and_then(|file| file.sides()) else { return Ok(None) };
        let parse = |side| {
            LockFile::parse(side).map_err(|error| {
                error.context("one side of a merge conflict is damaged").with_help(format!(
                    "take the other, as with `git checkout --ours {LOCK_FILE}`, and run this again"
                ))
            })
        };
        let (mut lock, theirs) = (parse(&ours)?, parse(&theirs)?);

        let mut disputed = BTreeSet::new();
        for (name, other) in theirs.targets {
            let target = self.file.targets.get(&name);
            let own = lock.targets.entry(name.clone()).or_insert_with(|| other.clone());
            match [&*own, &other].map(|entry| target.is_some_and(|target| entry.fits(target))) {
                [true, true] if !own.agrees_with(&other) => drop(disputed.insert(name)),
                [false, true] => *own = other,
                _ => {}
            }
        }
        let mut anew = Vec::from_iter(disputed.iter().map(ToString::to_string));
        for (key, other) in theirs.modules {
            if !lock.modules.entry(key.clone()).or_insert_with(|| other.clone()).agrees_with(&other)
            {
                lock.modules.remove(&key);
                anew.push(key.to_string());
            }
        }
        match anew.is_empty() {
            true => events.warn(format_args!("{LOCK_FILE} has a merge conflict; both sides' pins are kept")),
            false => events.warn(format_args!(
                "{LOCK_FILE} has a merge conflict; the sides disagree on these, which are resolved anew: {}",
                text::list_in_line(anew)
            )),
        }
        Ok(Some(Merged { lock, disputed }))
    }
}
