//! Machines that offer little: no home, nothing writable, and no root.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use cas_testkit::{GitServer, stdout_of};
use rustix::process::geteuid;
use tempfile::TempDir;

use super::*;

const NOBODY: u32 = 65534;

/// A world whose commands are bound by file permissions, as root's are not.
struct Plain {
    world: World,
    _binary: TempDir,
}

impl Plain {
    fn new() -> Self {
        // Another user may have no way into the build directory.
        let directory = tempfile::tempdir().unwrap();
        fs::set_permissions(&directory, fs::Permissions::from_mode(0o755)).unwrap();
        let binary = directory.path().join("cas");
        if fs::hard_link(CAS, &binary).is_err() {
            // Were this process to write it, a concurrent fork could keep it busy.
            stdout_of(Command::new("cp").arg(CAS).arg(&binary), b"");
        }
        let world = World::new(binary);
        world.write("rogue.wasm", ROGUE);
        if geteuid().is_root() {
            stdout_of(world.command("chown").args(["-R", &format!("{NOBODY}:{NOBODY}"), "."]), b"");
        }
        Self { world, _binary: directory }
    }

    fn cas(&self, arguments: &[&str]) -> Command {
        let mut command = self.world.cas(arguments);
        if geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    fn run(&self, arguments: &[&str]) -> Outcome {
        Outcome::of(&mut self.cas(arguments))
    }

    fn make_read_only(&self, path: &str) {
        stdout_of(self.world.command("chmod").args(["-R", "a-w", path]), b"");
    }
}

/// A server, and the address of a repository with a plain file and a script.
fn repository() -> (GitServer, String) {
    let server = GitServer::http();
    server.repo("r").write("file", "content").executable("run", "#!/bin/sh").commit("first");
    let source = format!("git::{}", server.url("/r"));
    (server, source)
}

#[test]
fn without_a_home() {
    let (plain, (server, source)) = (Plain::new(), repository());
    let run = |arguments: &[&str]| {
        Outcome::of(plain.cas(arguments).env_remove("HOME").env_remove("CAS_STORE"))
    };
    for cache in ["miss", "hit"] {
        assert_eq!(run(&["get", "--json", &source, "out"]).json()["cache"], cache);
    }
    cas_testkit::assert_same_tree(plain.world.path("out"), server.root().join("r"));
    run(&["plugin", "list"]).success().stdout_has("git");
    run(&["plugin", "add", "rogue.wasm"]).failure(1).stderr_has("set HOME or XDG_DATA_HOME");
    assert!(plain.world.snapshot("home").paths().is_empty());
}

#[test]
fn with_a_read_only_store() {
    let (plain, (server, source)) = (Plain::new(), repository());
    plain.run(&["get", &source, "first"]).success();
    plain.make_read_only("store");
    let before = plain.world.snapshot("store");

    for (dest, flag) in [("probed", "--refresh"), ("offline", "--offline"), ("own", "--mutable")] {
        assert_eq!(plain.run(&["get", "--json", flag, &source, dest]).json()["cache"], "hit");
        cas_testkit::assert_same_tree(plain.world.path(dest), server.root().join("r"));
    }
    server.repo("new").write("file", "other").commit("first");
    let absent = format!("git::{}", server.url("/new"));
    plain.run(&["get", &absent, "new"]).failure(1).stderr_has("needs a writable store");
    plain.run(&["get", "--offline", &absent, "new"]).failure(3);
    plain.world.snapshot("store").assert_eq(&before);
}

#[test]
fn with_an_unwritable_home_and_so_no_code_cache() {
    let plain = Plain::new();
    let getter = format!("rogue = {{ source = './rogue.wasm', digest = '{}' }}", digest(ROGUE));
    plain.world.write("cas.toml", format!("getters.{getter}\nsources.out = 'rogue:///behave'"));
    plain.make_read_only("home");
    plain.run(&["sync"]).success();
    assert_eq!(plain.world.snapshot("out").paths(), ["first"]);
    assert!(plain.world.snapshot("home").paths().is_empty());
}

#[test]
fn compiled_code_is_kept_outside_the_store_and_only_where_no_one_else_can_write() {
    let plain = Plain::new();
    let code = plain.world.path("home/.cache/cas/code");
    let compiles = || {
        let outcome = plain.run(&["get", "-v", "rogue:///behave", "out"]);
        outcome.success().stderr.contains("compile")
    };
    plain.run(&["plugin", "add", "rogue.wasm"]).success();
    assert_eq!(fs::read_dir(&code).unwrap().count(), 1);
    assert!(!compiles());
    fs::set_permissions(&code, fs::Permissions::from_mode(0o777)).unwrap();
    assert!(compiles());
}
