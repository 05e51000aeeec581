//! What a sync does to its targets, and in which order.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use super::Project;
use super::lock::{LockFile, Locked};
use super::manifest::Target;
use super::name::TargetName;
use super::sync::{Failed, SyncReport};
use crate::checkout::{CheckoutOptions, LinkMode};
use crate::error::Result;
use crate::resolve::{Pin, Placed, Run, Wanted};
use crate::store::Digest;
use crate::{files, task, text};

pub(super) struct Syncing<'a> {
    run: Run,
    project: &'a Project,
    before: &'a LockFile,
    /// The lock file's entries by their source.
    by_source: HashMap<&'a str, &'a Locked>,
    renewed: &'a BTreeSet<TargetName>,
    checkout: CheckoutOptions,
    /// Whether the lock file must stay as it is.
    locked: bool,
}

pub(super) struct Outcome {
    pub(super) lock: LockFile,
    pub(super) report: SyncReport,
    /// The dropped targets that are still there.
    pub(super) kept: Vec<TargetName>,
}

impl<'a> Syncing<'a> {
    pub(super) fn new(
        run: Run,
        project: &'a Project,
        before: &'a LockFile,
        renewed: &'a BTreeSet<TargetName>,
        checkout: CheckoutOptions,
        locked: bool,
    ) -> Self {
        // Those that their targets no longer use come last and win, as the likeliest to be renamed.
        let mut entries: Vec<_> = before.targets.iter().collect();
        entries.sort_by_key(|(name, _)| !project.manifest.targets.contains_key(name));
        let by_source = entries.into_iter().map(|(_, entry)| (&*entry.source, entry)).collect();
        Self { run, project, before, by_source, renewed, checkout, locked }
    }

    /// Nothing is removed for a replacement that fails. So a dropped target goes last, or, if it is
    /// in a new one's way, once the store has all of that.
    pub(super) async fn all(&self, dropped: Vec<TargetName>) -> Outcome {
        let (lock, report, kept) = (self.before.clone(), SyncReport::default(), Vec::new());
        let mut outcome = Outcome { lock, report, kept };
        let (targets, places) = (&self.project.manifest.targets, self.project.places());
        let sources: BTreeSet<_> = self.project.local_sources().collect();
        let (mut held_back, mut last) = (Vec::new(), Vec::new());
        for name in dropped {
            let dest = files::canonical(&self.project.root.join(&name));
            let beneath = places.range(dest.clone()..).take_while(|(it, _)| it.starts_with(&dest));
            let above = dest.ancestors().skip(1).filter_map(|it| places.get_key_value(it));
            let overlapping: Vec<_> = beneath.chain(above).map(|(_, &name)| name).collect();
            // A directory that is now another target, as through a symlink, or a source, is that one's.
            if places.contains_key(&dest)
                || sources.range(dest.clone()..).next().is_some_and(|it| it.starts_with(&dest))
            {
                outcome.lock.targets.remove(&name);
            } else if overlapping.is_empty() {
                last.push(name);
            } else if task::for_all(overlapping, |new| self.prefetch(new))
                .await
                .iter()
                .all(Result::is_ok)
            {
                let removed = self.remove(&name).await;
                outcome.note_removal(name, removed);
            } else {
                held_back.push(name);
            }
        }

        let mut has_new_failed = false;
        for (name, result) in
            targets.keys().zip(task::for_all(targets.keys(), |name| self.place(name)).await)
        {
            match result {
                Ok((placed, locked)) => {
                    outcome.lock.targets.insert(name.clone(), locked);
                    outcome.report.placed.push(placed);
                }
                Err(error) => {
                    has_new_failed |= self.own_entry(name).is_none() || !self.dest(name).is_dir();
                    outcome.report.failed.push(Failed { dest: name.as_ref().into(), error });
                }
            }
        }

        if has_new_failed {
            held_back.append(&mut last);
        }
        for name in last {
            let removed = self.remove(&name).await;
            outcome.note_removal(name, removed);
        }
        if !held_back.is_empty() {
            let names = text::list_in_line(&held_back);
            self.run.cas.0.events.warn(format_args!(
                "dropped targets stay until the new ones are in place: {names}"
            ));
        }
        outcome.kept.extend(held_back);
        outcome
    }

    fn dest(&self, name: &TargetName) -> PathBuf {
        self.project.root.join(name)
    }

