//! Which targets a sync would change.

use std::path::PathBuf;

use serde::Serialize;

use super::calls::Calls;
use super::lock::LockFile;
use super::{LOCK_FILE, Project};
use crate::checkout::{Checkout, CheckoutOptions, Records};
use crate::digest::Digest;
use crate::error::{ErrorKind, Result};
use crate::install::Installer;
use crate::modules::{Listing, Stuck};
use crate::task;

/// A target, or a module's package, that is not as the lock file has it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TargetStatus {
    /// The target, relative to the project.
    #[serde(serialize_with = "crate::text::serialize_path")]
    pub dest: PathBuf,
    /// How it differs.
    pub status: Drift,
    /// For [`Drift::Changed`], the paths in it that are missing or differ. For the lock file itself,
    /// which is [`Drift::Dropped`], the modules that it pins and nothing calls.
    pub paths: Vec<String>,
}

/// How a target differs from the lock file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Drift {
    /// The lock file has no entry for its source.
    Unlocked,
    /// Its directory does not exist.
    Missing,
    /// It does not hold the locked tree. Files that are not the tree's count only in an exact check.
    Changed,
    /// It cannot be compared, since neither the store nor any record has the locked tree.
    Unknown,
    /// `cas.toml` no longer has it, or nothing calls it.
    Dropped,
}

/// How a directory is shown to hold its tree.
#[derive(Clone, Copy)]
pub(crate) enum Proof {
    /// Each of the tree's files is there.
    Listed,
    /// All that is there hashes to the tree's digest.
    Exact,
}

/// A directory and what it should hold.
struct Expected {
    shown: PathBuf,
    dest: PathBuf,
    tree: Option<Digest>,
}

impl Project {
    /// `installer`, for a project that lists roots, must be limited to the store.
    pub(crate) async fn status(
        &self,
        checkout: &Checkout,
        installer: Option<&Installer>,
        records: &Records,
        proof: Proof,
    ) -> Result<Vec<TargetStatus>> {
        let lock = LockFile::read(&self.lock_path())?;
        let expected = self.selected().map(|(name, target)| {
            let tree = lock.targets.get(name).filter(|entry| entry.fits(target)).map(|it| it.tree);
            Expected { shown: name.as_ref().into(), dest: self.root.join(name), tree }
        });
        let mut expected = Vec::from_iter(expected);
        let dropped = self.dropped(records, &lock).into_iter().filter(|it| self.selection.has(it));
        let mut others = Vec::from_iter(dropped.map(|it| Drift::Dropped.at(it.as_ref().into())));
        if let Some(installer) = installer {
            let calls = self.calls(installer, &lock.modules).await;
            let paths = Vec::from_iter(
                self.stale_pins(&calls, &lock.modules).iter().map(ToString::to_string),
            );
            calls.into_iter().try_for_each(|it| it.status(&mut expected, &mut others))?;
            others.extend(
                (!paths.is_empty())
                    .then(|| TargetStatus { paths, ..Drift::Dropped.at(LOCK_FILE.into()) }),
            );
        }
        let checked = task::for_all(expected, |it| it.check(checkout, proof)).await;
        let checked: Vec<_> = checked.into_iter().collect::<Result<_>>()?;
        Ok(checked.into_iter().flatten().chain(others).collect())
    }

    pub(crate) fn lists_roots(&self) -> bool {
        self.file.modules.roots.is_some()
    }
}

impl Calls {
    fn status(self, expected: &mut Vec<Expected>, found: &mut Vec<TargetStatus>) -> Result<()> {
        let Self { root, plan, .. } = self;
        let plan = match plan {
            Ok(plan) => plan,
            Err(stuck) => {
                for Stuck { key, error } in stuck {
                    let drift = match error.kind() {
                        ErrorKind::Mismatch => Drift::Unlocked,
                        ErrorKind::Offline if root.folder_path().join(&key).exists() => {
                            Drift::Unknown
                        }
                        ErrorKind::Offline => Drift::Missing,
                        _ => return Err(error.context(root.name.display())),
                    };
                    found.push(drift.at(root.shown(&key)));
                }
                return Ok(());
            }
        };
        let packages =
            plan.targets().map(|(shown, dest, tree)| Expected { shown, dest, tree: Some(tree) });
        expected.extend(packages);
        let Listing { outdated, uncalled } = plan.listing();
        let drift = if root.folder_path().exists() { Drift::Changed } else { Drift::Missing };
        found.extend(outdated.map(|file| drift.at(file)));
        found.extend(uncalled.into_iter().map(|dest| Drift::Dropped.at(dest)));
        Ok(())
    }
}

impl Expected {
    async fn check(self, checkout: &Checkout, proof: Proof) -> Result<Option<TargetStatus>> {
        let Self { shown, dest, tree } = self;
        let Some(tree) = tree else { return Ok(Some(Drift::Unlocked.at(shown))) };
        if !dest.is_dir() {
            return Ok(Some(if dest.exists() { Drift::Changed } else { Drift::Missing }.at(shown)));
        }
        let compare = move |checkout: Checkout| {
            let changed = |paths| Some(TargetStatus { paths, ..Drift::Changed.at(shown.clone()) });
            Ok(match proof {
                Proof::Exact => checkout.prove(&dest, tree)?.and_then(changed),
                Proof::Listed => match checkout.compare(&dest, tree)? {
                    Some(paths) if paths.is_empty() => None,
                    Some(paths) => changed(paths),
                    None => Some(Drift::Unknown.at(shown)),
                },
            })
        };
        checkout.run(CheckoutOptions::new(), compare).await
    }
}

impl Drift {
    fn at(self, dest: PathBuf) -> TargetStatus {
        TargetStatus { dest, status: self, paths: Vec::new() }
    }
}
