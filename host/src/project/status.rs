//! Which targets a sync would change.

use std::path::PathBuf;

use serde::Serialize;

use super::Project;
use super::lock::LockFile;
use super::name::TargetName;
use crate::checkout::{Checkout, CheckoutOptions, Records};
use crate::digest::Digest;
use crate::error::Result;
use crate::task;

/// A target that is not as the lock file has it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TargetStatus {
    /// The target, relative to the project.
    pub dest: PathBuf,
    /// How it differs.
    pub status: Drift,
    /// For [`Drift::Changed`], the paths in it that are missing or differ.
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
    /// It does not hold the locked tree. Files that are not the tree's do not count.
    Changed,
    /// It cannot be compared, since neither the store nor any record has the locked tree.
    Unknown,
    /// `cas.toml` no longer has it.
    Dropped,
}

impl Project {
    pub(crate) async fn status(
        &self,
        checkout: &Checkout,
        records: &Records,
    ) -> Result<Vec<TargetStatus>> {
        let lock = LockFile::read(&self.lock_path())?;
        let checks = task::for_all(&self.file.targets, |(name, target)| {
            let pin = lock.targets.get(name).and_then(|locked| locked.pin_for(&target.source));
            check(checkout, self, name, pin.map(|pin| pin.tree))
        });
        let checked: Vec<_> = checks.await.into_iter().collect::<Result<_>>()?;
        let dropped = self.dropped(records, &lock);
        let dropped = dropped.iter().map(|name| status(name, Drift::Dropped, Vec::new()));
        Ok(checked.into_iter().flatten().chain(dropped).collect())
    }
}

async fn check(
    checkout: &Checkout,
    project: &Project,
    name: &TargetName,
    locked: Option<Digest>,
) -> Result<Option<TargetStatus>> {
    let dest = project.root.join(name);
    let drift = |drift| Ok(Some(status(name, drift, Vec::new())));
    let Some(digest) = locked else { return drift(Drift::Unlocked) };
    if !dest.exists() {
        return drift(Drift::Missing);
    }
    if !dest.is_dir() {
        return drift(Drift::Changed);
    }
    match checkout.run(CheckoutOptions::new(), move |it| it.compare(&dest, digest)).await? {
        Some(paths) if paths.is_empty() => Ok(None),
        Some(paths) => Ok(Some(status(name, Drift::Changed, paths))),
        None => drift(Drift::Unknown),
    }
}

fn status(name: &TargetName, status: Drift, paths: Vec<String>) -> TargetStatus {
    TargetStatus { dest: name.as_ref().into(), status, paths }
}
