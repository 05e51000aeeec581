//! Making every target match the lock file: the steps of a `get`, over a list.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use super::dropped::Removals;
use super::inherit::Inheritance;
use super::lock::{LockFile, Locked};
use super::name::TargetName;
use super::{Failed, Project, SyncOptions, SyncReport};
use crate::checkout::{LinkMode, Records};
use crate::digest::Digest;
use crate::error::Result;
use crate::event::Events;
use crate::install::{Installer, Placed, Request};
use crate::os::{self, Access, FileId, Lock, Wait};
use crate::resolve::{Coverage, Pin, Scope};
use crate::{task, text};

/// One sync, from reading the lock file to writing it. Two of one project take turns.
pub(crate) struct ProjectSync<'a> {
    project: &'a Project,
    /// The targets that are resolved anew, whatever the lock file says.
    renewed: BTreeSet<TargetName>,
    options: SyncOptions,
    before: LockFile,
    inheritance: Inheritance,
    dropped: Vec<TargetName>,
    /// The same by their directories, which a new target may reach by another spelling.
    by_directory: HashMap<FileId, TargetName>,
    records: &'a Records,
    events: &'a Events,
    _turn: Option<Lock>,
}

/// What has been done so far.
struct Progress {
    lock: LockFile,
    report: SyncReport,
}

impl<'a> ProjectSync<'a> {
    pub(crate) async fn begin(
        project: &'a Project,
        renewed: BTreeSet<TargetName>,
        options: SyncOptions,
        records: &'a Records,
        events: &'a Events,
    ) -> Result<Self> {
        let mut wait = Wait::new(|| events.waiting("another process that is syncing this project"));
        // Some network filesystems cannot lock a directory. The lock file is still replaced whole.
        let turn = Lock::open(&project.root, Access::Exclusive)?;
        let _turn = turn.take(Access::Exclusive, &mut wait).await.ok();
        let before = LockFile::read(&project.lock_path())?;
        if options.locked {
            project.check_locked(&before)?;
        }
        let dropped = project.dropped(records, &before);
        let inheritance = Inheritance::of(project, &before);
        let directory = |name| Some(os::stat(&project.root.join(name)).ok()?.id);
        let by_directory =
            dropped.iter().filter_map(|it| Some((directory(it)?, it.clone()))).collect();
        Ok(Self {
            project,
            renewed,
            options,
            before,
            inheritance,
            dropped,
            by_directory,
            records,
            events,
            _turn,
        })
    }

    pub(crate) fn scope(&self) -> Scope {
        let Project { root, file } = self.project;
        let targets = file.targets.keys().chain(&self.dropped).flat_map(|name| name.locate(root));
        // A source that held the lock file would change whenever it was locked.
        Scope { base: root.clone(), left_out: targets.chain([self.project.lock_path()]).collect() }
    }

    /// Nothing is removed for a replacement that fails. So a dropped target goes last, or, if it is
    /// in a new one's way, once the store has all of that.
    pub(crate) async fn run(self, installer: &Installer) -> Result<SyncReport> {
        let mut progress = Progress { lock: self.before.clone(), report: SyncReport::default() };
        let Removals { taken_over, in_the_way, mut last } =
            Removals::plan(self.project, &self.dropped);
        let mut held_back = Vec::new();
        self.remember(&self.dropped);
        taken_over.into_iter().for_each(|name| _ = progress.lock.targets.remove(name));

        let is_ready = async |(_, successors): &(_, Vec<_>)| {
            let prefetched = task::for_all(successors.clone(), |it| self.prefetch(installer, it));
            prefetched.await.iter().all(Result::is_ok)
        };
        let ready = task::for_all(&in_the_way, is_ready).await;
        let (first, waiting): (Vec<_>, Vec<_>) = in_the_way.iter().zip(ready).partition(|it| it.1);
        held_back.extend(waiting.iter().map(|((name, _), _)| *name));
        self.remove_all(
            installer,
            first.iter().map(|((name, _), _)| *name).collect(),
            &mut progress,
        )
        .await;

        if !self.install_all(installer, &mut progress).await {
            held_back.append(&mut last);
            for ((name, successors), _) in first {
                if !successors.iter().all(|new| progress.lock.targets.contains_key(new)) {
                    held_back.extend(self.bring_back(installer, name, &mut progress).await);
                }
            }
        }
        self.remove_all(installer, last, &mut progress).await;
        self.finish(progress, held_back)
    }

