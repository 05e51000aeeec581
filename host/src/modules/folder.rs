//! Making a root's folder of modules hold its plan.
//!
//! A package that `cas` filled is a target like any other. The rest of the folder is the tool's.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use super::Modules;
use super::manifest::{MANIFEST, Manifest};
use super::walk::{Plan, Planned};
use crate::checkout::{Checkout, CheckoutOptions, Edition, STAGING};
use crate::error::{Doing, Error, ErrorKind, Result};
use crate::event::Events;
use crate::install::Placed;
use crate::os::{self, Access, Dir, FileKind, Lock, Wait};
use crate::{files, task, text};

/// What became of one folder. Its paths start at the root's name.
#[derive(Default)]
pub(crate) struct Installed {
    pub(crate) placed: Vec<Placed>,
    pub(crate) removed: Vec<PathBuf>,
    pub(crate) failed: Vec<(PathBuf, Error)>,
}

/// One folder, while it is being changed.
struct Folder {
    plan: Arc<Plan>,
    path: PathBuf,
    before: Manifest,
    after: Manifest,
    /// The keys of the packages that cannot be placed.
    blocked: BTreeSet<String>,
    done: Installed,
}

impl Modules<'_> {
    pub(crate) async fn install(&self, plan: Arc<Plan>) -> Result<Installed> {
        let path = plan.root.folder_path();
        if plan.calls.is_empty() && !path.exists() {
            return Ok(Installed::default());
        }
        let _slot = self.open_folders.acquire().await;
        let _turn = if self.options.dry_run { None } else { self.take_turn(&path).await? };
        let (checkout, events) = (&self.installer.checkout, self.events.clone());
        let (options, own) = (CheckoutOptions { exact: false, ..self.options }, plan.clone());
        let opened = checkout.run(options, move |it| Folder::make_room(own, &it, options, &events));
        let mut folder = opened.await?;

        let packages =
            Vec::from_iter(plan.packages().filter(|it| !folder.blocked.contains(&it.key())));
        let results = task::for_all(0..packages.len(), |index| {
            self.installer.install(packages[index].request(self.options))
        });
        for (package, result) in packages.iter().zip(results.await) {
            let key = package.key();
            match result {
                Ok((placed, _)) => folder.note(&key, placed),
                Err(error) => folder.fail(&key, error),
            }
        }
        if self.options.dry_run {
            Ok(folder.done)
        } else {
            task::blocking(|_| folder.finish()).await
        }
    }

    /// A filesystem that cannot lock directories goes without.
    async fn take_turn(&self, folder: &Path) -> Result<Option<Lock>> {
        fs_err::create_dir_all(folder)?;
        let other = format!("another run that is filling {}", folder.display());
        let mut wait = Wait::new(|| self.events.waiting(other));
        Ok(Lock::open(folder, Access::Exclusive)?.take(Access::Exclusive, &mut wait).await.ok())
    }
}

impl Plan {
    /// What `modules.json` should say. The tool's own records stay for the calls that are left to it,
    /// unless their caller has moved.
    pub(super) fn manifest(&self, before: &Manifest) -> Manifest {
        let mut after = Manifest::default();
        for (key, planned) in &self.calls {
            let caller = key.rsplit_once('.').map_or("", |(caller, _)| caller);
            let records = before.0.get(caller).zip(after.0.get(caller));
            match planned.record() {
                Some(record) => drop(after.0.insert(key.clone(), record.clone())),
                None if records.is_some_and(|(old, new)| !old.agrees_with(new)) => {}
                None => after.0.extend(before.branch(key)),
            }
        }
        after
    }
}

