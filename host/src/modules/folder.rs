//! Making a root's folder of modules hold its plan.
//!
//! The folder is the tool's, which replaces whatever stands at a call's key. So does `cas`, unless it
//! filled that very directory: that is a target like any other, and edits in it are safe.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use super::Modules;
use super::manifest::{MANIFEST, Manifest};
use super::walk::{Plan, Planned};
use crate::checkout::{Checkout, CheckoutOptions, STAGING};
use crate::error::{Doing, Error, ErrorKind, Result};
use crate::event::Events;
use crate::install::Placed;
use crate::os::{Access, Dir, Lock, Wait};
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
        let opened = checkout.run(CheckoutOptions { exact: false, ..self.options }, {
            let plan = plan.clone();
            move |checkout| Folder::make_room(plan, &checkout, &events)
        });
        let mut folder = opened.await?;

        let packages = Vec::from_iter(plan.packages());
        let results = task::for_all(0..packages.len(), |index| {
            self.installer.install(packages[index].request(self.options))
        });
        for (package, result) in packages.iter().zip(results.await) {
            let key = package.key();
            match result {
                Ok((placed, _)) => {
                    folder.done.placed.push(Placed { dest: plan.root.shown(&key), ..placed })
                }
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
    fn make_room(plan: Arc<Plan>, checkout: &Checkout, events: &Events) -> Result<Self> {
        let path = plan.root.folder_path();
        let before = Manifest::read(&path);
        let (after, mut meanwhile) = (plan.manifest(&before), before.clone());
        let mut folder =
            Self { plan: plan.clone(), path, before, after, done: Installed::default() };
        folder.remove_uncalled(checkout, events)?;
        for (key, planned) in &plan.calls {
            let dest = folder.path.join(key);
            match planned {
                Planned::Package(_, package) => match checkout.holdings(&dest) {
                    Some(trees) if trees == [package.tree.digest()] => continue,
                    Some(_) => {}
                    None => checkout.discard(&dest)?,
                },
                Planned::Link(_, target) if dest.read_link().ok().as_ref() != Some(target) => {
                    checkout.discard(&dest)?;
                    if !checkout.is_dry_run() {
                        link(&folder.path, key, target)?;
                    }
                }
                _ => continue,
            }
            meanwhile.remove_branch(key);
        }
        if meanwhile != folder.before && !checkout.is_dry_run() {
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

    /// A package that holds the user's edits keeps its old records, or `init` would delete it.
    fn fail(&mut self, key: &str, error: Error) {
        self.after.remove_branch(key);
        if error.kind() == ErrorKind::Conflict {
            self.after.0.extend(self.before.branch(key));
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
    let target = target.as_os_str().as_encoded_bytes();
    let linked =
        Dir::open(folder).and_then(|it| it.symlink(name.as_bytes(), target, SystemTime::now()));
    linked.doing(|| format!("create {}", folder.join(name).display()))
}
