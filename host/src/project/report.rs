//! What a sync is told, and what it reports.

use std::path::PathBuf;

use serde::Serialize;

use crate::checkout::{Change, CheckoutOptions};
use crate::error::Error;
use crate::install::Placed;
use crate::modules::Tool;

/// How a project is synced.
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct SyncOptions {
    checkout: CheckoutOptions,
    pub(crate) locked: bool,
    exact: bool,
    pub(crate) dry_run: bool,
    pub(crate) tool: Option<Tool>,
}

/// What a sync did. One target's failure does not stop the others, so look at `failed`.
#[derive(Clone, Debug, Default)]
#[must_use]
#[non_exhaustive]
pub struct SyncReport {
    /// The targets that hold their sources, in order of name.
    pub placed: Vec<Placed>,
    /// The roots whose modules are installed, in order of name.
    pub roots: Vec<RootReport>,
    /// The lock file's entries for modules that changed, where no root's packages show that.
    pub pins: Vec<PinChange>,
    /// The targets that were dropped from `cas.toml` and the packages that are no longer called, which
    /// are gone now.
    pub removed: Vec<PathBuf>,
    /// The targets that are as they were, as are their entries in the lock file.
    pub failed: Vec<Failed>,
}

/// The modules of one directory in which OpenTofu or Terraform is run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RootReport {
    /// The directory, relative to the project.
    pub root: PathBuf,
    /// One for each remote call, nested ones too.
    pub packages: Vec<Placed>,
}

/// A module's entry in the lock file that was renewed or dropped.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PinChange {
    /// The address, with its constraint after it in brackets.
    pub pin: String,
    /// What is different in its package; `None` if the entry was dropped.
    pub change: Option<Change>,
}

/// A target or root that could not be filled or removed.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Failed {
    /// The target, relative to the project.
    #[serde(serialize_with = "crate::text::serialize_path")]
    pub dest: PathBuf,
    /// Why.
    pub error: Error,
}

impl SyncOptions {
    /// The default checkout, and a lock file that may change.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets how targets are filled.
    pub fn checkout(self, checkout: CheckoutOptions) -> Self {
        Self { checkout, ..self }
    }

    /// Fails rather than change the lock file.
    pub fn locked(self, locked: bool) -> Self {
        Self { locked, ..self }
    }

    /// Leaves nothing in a target but its tree: files that `cas` did not place are deleted, and
    /// changed ones overwritten. A git clone is never touched.
    pub fn exact(self, exact: bool) -> Self {
        Self { exact, ..self }
    }

    /// Reports what would change. It fetches into the store, and touches no target and no lock file.
    pub fn dry_run(self, dry_run: bool) -> Self {
        Self { dry_run, ..self }
    }

    /// Installs modules for this program, whichever `cas.toml` names.
    pub fn tool(self, tool: Option<Tool>) -> Self {
        Self { tool, ..self }
    }

    pub(super) fn for_targets(self) -> CheckoutOptions {
        CheckoutOptions { exact: self.exact, dry_run: self.dry_run, ..self.checkout }
    }
}
