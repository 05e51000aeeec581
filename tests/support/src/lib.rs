//! Loopback servers, fixtures and oracles for the tests and the benchmark.
//!
//! Everything here panics on failure, since only tests call it, and cleans up when dropped.

mod daemon;
mod disk;
pub mod getters;
mod git;
mod http;
pub mod manual;
mod outcome;
mod seaweed;
mod snapshot;
mod storage;
pub mod tar;
mod world;

pub use daemon::{Daemon, free_port};
pub use disk::{CannotMount, Disk, FileSystem};
pub use git::{GitBackend, GitDaemon, GitServer, Repo, git, wants_pack};
pub use http::{Ca, Exchange, Gate, Identity, Reply, Request, Server};
pub use outcome::{Outcome, stdout_of};
pub use seaweed::Seaweed;
pub use snapshot::{Node, Snapshot, assert_same_tree, files_containing};
pub use storage::Storage;
pub use world::World;

use std::ffi::OsStr;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs};

use base64::prelude::{BASE64_STANDARD, Engine};

/// How long to wait for something that should happen at once, before calling it a hang.
const PATIENCE: Duration = Duration::from_secs(300);

/// Writes a file, making its parents.
pub fn write(path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
    let path = path.as_ref();
    path.parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| fs::write(path, content))
        .unwrap_or_else(|error| panic!("cannot write {}: {error}", path.display()));
}

/// Writes a file that may be run, making its parents.
pub fn write_executable(path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
    write(&path, content);
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

/// Makes a symbolic link at `path`, and its parents.
pub fn symlink(path: impl AsRef<Path>, target: impl AsRef<Path>) {
    fs::create_dir_all(path.as_ref().parent().expect("a link has a parent")).unwrap();
    std::os::unix::fs::symlink(target, path).unwrap();
}

/// Bytes that do not compress, the same for the same seed.
pub fn noise(seed: u64, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

/// The value of an `Authorization` header for this login.
pub fn basic_auth(user: &str, password: &str) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")))
}

fn read(path: &Path) -> Vec<u8> {
    fs::read(path).unwrap_or_else(|error| panic!("cannot read {}: {error}", path.display()))
}

/// A command that inherits nothing from the developer's environment but `PATH`.
fn isolated(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("PATH", env::var_os("PATH").unwrap_or_default());
    command.env("GIT_CONFIG_NOSYSTEM", "1").stdin(Stdio::null());
    command
}
