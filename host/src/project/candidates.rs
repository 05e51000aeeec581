//! The sources of a project, as `cas policy check` judges them.

use std::collections::BTreeMap;

use super::Project;
use super::entry::Locked;
use super::lock::LockFile;
use crate::error::Result;
use crate::install::Installer;
use crate::resolve::Candidate;
use crate::source::Source;
use crate::text;

impl Project {
    /// Every source in the lock file, nested ones included, and the targets and module calls that it
    /// lacks. `installer` must be limited to the store.
    pub(crate) async fn candidates(&self, installer: &Installer) -> Result<Vec<Candidate>> {
        let (lock, mut candidates) = (LockFile::read(&self.lock_path())?, Vec::new());
        for named in self.file.getters.iter().filter(|named| !named.source.is_local()) {
            candidates.push(Candidate {
                dest: Some(text::printable(&format!("getters.{}", named.name))),
                is_locked: true,
                project_getter: Some(named.digest),
                ..Candidate::new(named.source.clone())
            });
        }
        let of_target = |name, candidate| Candidate {
            dest: Some(text::printable(&ToString::to_string(name))),
            keeps_escaping_links: self
                .file
                .targets
                .get(name)
                .is_some_and(|it| it.keeps_escaping_links),
            ..candidate
        };
        for (name, entry) in &lock.targets {
            let locked = self.locked(entry).map_err(|error| error.context(name))?;
            candidates.extend(locked.into_iter().map(|it| of_target(name, it)));
        }
        for (name, target) in &self.file.targets {
            if lock.targets.get(name).and_then(|entry| entry.pin_for(&target.source)).is_none() {
                candidates.push(of_target(name, self.candidate(target.source.clone(), None)));
            }
        }
        for (key, entry) in &lock.modules {
            candidates.extend(self.locked(entry).map_err(|error| error.context(key))?);
        }
        let calls = self.calls(installer, &lock.modules).await.into_iter().flat_map(|it| it.remote);
        let unlocked =
            BTreeMap::from_iter(calls.filter(|(key, _)| !lock.modules.contains_key(key)));
        candidates.extend(unlocked.into_values().map(|call| self.candidate(call, None)));
        Ok(candidates)
    }

    fn locked(&self, entry: &Locked) -> Result<Vec<Candidate>> {
        let candidate = |(address, getter)| {
            Ok(self.candidate(Source::parse_in(address, &self.root)?, Some(getter)))
        };
        entry.addresses().map(candidate).collect()
    }

    /// `locked` is the name of its getter in the lock file, if it is there.
    fn candidate(&self, source: Source, locked: Option<&str>) -> Candidate {
        let getter = locked.or(source.getter()).unwrap_or(source.url().scheme());
        let named = self.file.getters.iter().find(|named| named.name == getter);
        Candidate {
            // A sync reads a working copy anew, whatever the lock file says.
            is_locked: locked.is_some() && !source.is_working_copy(),
            project_getter: named.map(|named| named.digest),
            ..Candidate::new(source)
        }
    }
}
