//! Many sources at once: projects, recorded probes, offline use, shared work and the library.

mod changes;
mod clones;
mod crowds;
mod editing;
mod exact;
mod filters;
mod guide;
mod library;
mod locking;
mod manifest;
mod merges;
mod outdated;
mod probes;
mod renames;
mod restored;
mod scale;
mod status;
mod waits;

use cas_testkit::{GitServer, Outcome, Repo, World};

/// A project, and a server with one repository for it.
struct Setup {
    world: World,
    server: GitServer,
    repo: Repo,
    source: String,
}

impl Setup {
    /// The repository's file `version` holds `1`.
    fn new() -> Self {
        Self::on(GitServer::http())
    }

    fn on(server: GitServer) -> Self {
        let (repo, source) = (server.repo("r.git"), server.url("/r.git"));
        repo.write("version", "1").write("sub/main.tf", "sub").commit("first");
        Self { world: World::new(env!("CARGO_BIN_EXE_cas")), server, repo, source }
    }

    /// Writes `cas.toml`. In an address, `$` stands for the repository's.
    fn manifest<D: AsRef<str>, A: AsRef<str>>(&self, targets: &[(D, A)]) {
        let line = |(dest, address): &(D, A)| {
            format!("'{}' = '{}'\n", dest.as_ref(), address.as_ref().replace('$', &self.source))
        };
        self.world.write(
            "cas.toml",
            format!("[sources]\n{}", targets.iter().map(line).collect::<String>()),
        );
    }

    fn push(&self, version: &str) -> String {
        self.repo.write("version", version).commit(version)
    }

    fn version(&self, dest: &str) -> String {
        self.world.read(format!("{dest}/version"))
    }

    fn sync(&self, flags: &[&str]) -> Outcome {
        self.world.run(["sync"].iter().chain(flags))
    }

    /// Runs `cas` with a line's words. In one, `$` stands for the repository's address.
    fn cas(&self, line: &str) -> Outcome {
        self.world.run(line.split(' ').map(|word| word.replace('$', &self.source)))
    }

    /// Writes `cas.toml` with one target, `t`, which has these further keys.
    fn table(&self, address: &str, keys: &str) {
        let address = address.replace('$', &self.source);
        self.world.write("cas.toml", format!("[sources.t]\nsource = '{address}'\n{keys}\n"));
    }

    /// Leaves the project's two files, as on a colleague's machine.
    fn wipe(&self, directories: &[&str]) {
        for directory in directories.iter().chain(&["store", "home/.local"]) {
            std::fs::remove_dir_all(self.world.path(directory)).unwrap();
        }
    }
}
