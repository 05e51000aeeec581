//! Credentials and networks: what the host does for every getter, against scripted servers.

mod addresses;
mod config;
mod docker;
mod git;
mod git_config;
mod git_logins;
mod interop;
mod led;
mod logins;
mod policy;
mod proxies;
mod redirects;
mod resuming;
mod retries;
mod ssh;
mod tls;

use cas_testkit::{GitServer, Outcome, Reply, Request, Server, World};

const CONTENT: &str = "the content\n";

/// Found nowhere but where a test puts it.
const SECRET: &str = "hunter2-7f3a";

const CONFIG: &str = "home/.config/cas/config.toml";

fn world() -> World {
    World::new(env!("CARGO_BIN_EXE_cas"))
}

fn configured(config: &str) -> World {
    let world = world();
    world.write(CONFIG, config);
    world
}

fn file(_: &Request) -> Reply {
    Reply::ok(CONTENT).header("ETag", "\"1\"")
}

fn unauthorized() -> Reply {
    Reply::status(401).header("WWW-Authenticate", "Basic realm=\"test\"")
}

/// Serves [`file`] to those who send this `Authorization` header.
fn guarded(authorization: String) -> Server {
    Server::http(move |request| match request.header("authorization") {
        Some(sent) if sent == authorization => file(request),
        _ => unauthorized(),
    })
}

fn redirecting(to: String) -> Server {
    Server::http(move |_| Reply::redirect(302, &to))
}

fn with_login(url: &str, login: &str) -> String {
    url.replacen("://", &format!("://{login}@"), 1)
}

/// Fetches an address that ends in `file.txt`, which must hold [`CONTENT`].
#[track_caller]
fn assert_fetches(world: &World, address: &str) {
    world.get_with(address, "out", &["--refresh", "-v"]).success().never_says(SECRET);
    assert_eq!(world.read("out/file.txt"), CONTENT);
}

/// The oracle: git itself can clone a repository that holds [`CONTENT`].
#[track_caller]
fn assert_git_clones(world: &World, url: &str, directory: &str) {
    Outcome::of(world.command("git").args(["clone", url, directory])).success();
    assert_eq!(world.read(format!("{directory}/file.txt")), CONTENT);
}

/// Makes a repository with [`CONTENT`] in `file.txt`, and returns its commit.
fn publish(server: &GitServer, name: &str) -> String {
    server.repo(name).write("file.txt", CONTENT).write("name", name).commit("first")
}

/// The values that a header had in the requests since the last call, without repeats. It is empty
/// where the header was missing.
fn sent(server: &Server, header: &str) -> Vec<String> {
    let requests = server.take_requests();
    let mut values: Vec<_> =
        requests.iter().map(|request| request.header(header).unwrap_or_default().into()).collect();
    values.dedup();
    values
}

/// Writes a `cas.toml` with a target for each source.
fn project(world: &World, sources: impl IntoIterator<Item = String>) {
    let line = |(index, source)| format!("\"out/{index}\" = \"{source}\"\n");
    let lines: String = sources.into_iter().enumerate().map(line).collect();
    world.write("cas.toml", format!("[sources]\n{lines}"));
}

/// Puts a shell script first on the `PATH`.
fn install(world: &mut World, name: &str, script: &str) {
    world.write_executable(format!("bin/{name}"), format!("#!/bin/sh\n{script}\n"));
    let path = format!("{}:{}", world.path("bin").display(), std::env::var("PATH").unwrap());
    world.set_env("PATH", path);
}
