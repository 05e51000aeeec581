//! Installing the modules of some roots, held to one set of pins.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::entry::{CallKey, Locked};
use super::lock::ModulePins;
use super::selection::Selection;
use super::{Failed, LOCK_FILE, PinChange, RootReport, SyncOptions, SyncReport};
use crate::checkout::Change;
use crate::error::{Error, ErrorKind, Result};
use crate::install::Installer;
use crate::modules::{self, Installed, Modules, PackagePin, Plan, Root, Stuck, Tool};
use crate::source::Source;
use crate::{task, text};

pub(super) struct ModuleSync<'a> {
    modules: Modules<'a>,
    installer: &'a Installer,
    before: &'a ModulePins,
    is_locked: bool,
}

/// The roots that a command is about.
pub(super) struct Roots {
    pub(super) list: Vec<Root>,
    /// Whether no other root uses the lock file, so that a pin which these do not need is stale.
    pub(super) are_all: bool,
}

/// Installs modules with no lock file.
pub(crate) async fn install_unlocked(
    installer: &Installer,
    directories: &[PathBuf],
    options: SyncOptions,
) -> SyncReport {
    let list =
        directories.iter().map(|directory| Root::new(directory.clone(), directory)).collect();
    let (pins, mut report) = Default::default();
    let sync = ModuleSync::new(installer, Tool::default(), &pins, options);
    sync.run(Roots { list, are_all: false }, &Selection::default(), &mut report).await;
    report
}

impl<'a> ModuleSync<'a> {
    /// `tool` counts unless the options name another.
    pub(super) fn new(
        installer: &'a Installer,
        tool: Tool,
        before: &'a ModulePins,
        options: SyncOptions,
    ) -> Self {
        let modules = Modules::new(options.tool.unwrap_or(tool), installer, options.for_targets());
        Self { modules, installer, before, is_locked: options.locked }
    }

    /// Gives the pins for the lock file. A root that cannot be walked stays as it is.
    pub(super) async fn run(
        &self,
        Roots { mut list, are_all }: Roots,
        renewed: &Selection,
        report: &mut SyncReport,
    ) -> ModulePins {
        if let Err((dest, error)) = modules::keep_distinct(&mut list) {
            report.failed.push(Failed { dest, error });
            return self.before.clone();
        }
        // Roots share pins, so those that renew them go first and the others follow.
        let (first, others): (Vec<_>, Vec<_>) =
            list.iter().partition(|root| renewed.has(&root.name) && !self.is_locked);
        let (mut pins, failures) = (self.before.clone(), report.failed.len());
        let mut plans = self.walk_all(&first, &ModulePins::new(), report).await;
        pins.extend(pins_of(&plans));
        plans.extend(self.walk_all(&others, &pins, report).await);
        plans.sort_by(|left, right| left.root.name.cmp(&right.root.name));

        let used = pins_of(&plans);
        if are_all && report.failed.len() == failures {
            pins.retain(|key, _| used.contains_key(key));
        }
        if self.is_locked && pins.len() < self.before.len() {
            let error = stale(self.before.keys().filter(|key| !used.contains_key(key)));
            report.failed.push(Failed { dest: LOCK_FILE.into(), error });
            return self.before.clone();
        }
        let installed = task::for_all(0..plans.len(), |index| self.install(&plans[index])).await;
        for (plan, installed) in plans.iter().zip(installed) {
            report.add_root(&plan.root.name, installed);
        }
        let dropped = self.before.keys().filter(|key| !pins.contains_key(key));
        report.pins.extend(dropped.map(|key| PinChange { pin: key.to_string(), change: None }));
        pins.extend(used);
        pins
    }

