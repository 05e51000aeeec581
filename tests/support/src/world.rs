//! A user's machine in a temporary directory.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::{Ca, Outcome, Snapshot, files_containing, isolated};

/// A working directory with its own `home/`, `store/` and `tmp/`, and an environment that holds
/// nothing of the developer's but `PATH`. Relative paths are relative to it.
pub struct World {
    binary: PathBuf,
    root: PathBuf,
    variables: BTreeMap<OsString, OsString>,
    _directory: TempDir,
}

impl World {
    /// The variable that names a program to test in place of the one that Cargo built.
    pub const OTHER_BINARY: &str = "CAS_TEST_BINARY";

    /// A world in which to run `binary`, normally `env!("CARGO_BIN_EXE_cas")`.
    pub fn new(binary: impl Into<PathBuf>) -> Self {
        Self::within(binary, std::env::temp_dir())
    }

    /// A world beneath `parent`, such as a [`Disk`](crate::Disk)'s path. Drop it before the disk.
    pub fn within(binary: impl Into<PathBuf>, parent: impl AsRef<Path>) -> Self {
        let directory = TempDir::with_prefix_in("cas-test-", parent).unwrap();
        let root = directory.path().canonicalize().unwrap();
        for name in ["home", "tmp"] {
            fs::create_dir(root.join(name)).unwrap();
        }
        let variables = [("HOME", "home"), ("TMPDIR", "tmp"), ("CAS_STORE", "store")];
        let variables = variables.map(|(name, path)| (name.into(), root.join(path).into()));
        // No program may ask the metadata service of the machine that runs the tests.
        let switches = ["AWS_EC2_METADATA_DISABLED", "NO_GCE_CHECK"];
        let switches = switches.map(|name| (name.into(), "true".into()));
        let variables = variables.into_iter().chain(switches).collect();
        let binary = std::env::var_os(Self::OTHER_BINARY).map_or_else(|| binary.into(), Into::into);
        Self { binary, root, variables, _directory: directory }
    }

    /// Sets a variable for every later command.
    pub fn set_env(&mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> &mut Self {
        self.variables.insert(name.into(), value.into());
        self
    }

    /// [`Self::set_env`], for a world being built.
    pub fn with_env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.set_env(name, value);
        self
    }

    /// Makes `cas`, git and Go programs trust this authority.
    pub fn trusting(self, ca: &Ca) -> Self {
        let file = self.write("ca.pem", ca.pem());
        self.with_env("SSL_CERT_FILE", &file).with_env("GIT_SSL_CAINFO", &file)
    }

    /// The working directory.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The absolute form of a path.
    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.root.join(path)
    }

    /// `$HOME`.
    pub fn home(&self) -> PathBuf {
        self.path("home")
    }

    /// `$CAS_STORE`, as first set.
    pub fn store(&self) -> PathBuf {
        self.path("store")
    }

    /// Writes a file and its parents, and returns its absolute path.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        crate::write(self.path(&path), content);
        self.path(path)
    }

    /// [`Self::write`] for a file that may be run.
    pub fn write_executable(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        crate::write_executable(self.path(&path), content);
        self.path(path)
    }

    /// The text in a file.
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        String::from_utf8_lossy(&crate::read(&self.path(path))).into()
    }

    /// What a directory holds.
    pub fn snapshot(&self, path: impl AsRef<Path>) -> Snapshot {
        Snapshot::of(self.path(path))
    }

    /// Any program, set to run in this world.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = isolated(program);
        command.current_dir(&self.root).envs(&self.variables);
        command
    }

    /// `cas` with these arguments, to spawn or to pass to [`Outcome::of`].
    pub fn cas(&self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Command {
        let mut command = self.command(&self.binary);
        command.args(arguments);
        command
    }

    /// Runs `cas` to its end, in a shell that first runs `prelude`, such as `umask 077`.
    pub fn run_after(&self, prelude: &str, arguments: &[&str]) -> Outcome {
        let mut shell = self.command("sh");
        shell.args(["-c", &format!(r#"{prelude} && exec "$0" "$@""#)]);
        Outcome::of(shell.arg(&self.binary).args(arguments))
    }

    /// Runs a shell script that must succeed.
    #[track_caller]
    pub fn sh(&self, script: &str) {
        Outcome::of(self.command("sh").args(["-ec", script])).success();
    }

    /// Runs `cas` to its end.
    pub fn run(&self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Outcome {
        Outcome::of(&mut self.cas(arguments))
    }

    /// Runs `cas get --json SOURCE DEST`.
    pub fn get(&self, source: &str, dest: &str) -> Outcome {
        self.get_with(source, dest, &[])
    }

    /// [`Self::get`] with further flags.
    pub fn get_with(&self, source: &str, dest: &str, flags: &[&str]) -> Outcome {
        self.run(["get", "--json", source, dest].iter().chain(flags))
    }

    /// Panics if `secret` is in the name or content of any file here, but for those that the test
    /// itself put it in.
    #[track_caller]
    pub fn assert_not_stored(&self, secret: &str, except: &[&str]) {
        let mut leaks = files_containing(&self.root, secret);
        leaks.retain(|path| !except.iter().any(|allowed| path.starts_with(self.path(allowed))));
        assert!(leaks.is_empty(), "`{secret}` is stored in {leaks:#?}");
    }
}

impl Drop for World {
    /// Tests leave read-only directories, which only root could otherwise empty.
    fn drop(&mut self) {
        if fs::remove_dir_all(&self.root).is_err() {
            let _ = isolated("chmod").args(["-R", "u+rwX"]).arg(&self.root).status();
        }
    }
}
