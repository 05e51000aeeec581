//! What a sync is told, and what it reports.

use std::path::PathBuf;

use crate::checkout::CheckoutOptions;
use crate::error::Error;
use crate::install::Placed;

/// How a project is synced.
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct SyncOptions {
    pub(super) checkout: CheckoutOptions,
    pub(super) locked: bool,
}

/// What a sync did. One target's failure does not stop the others, so look at `failed`.
#[derive(Clone, Debug, Default)]
#[must_use]
#[non_exhaustive]
pub struct SyncReport {
    /// The targets that hold their sources, in order of name.
    pub placed: Vec<Placed>,
    /// The targets that were dropped from `cas.toml`, and are gone now.
    pub removed: Vec<PathBuf>,
    /// The targets that are as they were, as are their entries in the lock file.
    pub failed: Vec<Failed>,
}

/// A target that could not be filled or removed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Failed {
    /// The target, relative to the project.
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
}
