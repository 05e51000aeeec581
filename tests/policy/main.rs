//! Policy as its administrator meets it: each rule, the audit log, and `cas policy`.

mod arrivals;
mod audit;
mod commands;
mod files;
mod guide;
mod interop;
mod leftovers;
mod modules;
mod rules;

use cas_testkit::{GitServer, Outcome, Reply, Request, Server, World};
use serde_json::{Value, json};

const CAS: &str = env!("CARGO_BIN_EXE_cas");

/// A world whose commands obey its `policy.toml`, which starts out empty.
fn world() -> World {
    let world = World::new(CAS);
    let policy = world.write("policy.toml", "");
    world.with_env("CAS_POLICY", policy)
}

/// Makes `rules` the policy, and has it log to `log`.
fn set_policy(world: &World, rules: &str) {
    world.write("policy.toml", format!("audit.log = '{}'\n{rules}", world.path("log").display()));
}

/// The lines of one kind in `log`.
fn logged(world: &World, kind: &str) -> Vec<Value> {
    let parse = |line| serde_json::from_str::<Value>(line).unwrap();
    world.read("log").lines().map(parse).filter(|line| line["kind"] == kind).collect()
}

fn last_source(world: &World) -> Value {
    logged(world, "source").pop().unwrap()
}

fn file(_: &Request) -> Reply {
    Reply::ok("").header("ETag", "\"1\"")
}

/// A git server with the repositories `ours` and `theirs`, each with a `file` that holds its name,
/// and `ours-outer`, which has `theirs` as a submodule.
struct Forge {
    server: GitServer,
    /// The one commit of `theirs`.
    commit: String,
}

impl Forge {
    fn new() -> Self {
        let server = GitServer::http();
        let [_, commit] = ["ours", "theirs"]
            .map(|name| server.repo(name).write("file", name).write("main.tf", "").commit("first"));
        server
            .repo("ours-outer")
            .write("main.tf", "")
            .submodule("inner", "../theirs", &commit)
            .commit("first");
        Self { server, commit }
    }

    fn url(&self, name: &str) -> String {
        self.server.url(&format!("/{name}"))
    }

    fn source(&self, name: &str) -> String {
        format!("git::{}", self.url(name))
    }

    /// The commit of `theirs`, asked of any repository.
    fn pinned(&self, name: &str) -> String {
        format!("{}?ref={}", self.source(name), self.commit)
    }
}
