//! Repositories made and served by the real git.

mod backend;
mod repo;
mod server;

use std::path::Path;
use std::process::Command;

pub use backend::GitBackend;
pub use repo::Repo;
pub use server::{GitDaemon, GitServer};

/// `git`, to run in `directory` with no user or system configuration and a fixed identity.
pub fn git(directory: impl AsRef<Path>) -> Command {
    let mut git = crate::isolated("git");
    git.current_dir(directory)
        .env("GIT_CONFIG_GLOBAL", "/dev/null")
        .env("GIT_TERMINAL_PROMPT", "0");
    for role in ["AUTHOR", "COMMITTER"] {
        git.env(format!("GIT_{role}_NAME"), "Test");
        git.env(format!("GIT_{role}_EMAIL"), "test@example.com");
    }
    git
}

/// Whether it asks a git server for objects, and not only for refs.
pub fn wants_pack(request: &crate::Request) -> bool {
    String::from_utf8_lossy(&request.body).contains("want ")
}