    /// Says whether all of the new targets are in place.
    async fn install_all(&self, installer: &Installer, progress: &mut Progress) -> bool {
        let names = self.project.file.targets.keys();
        let results = task::for_all(names.clone(), |name| self.install(installer, name)).await;
        let mut has_all_new = true;
        for (name, result) in names.zip(results) {
            match result {
                Ok((placed, locked)) => {
                    progress.lock.targets.insert(name.clone(), locked);
                    progress.report.placed.push(placed);
                }
                Err(error) => {
                    has_all_new &= self.own_pin(name).is_some() && self.dest(name).is_dir();
                    progress.report.failed.push(Failed { dest: name.as_ref().into(), error });
                }
            }
        }
        has_all_new
    }

    fn finish(&self, progress: Progress, held_back: Vec<&TargetName>) -> Result<SyncReport> {
        if !held_back.is_empty() {
            let names = text::list_in_line(&held_back);
            self.events.warn(format_args!(
                "dropped targets stay until the new ones are in place: {names}"
            ));
        }
        let failed: BTreeSet<_> = progress.report.failed.iter().map(|it| &*it.dest).collect();
        let stuck = self.dropped.iter().filter(|&name| failed.contains(name.as_ref()));
        self.remember(stuck.chain(held_back));
        if !self.options.locked && progress.lock != self.before {
            progress.lock.write(&self.project.lock_path())?;
        }
        Ok(progress.report)
    }

