//! The getter SDK with the host played in memory, so that getters' parsers run natively. What is
//! defined here hides the SDK's own.

pub mod hash;
pub mod http;
pub mod memory;
#[path = "../../../plugins/sdk/src/sink.rs"]
pub mod sink;

use std::fmt;
use std::sync::LazyLock;

pub use cas_getter::*;
use tempfile::TempDir;

/// Where the SDK's `sink` looks for the host.
mod host {
    pub use crate::memory as sink;
}

/// Words for the user, which nobody reads.
pub mod report {
    /// Does nothing.
    pub fn progress(_phase: &str, _done: u64, _total: Option<u64>) {}

    /// Does nothing.
    pub fn warn(_message: &str) {}
}

/// Displays as the path of a temporary directory.
pub struct StateDir(LazyLock<TempDir>);

/// The state directory.
pub static STATE_DIR: StateDir = StateDir(LazyLock::new(|| TempDir::new().unwrap()));

impl fmt::Display for StateDir {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.path().display().fmt(f)
    }
}

/// The state directory's path.
pub fn state_dir() -> std::path::PathBuf {
    STATE_DIR.0.path().into()
}
