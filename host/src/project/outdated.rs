//! What each source is locked to, what an update would lock, and what is newest.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Serialize;

use super::changes::is_moved_tag;
use super::entry::{CallKey, Locked};
use super::lock::LockFile;
use super::{Failed, LOCK_FILE, Project};
use crate::checkout::Edition;
use crate::error::{ErrorKind, Result};
use crate::install::{self, Installer, Tag};
use crate::resolve::Resolver;
use crate::source::Source;
use crate::task;

/// How one target's source, or one module call, stands.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Standing {
    /// The target; `None` for a module call.
    pub dest: Option<PathBuf>,
    /// The address, without its secrets, or a registry's constraint.
    pub source: String,
    /// The versions that a registry's module is asked for in.
    pub constraint: Option<String>,
    /// What the lock file has, if anything.
    pub locked: Option<Edition>,
    /// What an update would lock.
    pub wanted: Edition,
    /// The highest version that there is, or else the same as `wanted`.
    pub newest: Edition,
    /// Whether those three differ.
    pub outdated: bool,
    /// Whether the locked tag now names another commit.
    pub moved: bool,
}

/// One remote's failure does not stop the others, so look at `failed`.
#[derive(Clone, Debug, Default)]
#[must_use]
#[non_exhaustive]
pub struct OutdatedReport {
    /// Targets first, and then module calls. Local paths have no versions, and are left out.
    pub sources: Vec<Standing>,
    /// Those that could not be probed.
    pub failed: Vec<Failed>,
}

/// A source to ask about.
pub(crate) struct Subject {
    dest: Option<PathBuf>,
    source: Source,
    locked: Option<Edition>,
}

impl Project {
    /// `installer` must be limited to the store.
    pub(crate) async fn subjects(&self, installer: &Installer) -> Result<Vec<Subject>> {
        let lock = LockFile::read(&self.lock_path())?;
        let mut subjects = Vec::new();
        for (name, target) in self.selected().filter(|(_, it)| !it.source.is_working_copy()) {
            let entry = lock.targets.get(name).filter(|it| it.pin_for(&target.source).is_some());
            let source = target.source.clone().wanted_in(&self.root.join(name));
            subjects.push(Subject {
                dest: Some(name.as_ref().into()),
                source,
                locked: entry.map(Locked::edition),
            });
        }
        // The lock file also has the calls in packages that the store lacks, but not their logins.
        let (walked, mut calls) = (self.calls(installer, &lock.modules).await, BTreeMap::new());
        if self.selection.is_all() {
            let stale = self.stale_pins(&walked, &lock.modules);
            let pins = lock.modules.iter().filter(|(key, _)| stale.binary_search(key).is_err());
            calls.extend(pins.filter_map(|(key, it)| {
                Some((key.clone(), self.tool().calling(it.source(&self.root)?)))
            }));
        }
        calls.extend(walked.into_iter().flat_map(|it| it.remote));
        subjects.extend(calls.into_iter().map(|(key, source)| Subject {
            dest: None,
            source,
            locked: lock.modules.get(&key).map(Locked::edition),
        }));
        Ok(subjects)
    }
}

impl OutdatedReport {
    pub(crate) async fn of(subjects: &[Subject], resolver: &Resolver) -> Self {
        let mut report = Self::default();
        let standings =
            task::for_all(0..subjects.len(), |it| subjects[it].standing(resolver)).await;
        for (Subject { dest, source, .. }, standing) in subjects.iter().zip(standings) {
            match standing {
                Ok(standing) => report.sources.push(standing),
                Err(error) => report.failed.push(Failed {
                    dest: dest.clone().unwrap_or_else(|| LOCK_FILE.into()),
                    error: error.context(source),
                }),
            }
        }
        report
    }
}

impl Subject {
    async fn standing(&self, resolver: &Resolver) -> Result<Standing> {
        let Self { dest, source, locked } = self;
        let pins_itself =
            ["checksum", "digest"].iter().any(|name| source.parameter(name).is_some());
        let wanted = match locked {
            Some(locked) if pins_itself => locked.clone(),
            _ => current(source, resolver).await?,
        };
        let newest = match at_least(source, &wanted) {
            None => wanted.clone(),
            Some(newer) => match current(&newer, resolver).await {
                Err(error) if error.kind() == ErrorKind::NotFound => wanted.clone(),
                Ok(newest) if newest.version == wanted.version => wanted.clone(),
                newest => newest?,
            },
        };
        let moved = match locked {
            Some(locked) => is_moved_tag(source, locked, &wanted, resolver).await,
            None => false,
        };
        let CallKey { source, constraint, .. } = CallKey::of(source);
        let outdated = locked.as_ref() != Some(&wanted) || newest != wanted;
        Ok(Standing {
            dest: dest.clone(),
            source,
            constraint,
            locked: locked.clone(),
            wanted,
            newest,
            outdated,
            moved,
        })
    }
}

async fn current(source: &Source, resolver: &Resolver) -> Result<Edition> {
    if resolver.setup.settings.is_offline() && !source.is_local() {
        let error = ErrorKind::Offline.error("only its remote can say what is new");
        return Err(error.with_help("run this without --offline"));
    }
    Ok(install::edition(source, resolver.probe(source).await?.revision.as_deref()))
}

/// The source with no upper bound on its version, if its getter can list versions.
fn at_least(source: &Source, wanted: &Edition) -> Option<Source> {
    let version = wanted.version.as_deref()?;
    let bounded =
        |source: Source, number| source.with_parameter("version", Some(&format!(">= {number}")));
    if source.is_in_registry() {
        return Some(bounded(source.clone(), version));
    }
    let tag = Tag::parse(version.strip_prefix("refs/tags/").unwrap_or(version))?;
    let source = match source.parameter("ref") {
        Some(_) => {
            let prefix = Some(tag.prefix).filter(|prefix| !prefix.is_empty());
            source.clone().with_parameter("ref", None).with_parameter("tag-prefix", prefix)
        }
        None => source.parameter("version").map(|_| source.clone())?,
    };
    Some(bounded(source, tag.number))
}
