//! The configuration file, and its mirror rules.

use super::*;

#[test]
fn a_file_saved_on_windows_works() {
    let server = guarded(format!("Bearer {SECRET}"));
    let origin = server.url("/").to_uppercase();
    let world = configured(&format!("\u{feff}[origins.\"{origin}\"]\r\ntoken = \"{SECRET}\"\r\n"));
    assert_fetches(&world, &server.url("/file.txt"));
}

#[test]
fn mistakes_name_their_line_and_keep_secrets() {
    let server = Server::http(file);
    for (config, complaint) in [
        ("[network]\nretry = 1", "unknown field `retry`"),
        ("\n[origin]", "unknown field `origin`"),
        ("[network]\nstall-timeout = 'soon'", "expected a duration"),
        ("[network]\nstall-timeout = '0s'", "longer than zero"),
        ("[network]\nconnections-per-host = 0", "nonzero"),
        ("\n[origins.'example.com']", "expected an origin"),
        ("\n[origins.'https://example.com/path']", "expected an origin"),
        ("[origins]\n'https://example.com' = 'SECRET'", "invalid type"),
        ("[origins.'https://example.com']\ntoken = { variable = 'SECRET' }", "env ="),
        ("[origins.'https://example.com']\ntoken = SECRET", "quoted"),
        ("[origins.'https://example.com']\nheaders = { 'a b' = 'SECRET' }", "header name"),
        ("[mirrors]\n'github.com/' = 'https://example.com/'", "start of a URL"),
    ] {
        configured(&config.replace("SECRET", SECRET))
            .get(&server.url("/file.txt"), "out")
            .failure(2)
            .stderr_has("config.toml:2: ")
            .stderr_has(complaint)
            .never_says(SECRET);
    }
    assert_eq!(server.connections(), 0);
}

#[test]
fn a_named_file_must_exist() {
    let server = Server::http(file);
    let world = world().with_env("CAS_CONFIG", "missing.toml");
    world.get(&server.url("/file.txt"), "out").failure(2).stderr_has("missing.toml");
}

#[test]
fn a_mirror_gets_the_query_but_not_the_login() {
    let (origin, mirror) = (Server::http(file), Server::http(file));
    let rule = format!("[mirrors]\n'{}' = '{}'", origin.url("/"), mirror.url("/cache/"));
    assert_fetches(&configured(&rule), &with_login(&origin.url("/file.txt?v=1"), SECRET));

    assert_eq!(origin.connections(), 0);
    assert!(mirror.requests().iter().all(|request| request.target == "/cache/file.txt?v=1"));
    assert_eq!(sent(&mirror, "authorization"), [""]);
}

#[test]
fn mirror_rules_reach_submodules() {
    let (origin, mirror) = (Server::http(file), GitServer::http());
    let commit = publish(&mirror, "sub");
    mirror.repo("top").submodule("sub", &origin.url("/sub"), &commit).commit("first");
    let world = configured(&format!("[mirrors]\n'{}' = '{}'", origin.url(""), mirror.url("")));

    world.get(&format!("git::{}", origin.url("/top")), "out").success();
    assert_eq!(world.read("out/sub/file.txt"), CONTENT);
    assert_eq!(origin.connections(), 0);
}