impl Folder {
    /// Removes what is no longer called or is in a package's way. Until the packages are placed,
    /// `modules.json` lists none that will change, so that the tool never trusts half of an update.
    fn make_room(
        plan: Arc<Plan>,
        checkout: &Checkout,
        options: CheckoutOptions,
        events: &Events,
    ) -> Result<Self> {
        let path = plan.root.folder_path();
        let before = Manifest::read(&path);
        let (after, mut meanwhile) = (plan.manifest(&before), before.clone());
        let (blocked, done) = Default::default();
        let mut folder = Self { plan: plan.clone(), path, before, after, blocked, done };
        folder.remove_uncalled(checkout, events)?;
        for (key, planned) in &plan.calls {
            let dest = folder.path.join(key);
            match planned {
                Planned::Package(record, package) => match checkout.holdings(&dest) {
                    Some(trees) if trees == [package.tree.digest()] => continue,
                    Some(_) => {}
                    None => {
                        let holds =
                            folder.before.0.get(key).is_some_and(|old| old.holds_for(record));
                        if let Err(error) = package.take_over(holds, checkout, options, events) {
                            folder.blocked.insert(key.clone());
                            folder.fail(key, error);
                            continue;
                        }
                    }
                },
                Planned::Link(_, target) if dest.read_link().ok().as_ref() != Some(target) => {
                    checkout.discard(&dest)?;
                    if !options.dry_run {
                        link(&folder.path, key, target)?;
                    }
                }
                _ => continue,
            }
            meanwhile.remove_branch(key);
        }
        if meanwhile != folder.before && !options.dry_run {
            meanwhile.write(&folder.path)?;
        }
        Ok(folder)
    }

    /// Only `modules.json` or a record of `cas` shows that a directory is a package. Others stay.
    fn remove_uncalled(&mut self, checkout: &Checkout, events: &Events) -> Result<()> {
        let (mut strays, mut names) = (Vec::new(), Vec::new());
        // Only in a dry run is the folder not there yet.
        for entry in self
            .path
            .exists()
            .then(|| fs_err::read_dir(&self.path))
            .transpose()?
            .into_iter()
            .flatten()
        {
            names.push(entry?.file_name().to_string_lossy().into_owned());
        }
        names.sort();
        let is_package = |of: &Manifest, key: &str| of.0.get(key).is_some_and(|it| it.is_package());
        names.retain(|name| name != MANIFEST && !is_package(&self.after, name));
        for name in names {
            let dest = self.path.join(&name);
            let removed = match checkout.holdings(&dest) {
                Some(_) => checkout.remove(&dest, None),
                None if is_package(&self.before, &name) => checkout.discard(&dest).map(|()| true),
                None if name.starts_with(STAGING) || name.starts_with(files::TEMPORARY) => {
                    checkout.discard(&dest).map(|()| false)
                }
                None => {
                    strays.push(name);
                    continue;
                }
            };
            match removed {
                Ok(was_there) => {
                    self.done.removed.extend(was_there.then(|| self.plan.root.shown(&name)))
                }
                Err(error) => self.done.failed.push((self.plan.root.shown(&name), error)),
            }
        }
        if !strays.is_empty() {
            let (folder, strays) = (self.path.display(), text::list_in_line(strays));
            events.warn(format_args!("{folder} keeps what no module call accounts for: {strays}"));
        }
        Ok(())
    }

    /// Only `modules.json` knows the version of a package that the tool downloaded.
    fn note(&mut self, key: &str, mut placed: Placed) {
        let old = self.before.0.get(key).and_then(|record| record.version());
        if let Some((change, version)) = placed.change.as_mut().zip(old) {
            change
                .from
                .get_or_insert(Edition { version: Some(text::printable(version)), revision: None });
        }
        self.done.placed.push(Placed { dest: self.plan.root.shown(key), ..placed });
    }

    /// A package that holds the user's edits keeps its old record, or `init` would delete it. Those that
    /// it calls are placed all the same, and listed as they now are.
    fn fail(&mut self, key: &str, error: Error) {
        match self.before.0.get(key).filter(|_| error.kind() == ErrorKind::Conflict) {
            Some(old) => drop(self.after.0.insert(key.into(), old.clone())),
            None => self.after.remove_branch(key),
        }
        self.done.failed.push((self.plan.root.shown(key), error));
    }

    fn finish(self) -> Result<Installed> {
        if Manifest::read(&self.path) != self.after {
            self.after.write(&self.path)?;
        }
        Ok(self.done)
    }
}

fn link(folder: &Path, name: &str, target: &Path) -> Result<()> {
    let target = os::bytes_of(target);
    let linked = Dir::open(folder).and_then(|it| {
        it.symlink(name.as_bytes(), &target, || FileKind::Directory, SystemTime::now())
    });
    linked.doing(|| format!("create {}", folder.join(name).display()))
}
