//! `cas get` and `cas probe`: output, errors, and what becomes of targets.

mod clones;
mod damage;
mod dates;
mod fragments;
mod interop;
mod interrupt;
mod link_modes;
mod machines;
mod messages;
mod reflinks;
mod sharing;
mod strays;
mod subdirs;
mod terminal;
mod umask;
mod updates;

use std::fs::{self, Metadata};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use cas_testkit::{GitServer, Repo, Snapshot, World};

fn world() -> World {
    World::new(env!("CARGO_BIN_EXE_cas"))
}

/// A repository on a server, and a user who fetches it.
struct Setup {
    world: World,
    server: GitServer,
    repo: Repo,
    source: String,
}

impl Setup {
    fn new(files: &[(&str, &str)]) -> Self {
        let server = GitServer::http();
        let (repo, source) = (server.repo("r.git"), server.url("/r.git"));
        for (path, content) in files {
            repo.write(path, content);
        }
        repo.commit("first");
        Self { world: world(), server, repo, source }
    }

    /// As [`Setup::new`], with the repository already fetched into `out`.
    fn fetched(files: &[(&str, &str)]) -> Self {
        let setup = Self::new(files);
        setup.world.get(&setup.source, "out").success();
        setup
    }

    #[track_caller]
    fn assert_holds(&self, dest: &str, files: &[(&str, &str)]) {
        self.world.snapshot(dest).assert_eq(&Snapshot::from_files(files));
    }

    fn stat(&self, path: &str) -> Metadata {
        fs::symlink_metadata(self.world.path(path)).unwrap()
    }

    fn inode(&self, path: &str) -> u64 {
        self.stat(path).ino()
    }

    /// The mtime in whole seconds, which is all that some tools compare.
    fn date(&self, path: &str) -> i64 {
        self.stat(path).mtime()
    }

    /// Commits these files in place of all others, and gives the address of that commit.
    fn release(&self, files: &[(&str, &str)]) -> String {
        self.repo.remove(".");
        for (path, content) in files {
            self.repo.write(path, content);
        }
        format!("{}?ref={}", self.source, self.repo.commit("next"))
    }

    /// Saves a file as an editor does, by replacing it.
    fn edit(&self, path: &str, content: &str) {
        fs::remove_file(self.world.path(path)).unwrap();
        self.world.write(path, content);
    }

    /// The names that `cas` has made beside the test's own directories.
    fn leftovers(&self) -> Vec<String> {
        let names = fs::read_dir(self.world.root())
            .unwrap()
            .map(|entry| entry.unwrap().file_name().into_string().unwrap());
        names.filter(|name| !["home", "store", "tmp"].contains(&name.as_str())).collect()
    }
}

fn chmod(path: impl AsRef<Path>, mode: u32) {
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
}