    /// Records the project's targets, with the dropped ones that may still be there.
    fn remember<'n>(&'n self, dropped: impl IntoIterator<Item = &'n TargetName>) {
        let names = self.project.file.targets.keys().chain(dropped).map(ToString::to_string);
        self.records.set_project_targets(&self.project.root, &Vec::from_iter(names));
    }

    /// Fills a target, and gives its entry for the lock file.
    async fn install(&self, installer: &Installer, name: &TargetName) -> Result<(Placed, Locked)> {
        let (dest, (entry, pin)) = (self.dest(name), self.pin(name)?.unzip());
        let earlier = match self.before.targets.get(name) {
            Some(own) if Some(own) == entry => Some(own.tree),
            _ => self.earlier(installer, name, &dest).await,
        };
        let request = Request { earlier, ..self.request(name, &dest, pin.as_ref()) };
        let source = request.source;
        let (placed, found) = installer.install(request).await?;
        // An entry that held stays as it is, even if the same content now has another validator.
        let locked = entry.cloned().unwrap_or_else(|| Locked::new(source, found));
        Ok((Placed { dest: name.as_ref().into(), ..placed }, locked))
    }

    async fn prefetch(&self, installer: &Installer, name: &TargetName) -> Result<()> {
        let (dest, pin) = (self.dest(name), self.pin(name)?.map(|(_, pin)| pin));
        installer.prefetch(self.request(name, &dest, pin.as_ref())).await
    }

    async fn remove_all(
        &self,
        installer: &Installer,
        names: Vec<&TargetName>,
        progress: &mut Progress,
    ) {
        let results = task::for_all(names.clone(), |name| self.remove(installer, name)).await;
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
    async fn remove(&self, installer: &Installer, name: &TargetName) -> Result<bool> {
        let (root, dest) = (&self.project.root, name.locate(&self.project.root)?);
        let (earlier, place) = (self.earlier(installer, name, &dest).await, dest.clone());
        let removed =
            installer.checkout.run(self.options.checkout, move |it| it.remove(&place, earlier));
        let was_there = removed.await?;
        let mut parents = dest.ancestors().skip(1).take_while(|parent| was_there && parent != root);
        let _ = parents.try_for_each(std::fs::remove_dir);
        Ok(was_there)
    }

    /// Undoes the removal of a target that made way for one which was then refused.
    async fn bring_back<'n>(
        &self,
        installer: &Installer,
        name: &'n TargetName,
        progress: &mut Progress,
    ) -> Option<&'n TargetName> {
        let (entry, dest) = (self.before.targets.get(name)?, self.dest(name));
        progress.lock.targets.insert(name.clone(), entry.clone());
        let source = entry.source(&self.project.root)?;
        let (pin, options) = (entry.pin_for(&source), self.options.checkout);
        let request = Request::new(&source, &dest, options);
        let request = Request { pin: pin.as_ref(), earlier: Some(entry.tree), ..request };
        installer.install(request).await.ok()?;
        progress.report.removed.retain(|removed| removed != name.as_ref());
        Some(name)
    }

    fn request<'r>(
        &'r self,
        name: &TargetName,
        dest: &'r Path,
        pin: Option<&'r Pin>,
    ) -> Request<'r> {
        let (target, checkout) = (&self.project.file.targets[name], self.options.checkout);
        let options = match checkout.link_mode {
            LinkMode::Hardlink if target.mutable => checkout.link_mode(LinkMode::Mutable),
            _ => checkout,
        };
        Request {
            pin,
            recheck: self.is_rechecked(name),
            coverage: if target.sparse { Coverage::Sparse } else { Coverage::Usual },
            ..Request::new(&target.source, dest, options)
        }
    }

    /// What a target is held to: its own entry, or else that of another with the same source.
    fn pin(&self, name: &TargetName) -> Result<Option<(&Locked, Pin)>> {
        let source = &self.project.file.targets[name].source;
        match self.own_pin(name) {
            _ if self.is_rechecked(name) && !self.options.locked => Ok(None),
            None => {
                let entry = self.inheritance.entry_for(name, source)?;
                Ok(entry.and_then(|entry| Some((entry, entry.pin_for(source)?))))
            }
            own => Ok(own),
        }
    }

    /// A target's entry, if that was written for its source.
    fn own_pin(&self, name: &TargetName) -> Option<(&Locked, Pin)> {
        let entry = self.before.targets.get(name)?;
        Some((entry, entry.pin_for(&self.project.file.targets[name].source)?))
    }

    /// A local path is a working copy, and a target follows it unless the lock file may not change.
    fn is_rechecked(&self, name: &TargetName) -> bool {
        self.renewed.contains(name) || self.project.file.targets[name].source.is_working_copy()
    }

    fn dest(&self, name: &TargetName) -> PathBuf {
        self.project.root.join(name)
    }

    /// The tree that the lock file had for a target that is about to change. A target that is
    /// committed has no record, and only that tree tells which of its files must go. So it is fetched
    /// if need be.
    async fn earlier(
        &self,
        installer: &Installer,
        name: &TargetName,
        dest: &Path,
    ) -> Option<Digest> {
        let respelled = || self.by_directory.get(&os::stat(dest).ok()?.id);
        let entry = self.before.targets.get(name).or_else(|| self.before.targets.get(respelled()?));
        let entry = entry.filter(|_| dest.is_dir())?;
        let Some(source) = entry.source(&self.project.root) else { return Some(entry.tree) };
        let (pin, options) =
            (entry.pin_for(&source), self.options.checkout.allow_escaping_links(true));
        let request = Request { pin: pin.as_ref(), ..Request::new(&source, dest, options) };
        if let Err(error) = installer.recover(request, entry.tree).await {
            self.events.warn(format_args!(
                "{name} may keep files of the tree that it was locked to, which cannot be listed: {error}"
            ));
        }
        Some(entry.tree)
    }
}
