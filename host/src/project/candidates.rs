//! The sources of a project, as `cas policy check` judges them.

use super::Project;
use super::lock::LockFile;
use crate::error::Result;
use crate::resolve::Candidate;
use crate::source::Source;
use crate::text;

impl Project {
    /// Every source in the lock file, nested ones included, and those of `cas.toml` that it lacks.
    pub(crate) fn candidates(&self) -> Result<Vec<Candidate>> {
        let (lock, mut candidates) = (LockFile::read(&self.lock_path())?, Vec::new());
        for named in self.file.getters.iter().filter(|named| !named.source.is_local()) {
            let (dest, source) = (format!("getters.{}", named.name), named.source.clone());
            let project_getter = Some(named.digest);
            let candidate = self.candidate(&dest, source, None);
            candidates.push(Candidate { is_locked: true, project_getter, ..candidate });
        }
        for (name, entry) in &lock.targets {
            for (address, getter) in entry.addresses() {
                let source =
                    Source::parse_in(address, &self.root).map_err(|it| it.context(name))?;
                candidates.push(self.candidate(name, source, Some(getter)));
            }
        }
        for (name, target) in &self.file.targets {
            if lock.targets.get(name).and_then(|entry| entry.pin_for(&target.source)).is_none() {
                candidates.push(self.candidate(name, target.source.clone(), None));
            }
        }
        Ok(candidates)
    }

    /// `locked` is the name of its getter in the lock file, if it is there.
    fn candidate(&self, dest: &impl ToString, source: Source, locked: Option<&str>) -> Candidate {
        let getter = locked.or(source.getter()).unwrap_or(source.url().scheme());
        let named = self.file.getters.iter().find(|named| named.name == getter);
        Candidate {
            dest: Some(text::printable(&dest.to_string())),
            // A sync reads a working copy anew, whatever the lock file says.
            is_locked: locked.is_some() && !source.is_working_copy(),
            project_getter: named.map(|named| named.digest),
            source,
        }
    }
}
