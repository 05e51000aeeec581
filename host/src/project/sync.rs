//! One sync, from reading the lock file to writing it: the targets, and then the modules.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::lock::{LockFile, ModulePins};
use super::merge::Merged;
use super::modules::{ModuleSync, Roots};
use super::name::TargetName;
use super::targets::TargetSync;
use super::{PROJECT_FILE, Project, Selection, SyncOptions, SyncReport};
use crate::checkout::Records;
use crate::error::{ErrorKind, Result};
use crate::event::Events;
use crate::install::Installer;
use crate::resolve::{Purpose, Scope};

/// What a sync is asked for.
pub(crate) enum Work {
    /// All that is selected. These are resolved anew, whatever the lock file says.
    Renewing(Selection),
    /// The modules of these directories, and no target.
    Modules(Vec<PathBuf>),
}

/// Its caller holds the project's turn, unless the lock file may not change.
pub(crate) struct ProjectSync<'a> {
    pub(super) project: &'a Project,
    pub(super) renewed: Selection,
    purpose: Purpose,
    directories: Option<Vec<PathBuf>>,
    pub(super) options: SyncOptions,
    pub(super) before: LockFile,
    /// The targets whose entries a merge left in doubt. `None` if there was no conflict.
    disputed: Option<BTreeSet<TargetName>>,
    pub(super) dropped: Vec<TargetName>,
    pub(super) records: &'a Records,
    pub(super) events: &'a Events,
}

/// What has been done so far.
pub(super) struct Progress {
    pub(super) lock: LockFile,
    pub(super) report: SyncReport,
}

impl<'a> ProjectSync<'a> {
    pub(crate) fn begin(
        project: &'a Project,
        work: Work,
        options: SyncOptions,
        records: &'a Records,
        events: &'a Events,
    ) -> Result<Self> {
        let (mut renewed, directories) = match work {
            Work::Renewing(renewed) => (renewed, None),
            Work::Modules(directories) => (Selection::default(), Some(directories)),
        };
        let may_mend = !options.locked && project.selection.is_all() && directories.is_none();
        let (before, disputed) = match may_mend.then(|| project.merge_lock(events)).transpose()? {
            Some(Some(Merged { lock, disputed })) => (lock, Some(disputed)),
            _ => (LockFile::read(&project.lock_path())?, None),
        };
        if options.locked && directories.is_none() {
            project.check_locked(&before)?;
        }
        let purpose = if renewed.is_empty() { Purpose::Project } else { Purpose::Update };
        renewed.extend(disputed.iter().flatten());
        let dropped = project.dropped(records, &before);
        Ok(Self {
            project,
            renewed,
            purpose,
            directories,
            options,
            before,
            disputed,
            dropped,
            records,
            events,
        })
    }

    /// Whether it has to ask where sources point now.
    pub(crate) fn renews(&self) -> bool {
        !self.renewed.is_empty() || self.disputed.is_some()
    }

    /// Offline, only local sources may be renewed: a recorded probe may be older than the lock file,
    /// and would take it back in time.
    pub(crate) fn check_offline(&self) -> Result<()> {
        let Self { project, renewed, before, .. } = self;
        let is_remote =
            project.selected().any(|(name, it)| renewed.has(name) && !it.source.is_local());
        let has_roots = || renewed.is_all() || project.roots().iter().any(|root| renewed.has(root));
        if is_remote || !renewed.is_empty() && !before.modules.is_empty() && has_roots() {
            let error = ErrorKind::Offline.error("an update must ask where each source points now");
            return Err(error.with_help("run this without --offline"));
        }
        Ok(())
    }

    pub(crate) fn scope(&self) -> Scope {
        let Project { root, file, .. } = self.project;
        let targets = file.targets.keys().chain(&self.dropped).flat_map(|name| name.locate(root));
        // A source that held the lock file would change whenever it was locked.
        let left_out = targets.chain([self.project.lock_path()]).collect();
        Scope { purpose: self.purpose, base: root.clone(), left_out }
    }

    /// Modules come last, since a root may call a target.
    pub(crate) async fn run(&self, installer: &Installer) -> Result<SyncReport> {
        let mut progress = Progress { lock: self.before.clone(), report: SyncReport::default() };
        self.disputed.iter().flatten().for_each(|name| _ = progress.lock.targets.remove(name));
        if self.directories.is_none() {
            TargetSync::new(self, installer).run(&mut progress).await;
        }
        let Progress { mut lock, mut report } = progress;
        lock.modules = self.sync_modules(installer, &mut report).await;
        let is_changed = lock != self.before || self.disputed.is_some();
        if is_changed && !self.options.locked && !self.options.dry_run {
            lock.write(&self.project.lock_path())?;
        }
        Ok(report)
    }

    async fn sync_modules(&self, installer: &Installer, report: &mut SyncReport) -> ModulePins {
        let Self { project, before, renewed, .. } = self;
        let sync = ModuleSync::new(installer, project.tool(), &before.modules, self.options);
        let lists_roots = project.lists_roots();
        if !lists_roots && renewed.is_all() && !self.options.locked {
            return sync.renew_pins(&project.root, report).await;
        }
        let listed = project.listed_roots(self.events);
        let list: Vec<_> = match &self.directories {
            Some(directories) => directories.iter().map(|it| project.root_at(it)).collect(),
            None => listed.iter().filter(|it| project.selection.has(&it.name)).cloned().collect(),
        };
        let [listed, asked] =
            [&listed, &list].map(|it| BTreeSet::from_iter(it.iter().map(|root| root.name.clone())));
        let unlisted = asked.difference(&listed).next().filter(|_| lists_roots);
        // Other roots, or another tool, say nothing about which pins the project needs.
        let is_own_tool = self.options.tool.is_none_or(|tool| tool == project.tool());
        let are_all = lists_roots && asked == listed && project.selection.is_all() && is_own_tool;
        let pins = sync.run(Roots { list, are_all }, renewed, report).await;
        if let Some(root) = unlisted.filter(|_| pins.len() > before.modules.len()) {
            self.events.warn(format_args!(
                "{} is not among the roots in {PROJECT_FILE}, so `cas sync` will drop the pins that only it needs",
                root.display()
            ));
        }
        pins
    }
}
