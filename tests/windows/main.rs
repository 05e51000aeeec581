//! The Windows binary under Wine, beside the Linux one.

mod files;
mod machine;
mod teams;

use std::process::Command;

use cas_testkit::{GitServer, Outcome, Repo, Snapshot, World};

/// A world in which `cas` is the Windows binary, and a repository for it to fetch.
struct Pc {
    world: World,
    server: GitServer,
    repo: Repo,
}

impl Pc {
    fn new() -> Self {
        assert!(std::env::var_os(World::OTHER_BINARY).is_some(), "run `cargo xtask wine`");
        let server = GitServer::http();
        Self { world: World::new(LINUX), repo: server.repo("r.git"), server }
    }

    fn source(&self) -> String {
        self.server.url("/r.git")
    }

    /// Commits these files in place of all others, and gives the address of that commit.
    fn release(&self, files: &[(&str, &str)]) -> String {
        self.repo.write("any", "").commit("before");
        self.repo.remove(".");
        files.iter().for_each(|(path, content)| _ = self.repo.write(path, content));
        format!("{}?ref={}", self.source(), self.repo.commit("next"))
    }

    /// Runs the Linux binary, with a store of its own.
    fn on_linux(&self, arguments: &[&str]) -> Outcome {
        let mut command = self.world.command(LINUX);
        Outcome::of(command.env("CAS_STORE", self.world.path("linux-store")).args(arguments))
    }

    /// A path in the world, as Windows spells it.
    fn spelled(&self, path: &str) -> String {
        format!("Z:{}", self.world.path(path).display()).replace('/', "\\")
    }

    /// Any other Windows program.
    fn wine(&self, program: &str) -> Command {
        let mut command = self.world.command("wine");
        command.env("WINEPREFIX", std::env::var_os("WINEPREFIX").unwrap());
        command.env("WINEDEBUG", "-all").env_remove("TMPDIR").arg(program);
        command
    }

    #[track_caller]
    fn assert_holds(&self, dest: &str, files: &[(&str, &str)]) {
        self.world.snapshot(dest).assert_eq(&Snapshot::from_files(files));
    }
}

const LINUX: &str = env!("CARGO_BIN_EXE_cas");