    fn own_entry(&self, name: &TargetName) -> Option<(&'a Locked, Pin)> {
        let entry = self.before.targets.get(name)?;
        Some((entry, entry.pin_for(&self.project.manifest.targets[name].source)?))
    }

    /// The entry that a target is held to: its own, or else that of another with the same source.
    fn entry(&self, name: &TargetName) -> Option<(&'a Locked, Pin)> {
        let source = &self.project.manifest.targets[name].source;
        let anothers = || {
            let entry = *self.by_source.get(&*source.to_string())?;
            Some((entry, entry.pin_for(source)?))
        };
        self.own_entry(name).or_else(anothers).filter(|_| !self.is_rechecked(name) || self.locked)
    }

    /// A local path is a working copy, and a target follows it unless the lock file may not change.
    fn is_rechecked(&self, name: &TargetName) -> bool {
        self.renewed.contains(name) || self.project.manifest.targets[name].source.is_working_copy()
    }

    fn wanted<'w>(&'w self, name: &TargetName, dest: &'w Path, pin: Option<&'w Pin>) -> Wanted<'w> {
        let Target { source, mutable } = &self.project.manifest.targets[name];
        let options = match self.checkout.link_mode {
            LinkMode::Hardlink if *mutable => self.checkout.link_mode(LinkMode::Mutable),
            _ => self.checkout,
        };
        Wanted { source, dest, options, pin, recheck: self.is_rechecked(name), earlier: None }
    }

    async fn prefetch(&self, name: &TargetName) -> Result<()> {
        let (dest, pin) = (self.dest(name), self.entry(name).map(|(_, pin)| pin));
        self.run.prefetch(self.wanted(name, &dest, pin.as_ref())).await
    }

    /// Fills a target, and gives its entry for the lock file.
    async fn place(&self, name: &TargetName) -> Result<(Placed, Locked)> {
        let (dest, (entry, pin)) = (self.dest(name), self.entry(name).unzip());
        let earlier = match (self.before.targets.get(name), entry) {
            (Some(own), Some(entry)) if own == entry => Some(own.tree),
            _ => self.earlier(name, &dest).await,
        };
        let wanted = Wanted { earlier, ..self.wanted(name, &dest, pin.as_ref()) };
        let source = wanted.source;
        let (placed, found) = self.run.place(wanted).await?;
        // An entry that held stays as it is, even if the same content now has another validator.
        let locked = entry.cloned().unwrap_or_else(|| Locked::new(source, found));
        Ok((Placed { dest: name.as_ref().into(), ..placed }, locked))
    }

    /// Removes a dropped target and the directories that it leaves empty. Says whether it was there.
    async fn remove(&self, name: &TargetName) -> Result<bool> {
        let dest = name.locate(&self.project.root)?;
        let (earlier, root) = (self.earlier(name, &dest).await, self.project.root.clone());
        let removing = self.run.checkout(self.checkout, move |checkout| {
            let was_there = checkout.remove(&dest, earlier)?;
            let mut parents =
                dest.ancestors().skip(1).take_while(|parent| was_there && *parent != root);
            let _ = parents.try_for_each(std::fs::remove_dir);
            Ok(was_there)
        });
        removing.await
    }

    /// The tree that the lock file had for a target that is about to change. A target that is
    /// committed, or restored from a cache, has no record, and only that tree's listing tells which
    /// of its files must go. So it is fetched if need be.
    async fn earlier(&self, name: &TargetName, dest: &Path) -> Option<Digest> {
        let entry = self.before.targets.get(name).filter(|_| dest.is_dir())?;
        let Some(source) = entry.source(&self.project.root) else { return Some(entry.tree) };
        let (pin, options) = (entry.pin_for(&source), self.checkout.allow_escaping_links(true));
        let wanted = Wanted {
            source: &source,
            dest,
            options,
            pin: pin.as_ref(),
            recheck: false,
            earlier: None,
        };
        if let Err(error) = self.run.recover(wanted, entry.tree).await {
            self.run.cas.0.events.warn(format_args!(
                "{name} may keep files of the tree that it was locked to, which cannot be listed: {error}"
            ));
        }
        Some(entry.tree)
    }
}

impl Outcome {
    fn note_removal(&mut self, name: TargetName, was_there: Result<bool>) {
        let dest = name.as_ref().into();
        match was_there {
            Ok(was_there) => {
                self.lock.targets.remove(&name);
                self.report.removed.extend(was_there.then_some(dest));
            }
            Err(error) => {
                self.kept.push(name);
                self.report.failed.push(Failed { dest, error });
            }
        }
    }
}
