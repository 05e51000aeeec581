//! A repository to fetch from.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::stdout_of;

/// 2020-01-01, the date of every first commit.
const EPOCH: u64 = 1_577_836_800;

/// A repository with a work tree, on branch `main`. The same steps give the same ids.
pub struct Repo {
    path: PathBuf,
    commits: AtomicU64,
}

impl Repo {
    /// Makes an empty SHA-1 repository.
    pub fn init(path: impl Into<PathBuf>) -> Self {
        Self::with_format(path.into(), "sha1")
    }

    /// Makes an empty SHA-256 repository.
    pub fn init_sha256(path: impl Into<PathBuf>) -> Self {
        Self::with_format(path.into(), "sha256")
    }

    fn with_format(path: PathBuf, format: &str) -> Self {
        fs::create_dir_all(&path).unwrap();
        let repo = Self { path, commits: AtomicU64::new(0) };
        repo.git(&["init", "--template=", "--initial-branch=main", "--object-format", format]);
        // Background maintenance would outlive the test.
        repo.config("gc.auto", "0").config("maintenance.auto", "false");
        repo
    }

    /// The work tree.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// `git`, to run here. Each commit is a minute later than the last.
    pub fn command(&self) -> Command {
        let date = format!("{} +0000", EPOCH + 60 * self.commits.load(Ordering::SeqCst));
        let mut git = super::git(&self.path);
        git.env("GIT_AUTHOR_DATE", &date).env("GIT_COMMITTER_DATE", &date);
        git
    }

    /// Runs git, which must succeed, and returns its output, trimmed.
    #[track_caller]
    pub fn git(&self, arguments: &[&str]) -> String {
        self.git_with_input(arguments, b"")
    }

    /// [`Self::git`] with standard input, for `hash-object`, `mktree` and `fast-import`.
    #[track_caller]
    pub fn git_with_input(&self, arguments: &[&str], input: &[u8]) -> String {
        String::from_utf8_lossy(&stdout_of(self.command().args(arguments), input)).trim().into()
    }

    /// Sets a value in the repository's configuration.
    pub fn config(&self, key: &str, value: &str) -> &Self {
        self.git(&["config", key, value]);
        self
    }

    /// Writes a file.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> &Self {
        crate::write(self.path.join(path), content);
        self
    }

    /// Writes a file that may be run.
    pub fn executable(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> &Self {
        crate::write_executable(self.path.join(path), content);
        self
    }

    /// Makes a symbolic link.
    pub fn symlink(&self, path: impl AsRef<Path>, target: impl AsRef<Path>) -> &Self {
        crate::symlink(self.path.join(path), target);
        self
    }

    /// Removes a tracked file or directory.
    pub fn remove(&self, path: &str) -> &Self {
        self.git(&["rm", "-rf", "--", path]);
        self
    }

    /// Records `commit` at `path`, with no entry in `.gitmodules`.
    pub fn gitlink(&self, path: &str, commit: &str) -> &Self {
        // Without its directory, the next `git add` would take the link for deleted.
        fs::create_dir_all(self.path.join(path)).unwrap();
        self.git(&["update-index", "--add", "--cacheinfo", "160000", commit, path]);
        self
    }

    /// Records a submodule, named after its path, without fetching it.
    pub fn submodule(&self, path: &str, url: &str, commit: &str) -> &Self {
        for (key, value) in [("path", path), ("url", url)] {
            self.git(&["config", "--file=.gitmodules", &format!("submodule.{path}.{key}"), value]);
        }
        self.gitlink(path, commit)
    }

    /// Commits the whole work tree, and returns the commit's id.
    pub fn commit(&self, message: &str) -> String {
        self.git(&["add", "--all", "--force"]);
        self.git(&["commit", "--allow-empty", "--message", message]);
        self.commits.fetch_add(1, Ordering::SeqCst);
        self.rev_parse("HEAD")
    }

    /// Gives HEAD a lightweight tag.
    pub fn tag(&self, name: &str) -> &Self {
        self.git(&["tag", "--force", name]);
        self
    }

    /// Gives `target`, which may be a tag itself, an annotated tag.
    pub fn annotated_tag(&self, name: &str, target: &str) -> &Self {
        self.git(&["tag", "--force", "--annotate", "--message", name, name, target]);
        self
    }

    /// Starts a branch at HEAD, and switches to it.
    pub fn branch(&self, name: &str) -> &Self {
        self.git(&["switch", "--force-create", name]);
        self
    }

    /// Switches to a branch.
    pub fn switch(&self, name: &str) -> &Self {
        self.git(&["switch", name]);
        self
    }

    /// The id that a name stands for.
    pub fn rev_parse(&self, name: &str) -> String {
        self.git(&["rev-parse", "--verify", name])
    }
}
