//! Making every target match the lock file: the steps of a `get`, over a list.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use super::dropped::Removals;
use super::entry::Locked;
use super::inherit::Inheritance;
use super::lock::LockFile;
use super::name::TargetName;
use super::sync::{Progress, ProjectSync};
use super::{Failed, PROJECT_FILE, Project};
use crate::checkout::{CheckoutOptions, LinkMode};
use crate::digest::Digest;
use crate::error::{ErrorKind, Result};
use crate::install::{Extent, Installer, Placed, Request};
use crate::os::{self, FileId};
use crate::resolve::{Coverage, Pin};
use crate::source::Source;
use crate::{task, text};

/// The selected targets of one sync.
pub(super) struct TargetSync<'a> {
    sync: &'a ProjectSync<'a>,
    project: &'a Project,
    before: &'a LockFile,
    options: CheckoutOptions,
    installer: &'a Installer,
    inheritance: Inheritance,
    /// The dropped targets by their directories, which a new target may reach by another spelling.
    by_directory: HashMap<FileId, &'a TargetName>,
}

/// The entry that a target is held to, and what that pins.
type Held<'a> = Option<(&'a Locked, Pin)>;

impl<'a> TargetSync<'a> {
    pub(super) fn new(sync: &'a ProjectSync<'a>, installer: &'a Installer) -> Self {
        let ProjectSync { project, before, dropped, .. } = sync;
        let directory = |name| Some((os::stat(&project.root.join(name)).ok()?.id, name));
        let by_directory = dropped.iter().filter_map(directory).collect();
        let (options, inheritance) = (sync.options.for_targets(), Inheritance::of(project, before));
        Self { sync, project, before, options, installer, inheritance, by_directory }
    }

    /// Nothing is removed for a replacement that fails. So a dropped target goes last, or, if it is
    /// in a new one's way, once the store has all of that.
    pub(super) async fn run(&self, progress: &mut Progress) {
        let (dropped, others): (Vec<_>, Vec<_>) = self
            .sync
            .dropped
            .iter()
            .cloned()
            .partition(|it| self.project.selection.overlaps(it.as_ref()));
        let Removals { taken_over, in_the_way, mut last } = Removals::plan(self.project, &dropped);
        let mut held_back = Vec::new();
        self.remember(&self.sync.dropped);
        taken_over.into_iter().for_each(|name| _ = progress.lock.targets.remove(name));

        let ready =
            task::for_all(0..in_the_way.len(), |it| self.are_ready(&in_the_way[it].1)).await;
        let (first, waiting): (Vec<_>, Vec<_>) = in_the_way.iter().zip(ready).partition(|it| it.1);
        held_back.extend(waiting.iter().map(|((name, _), _)| *name));
        self.remove_all(first.iter().map(|((name, _), _)| *name).collect(), progress).await;

        if !self.install_all(progress).await {
            held_back.append(&mut last);
            for ((name, successors), _) in first {
                if !successors.iter().all(|new| progress.lock.targets.contains_key(new)) {
                    held_back.extend(self.bring_back(name, progress).await);
                }
            }
        }
        self.remove_all(last, progress).await;

        if !held_back.is_empty() {
            let names = text::list_in_line(&held_back);
            self.sync.events.warn(format_args!(
                "dropped targets stay until the new ones are in place: {names}"
            ));
        }
        let failed: BTreeSet<_> = progress.report.failed.iter().map(|it| &*it.dest).collect();
        let stuck = dropped.iter().filter(|&name| failed.contains(name.as_ref()));
        self.remember(stuck.chain(held_back).chain(&others));
    }

