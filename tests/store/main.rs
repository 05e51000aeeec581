//! Looking after a store and sharing it: verify, gc, bundles, the remote cache, and faults.

mod bucket;
mod bundles;
mod faults;
mod format;
mod interop;
mod neighbours;
mod power;
mod power_cuts;
mod records;
mod remote;
mod small;
mod space;
mod turns;
mod upkeep;

use std::fs;
use std::path::{Path, PathBuf};

use cas_testkit::{Disk, GitServer, Repo, Snapshot, World, noise};
use serde_json::Value;

fn world() -> World {
    World::new(env!("CARGO_BIN_EXE_cas"))
}

/// A world with its store, its records and its targets on `disk`.
fn world_on(disk: &Disk) -> World {
    World::within(env!("CARGO_BIN_EXE_cas"), disk.path())
}

/// A server with one repository, in which `v1` and `v2` differ only in the file `big`.
struct Origin {
    server: GitServer,
    repo: Repo,
}

impl Origin {
    const BIG: usize = 100_000;

    fn new() -> Self {
        let server = GitServer::http();
        let repo = server.repo("r.git");
        repo.write("sub/main.tf", "shared").executable("run", "echo").write("empty", "");
        repo.symlink("link", "run");
        for version in 1..=2 {
            repo.write("big", noise(version, Self::BIG)).commit("next");
            repo.tag(&format!("v{version}"));
        }
        Self { server, repo }
    }

    fn at(&self, reference: &str) -> String {
        self.server.url(&format!("/r.git?ref={reference}"))
    }

    /// What `v2` holds.
    fn tree(&self) -> Snapshot {
        Snapshot::of(self.repo.path())
    }

    /// A synced project: all of `v2` in `whole`, and a directory of it in `part`.
    fn project(&self, flags: &[&str]) -> World {
        let (world, part) = (world(), self.server.url("/r.git//sub?ref=v2"));
        world.write("cas.toml", format!("[sources]\nwhole = '{}'\npart = '{part}'", self.at("v2")));
        world.run(["sync"].iter().chain(flags)).success();
        world
    }

    #[track_caller]
    fn assert_synced(&self, world: &World) {
        world.snapshot("whole").assert_eq(&self.tree());
        world.snapshot("part").assert_eq(&Snapshot::from_files(&[("main.tf", "shared")]));
    }
}

/// Another machine, with only a project's two files.
fn colleague(of: &World) -> World {
    let world = world();
    for file in ["cas.toml", "cas.lock"] {
        world.write(file, of.read(file));
    }
    world
}

fn info(world: &World) -> Value {
    world.run(["store", "info", "--json"]).json()
}

/// Every file beneath a directory, in order. Those that vanish meanwhile are left out.
fn files_in(directory: &Path) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(directory).sort_by_file_name().into_iter().flatten();
    entries.filter(|entry| entry.file_type().is_file()).map(|entry| entry.into_path()).collect()
}

fn blob(world: &World, content: impl AsRef<[u8]>) -> PathBuf {
    let hex = blake3::hash(content.as_ref()).to_hex();
    world.store().join("blobs").join(&hex[..2]).join(&hex[2..])
}

/// Changes a byte in place and keeps the mode and mtime, as a failing disk would.
fn rot(file: &Path) {
    overwrite(file, &[!fs::read(file).unwrap()[0]]);
}

/// Writes over the start of a file, and keeps its mode and mtime.
fn overwrite(file: &Path, bytes: &[u8]) {
    use std::os::unix::fs::{FileExt, PermissionsExt};
    let before = file.metadata().unwrap();
    fs::set_permissions(file, fs::Permissions::from_mode(0o644)).unwrap();
    let open = fs::File::options().write(true).open(file).unwrap();
    open.write_all_at(bytes, 0).unwrap();
    open.set_modified(before.modified().unwrap()).unwrap();
    open.set_permissions(before.permissions()).unwrap();
}