    /// For a project that lists no roots, whose calls are known only from the lock file.
    pub(super) async fn renew_pins(&self, project: &Path, report: &mut SyncReport) -> ModulePins {
        let mut pins = ModulePins::new();
        let entries = Vec::from_iter(self.before);
        let renewed =
            task::for_all(0..entries.len(), |index| self.renew(entries[index].1, project));
        for ((key, old), renewed) in entries.iter().zip(renewed.await) {
            let (pin, mut entry) = (key.to_string(), Locked::clone(old));
            match renewed {
                Ok(None) => {
                    report.pins.push(PinChange { pin, change: None });
                    continue;
                }
                Ok(Some((new, change))) => {
                    report.pins.extend(change.is_some().then_some(PinChange { pin, change }));
                    entry = new;
                }
                Err(error) => report.failed.push(Failed { dest: LOCK_FILE.into(), error }),
            }
            pins.insert(CallKey::clone(key), entry);
        }
        pins
    }

    /// `None` if part of the address is hidden. The next root that makes the call then locks it anew.
    async fn renew(
        &self,
        old: &Locked,
        project: &Path,
    ) -> Result<Option<(Locked, Option<Change>)>> {
        let Some(source) = old.source(project) else { return Ok(None) };
        let package = self.modules.renew(source, project.join(LOCK_FILE)).await?;
        let new = Locked::of_package(&package);
        let change = old.change_to(&new, &package.source, None, self.installer).await;
        Ok(Some((new, change)))
    }

    async fn walk_all(
        &self,
        roots: &[&Root],
        pins: &ModulePins,
        report: &mut SyncReport,
    ) -> Vec<Arc<Plan>> {
        let pin_of = |call: &Source| pin_of(pins, call, self.is_locked);
        let walked =
            task::for_all(0..roots.len(), |it| self.modules.walk(roots[it], &pin_of)).await;
        let mut plans = Vec::new();
        for (root, walked) in roots.iter().zip(walked) {
            let fail = |Stuck { error, .. }| Failed { dest: root.name.clone(), error };
            match walked {
                Ok(plan) => plans.push(Arc::new(plan)),
                Err(stuck) => report.failed.extend(stuck.into_iter().map(fail)),
            }
        }
        plans
    }

    async fn install(&self, plan: &Arc<Plan>) -> Result<Installed> {
        let mut installed = self.modules.install(plan.clone()).await?;
        let packages: BTreeMap<_, _> = plan.packages().map(|it| (plan.shown(it), it)).collect();
        for placed in &mut installed.placed {
            let package = packages[&placed.dest];
            if let Some(old) = self.before.get(&CallKey::of(&package.source)) {
                let (new, change) = (Locked::of_package(package), placed.change.take());
                placed.change = old.change_to(&new, &package.source, change, self.installer).await;
            }
        }
        Ok(installed)
    }
}

impl SyncReport {
    fn add_root(&mut self, root: &Path, installed: Result<Installed>) {
        match installed {
            Err(error) => self.failed.push(Failed { dest: root.into(), error }),
            Ok(Installed { placed, removed, failed }) => {
                self.roots.push(RootReport { root: root.into(), packages: placed });
                self.removed.extend(removed);
                self.failed.extend(failed.into_iter().map(|(dest, error)| Failed { dest, error }));
            }
        }
    }
}

/// A file on this machine is read anew each time, and is not locked.
pub(super) fn pin_of(
    pins: &ModulePins,
    call: &Source,
    is_locked: bool,
) -> Result<Option<PackagePin>> {
    let key = CallKey::of(call);
    match pins.get(&key) {
        _ if call.is_working_copy() => Ok(None),
        None if is_locked => Err(out_of_date(format!("{LOCK_FILE} has no pin for {key}"))),
        entry => Ok(entry.map(|entry| entry.package_pin(call))),
    }
}

fn pins_of(plans: &[Arc<Plan>]) -> ModulePins {
    let packages = plans.iter().flat_map(|plan| plan.packages());
    let entries = packages.filter(|it| !it.source.is_working_copy()).map(Locked::of_package);
    entries.map(|entry| (entry.key(), entry)).collect()
}

fn stale<'k>(keys: impl Iterator<Item = &'k CallKey>) -> Error {
    out_of_date(format!("it pins modules that are no longer called:{}", text::list(keys)))
}

fn out_of_date(message: String) -> Error {
    let help = format!("run `cas sync` or `cas modules` without --locked, and commit {LOCK_FILE}");
    ErrorKind::Mismatch.error(message).with_help(help)
}