    /// Says whether all of the new targets are in place.
    async fn install_all(&self, progress: &mut Progress) -> bool {
        let names = Vec::from_iter(self.project.selected().map(|(name, _)| name));
        let results = task::for_all(0..names.len(), |it| self.install(names[it])).await;
        let mut has_all_new = true;
        for (name, result) in names.into_iter().zip(results) {
            match result {
                Ok((placed, locked)) => {
                    progress.lock.targets.insert(name.clone(), locked);
                    progress.report.placed.push(placed);
                }
                Err(error) => {
                    let line = self.project.file.targets[name].line;
                    let error = match error.kind() {
                        ErrorKind::Invalid => error.context(format_args!("{PROJECT_FILE}:{line}")),
                        _ => error,
                    };
                    has_all_new &= self.own_pin(name).is_some() && self.dest(name).is_dir();
                    progress.report.failed.push(Failed { dest: name.as_ref().into(), error });
                }
            }
        }
        has_all_new
    }

    /// Records the project's targets, with the dropped ones that may still be there.
    fn remember<'n>(&'n self, dropped: impl IntoIterator<Item = &'n TargetName>) {
        let names = self.project.file.targets.keys().chain(dropped).map(ToString::to_string);
        if !self.options.dry_run {
            self.sync.records.set_project_targets(&self.project.root, &Vec::from_iter(names));
        }
    }

    /// Fills a target, and gives its entry for the lock file.
    async fn install(&self, name: &TargetName) -> Result<(Placed, Locked)> {
        let (dest, target, held) =
            (self.dest(name), &self.project.file.targets[name], self.pin(name)?);
        let entry = held.as_ref().map(|(entry, _)| *entry).filter(|entry| entry.fits(target));
        let old = self.before.targets.get(name);
        let earlier = match old {
            Some(own) if old == entry => Some(own.tree),
            _ => self.earlier(name, &dest).await,
        };
        let request = Request { earlier, ..self.request(name, &dest, &held) };
        let (mut placed, found) = self.installer.install(request).await?;
        // An entry that held stays as it is, even if the same content now has another validator.
        let locked =
            entry.cloned().unwrap_or_else(|| Locked::new(&target.source, &target.filter, found));
        if let Some(old) = old {
            placed.change =
                old.change_to(&locked, &target.source, placed.change, self.installer).await;
        }
        Ok((Placed { dest: name.as_ref().into(), ..placed }, locked))
    }

    /// Whether the store has, or can get, every file of these targets.
    async fn are_ready(&self, names: &[&TargetName]) -> bool {
        task::for_all(0..names.len(), |it| self.prefetch(names[it])).await.iter().all(Result::is_ok)
    }

    async fn prefetch(&self, name: &TargetName) -> Result<()> {
        self.installer.prefetch(self.request(name, &self.dest(name), &self.pin(name)?)).await
    }

    async fn remove_all(&self, names: Vec<&TargetName>, progress: &mut Progress) {
        let results = task::for_all(names.clone(), |name| self.remove(name)).await;
        for (name, result) in names.into_iter().zip(results) {
            let dest = name.as_ref().into();
            match result {
                Ok(was_there) => {
                    progress.lock.targets.remove(name);
                    progress.report.removed.extend(was_there.then_some(dest));
                }
                Err(error) => progress.report.failed.push(Failed { dest, error }),
            }
        }
    }

    /// Removes a dropped target and the directories that it leaves empty. Says whether it was there.
    async fn remove(&self, name: &TargetName) -> Result<bool> {
        let (root, dest) = (&self.project.root, name.locate(&self.project.root)?);
        let (earlier, place) = (self.earlier(name, &dest).await, dest.clone());
        // The directory is no target any more, so nothing says that it should hold nothing else.
        let options = CheckoutOptions { exact: false, ..self.options };
        let was_there =
            self.installer.checkout.run(options, move |it| it.remove(&place, earlier)).await?;
        let is_gone = was_there && !options.dry_run;
        let mut parents = dest.ancestors().skip(1).take_while(|parent| is_gone && parent != root);
        let _ = parents.try_for_each(std::fs::remove_dir);
        Ok(was_there)
    }

    /// Undoes the removal of a target that made way for one which was then refused.
    async fn bring_back<'n>(
        &self,
        name: &'n TargetName,
        progress: &mut Progress,
    ) -> Option<&'n TargetName> {
        let (entry, dest) = (self.before.targets.get(name)?, self.dest(name));
        progress.lock.targets.insert(name.clone(), entry.clone());
        let source = entry.source(&self.project.root)?;
        let (pin, options) =
            (entry.pin_for(&source), CheckoutOptions { exact: false, ..self.options });
        let request = as_locked(entry, &source, &dest, pin.as_ref(), options);
        self.installer.install(request).await.ok()?;
        progress.report.removed.retain(|removed| removed != name.as_ref());
        Some(name)
    }

    fn request<'r>(&'r self, name: &TargetName, dest: &'r Path, held: &'r Held<'_>) -> Request<'r> {
        let (target, mut options) = (&self.project.file.targets[name], self.options);
        options.allow_escaping_links |= target.keeps_escaping_links;
        if target.mutable && options.link_mode == LinkMode::Hardlink {
            options.link_mode = LinkMode::Mutable;
        }
        // Other patterns are no reason to take another revision.
        let pinned =
            held.as_ref().map(|(entry, _)| entry.filter()).filter(|it| *it != target.filter);
        Request {
            extent: Extent::Part(target.filter.clone()),
            pin: held.as_ref().map(|(_, pin)| pin),
            pinned_extent: pinned.map(Extent::Part),
            coverage: if target.sparse { Coverage::Sparse } else { Coverage::Usual },
            recheck: self.is_rechecked(name)
                || held.as_ref().is_some_and(|it| it.0.is_doubtful(&target.source)),
            ..Request::new(&target.source, dest, options)
        }
    }

    /// What a target is held to: its own entry, or else that of another with the same source.
    fn pin(&self, name: &TargetName) -> Result<Held<'_>> {
        let source = &self.project.file.targets[name].source;
        match self.own_pin(name) {
            _ if self.is_rechecked(name) && !self.sync.options.locked => Ok(None),
            None => {
                let entry = self.inheritance.entry_for(name, source)?;
                Ok(entry.and_then(|entry| Some((entry, entry.pin_for(source)?))))
            }
            own => Ok(own),
        }
    }

    /// A target's entry, if that was written for its source.
    fn own_pin(&self, name: &TargetName) -> Held<'_> {
        let entry = self.before.targets.get(name)?;
        Some((entry, entry.pin_for(&self.project.file.targets[name].source)?))
    }

    /// A local path is a working copy, and a target follows it unless the lock file may not change.
    fn is_rechecked(&self, name: &TargetName) -> bool {
        self.sync.renewed.has(name) || self.project.file.targets[name].source.is_working_copy()
    }

    fn dest(&self, name: &TargetName) -> PathBuf {
        self.project.root.join(name)
    }

    /// The tree that the lock file had for a target that is about to change. A target that is
    /// committed has no record, and only that tree tells which of its files must go. So it is fetched
    /// if need be.
    async fn earlier(&self, name: &TargetName, dest: &Path) -> Option<Digest> {
        let respelled = || self.by_directory.get(&os::stat(dest).ok()?.id);
        let entry =
            self.before.targets.get(name).or_else(|| self.before.targets.get(*respelled()?));
        let entry = entry.filter(|_| dest.is_dir())?;
        let Some(source) = entry.source(&self.project.root) else { return Some(entry.tree) };
        let (pin, options) = (entry.pin_for(&source), self.options.allow_escaping_links(true));
        let request = as_locked(entry, &source, dest, pin.as_ref(), options);
        if let Err(error) = self.installer.recover(request, entry.tree).await {
            self.sync.events.warn(format_args!(
                "{name} may keep files of the tree that it was locked to, which cannot be listed: {error}"
            ));
        }
        Some(entry.tree)
    }
}

/// The request for what an entry says that a target held.
fn as_locked<'r>(
    entry: &Locked,
    source: &'r Source,
    dest: &'r Path,
    pin: Option<&'r Pin>,
    options: CheckoutOptions,
) -> Request<'r> {
    let (extent, earlier) = (Extent::Part(entry.filter()), Some(entry.tree));
    Request { extent, pin, earlier, ..Request::new(source, dest, options) }
}
