//! Policy holds on every path to a source, hit or miss. `tests/net` has the rules for connections.

use std::fs;

use cas_testkit::{GitDaemon, GitServer, Repo};

use super::*;

/// Fetches with a store that is empty and with one that holds the source, as a plain request and
/// through a lock file, and asserts that `rules` deny each for `rule`.
#[track_caller]
fn assert_always_denied(mut world: World, source: &str, rules: &str, rule: &str) {
    let denied = |outcome: Outcome| _ = outcome.failure(4).stderr_has(&format!("`{rule}`"));
    world.write("cas.toml", format!("sources.locked = '{source}'"));
    set_policy(&mut world, rules);
    denied(world.get(source, "out"));

    set_policy(&mut world, "");
    world.run(["sync"]).success();
    fs::remove_dir_all(world.path("locked")).unwrap();
    set_policy(&mut world, rules);
    denied(world.get(source, "out"));
    denied(world.get_with(source, "out", &["--offline"]));
    denied(world.run(["sync", "--locked", "--offline"]));
    assert!(!world.path("out").exists() && !world.path("locked").exists());
}

fn allow(table: &str, item: &str) -> String {
    format!("{table}.allow = ['{item}']")
}

#[test]
fn a_denial_names_the_rule_and_the_line_that_would_allow_it() {
    let (mut world, server) = (world(), Server::http(file));
    set_policy(&mut world, &allow("sources", &server.url("/ours/*")));
    insta::assert_snapshot!(world.get(&server.url("/theirs/a?token=1"), "out"), @r#"
    exit code: 4
    --- stderr
    error: http://127.0.0.1:[PORT]/theirs/a?token=***: http://127.0.0.1:[PORT]/theirs/a is denied by `sources.allow` in [TMP]/policy.toml
    help: add "http://127.0.0.1:[PORT]/theirs/a" to `allow` under [sources]
    "#);
    world.run(["probe", &server.url("/theirs/a")]).failure(4);
    assert_eq!(server.connections(), 0);
    world.get(&server.url("/ours/a"), "out").success();
}

#[test]
fn sources_and_getters_are_judged_on_hits() {
    let server = Server::http(file);
    for (table, allowed) in [("sources", &*server.url("/ours/*")), ("getters", "git")] {
        let (rules, rule) = (allow(table, allowed), format!("{table}.allow"));
        assert_always_denied(world(), &server.url("/theirs/a"), &rules, &rule);
    }
}

#[test]
fn submodules_are_judged() {
    let server = GitServer::http();
    let commit = server.repo("theirs").write("file", "content").commit("first");
    server.repo("ours").submodule("inner", "../theirs", &commit).commit("first");
    let (url, rule) = (server.url("/ours"), "sources.allow");
    assert_always_denied(world(), &format!("git::{url}"), &allow("sources", &url), rule);
}

#[test]
fn the_target_of_a_redirect_is_judged() {
    let server = Server::http(file);
    for path in ["/file", "/file?signature=1"] {
        let source = trick("redirect", &[("to", &server.url(path))]);
        for (table, allowed) in [("sources", "rogue:///*"), ("getters", &digest(ROGUE))] {
            let (rules, rule) = (allow(table, allowed), format!("{table}.allow"));
            assert_always_denied(with_rogue(), &source, &rules, &rule);
        }
    }
}

#[test]
fn limits_hold_on_hits() {
    let server = GitServer::http();
    server.repo("r").write("a/b/c", "content").write("d", "content").commit("first");
    let (mut world, source) = (world(), format!("git::{}", server.url("/r")));
    world.get(&source, "first").success();
    for limit in ["files = 1", "bytes = 10", "depth = 2"] {
        set_policy(&mut world, &format!("limits.{limit}"));
        let name = limit.split(' ').next().unwrap();
        world.get(&source, "out").failure(4).stderr_has(&format!("(limits.{name})"));
    }
}

#[test]
fn an_added_getter_is_allowed_by_its_digest_and_not_by_its_name() {
    let (mut world, source) = (with_rogue(), trick("behave", &[]));
    set_policy(&mut world, &allow("getters", "rogue"));
    let line = format!("add \"{}\" to `allow` under [getters]", digest(ROGUE));
    world.get(&source, "out").failure(4).stderr_has(&line);
    add(&world, "rogue.wasm").failure(4).stderr_has(&line);
    world.run(["plugin", "check", "rogue.wasm", &source]).failure(4).stderr_has(&line);
    set_policy(&mut world, &allow("getters", &digest(ROGUE)));
    world.get(&source, "out").success();
}

#[test]
fn a_locked_tree_needs_no_getter_but_the_one_that_gave_it_is_judged() {
    let mut world = with_rogue();
    world.write("cas.toml", format!("sources.out = '{}'", trick("behave", &[])));
    world.run(["sync"]).success();
    world.run(["plugin", "remove", "rogue"]).success();
    let own = digest(ROGUE);
    for rules in [
        String::new(),
        "sources.allow = ['rogue:///*']".into(),
        format!("getters.allow = ['{own}']"),
    ] {
        set_policy(&mut world, &rules);
        world.sh("rm -rf out");
        assert_eq!(world.run(["sync", "--locked", "--json"]).json()["cache"], "hit");
        assert_eq!(world.snapshot("out").paths(), ["first"]);
        world.run(["policy", "check"]).success();
    }
    world.sh("rm -rf out");
    for (rules, code, message) in [
        ("sources.deny = ['rogue:///*']".into(), 4, "`sources.deny`"),
        ("getters.allow = ['git']".into(), 2, "no record that it came from"),
        (format!("getters.deny = ['{own}']"), 2, "no record that it came from"),
    ] {
        set_policy(&mut world, &rules);
        world.run(["sync", "--locked"]).failure(code).stderr_has(message);
        assert!(!world.path("out").exists());
    }
}

#[test]
fn policy_narrows_a_manifest_and_the_log_says_so() {
    let (mut world, own, other) = (with_rogue(), Server::http(file), Server::http(file));
    set_policy(&mut world, &allow("network", &own.url("")));
    let url = listed(&other, &format!("/?token={SECRET}"));
    let source = trick_at(&own, "get-regardless", &[("url", &url)]);
    world.get_with(&source, "out", &["--audit-log", "log"]).failure(4).stderr_has("network.allow");
    let line: serde_json::Value =
        serde_json::from_str(world.read("log").lines().next().unwrap()).unwrap();
    assert_eq!([&line["getter"], &line["decision"]], ["rogue", "denied"]);
    assert_eq!(other.connections(), 0);
    world.assert_not_stored(SECRET, &[]);
}

#[test]
fn checksum_files_lfs_servers_and_pipes_are_judged() {
    let (mut world, own, other) = (world(), GitServer::http(), Server::http(file));
    let pointer =
        format!("version https://git-lfs.github.com/spec/v1\noid sha256:{:064}\nsize 1\n", 0);
    own.repo("r")
        .write(".lfsconfig", format!("[lfs]\nurl = {}\n", other.url("/lfs")))
        .write(".gitattributes", "*.bin filter=lfs\n")
        .write("a.bin", pointer)
        .commit("first");
    let (files, daemon) = (Server::http(file), GitDaemon::start(own.root()));
    set_policy(&mut world, &format!("network.allow = ['{}', '{}']", own.url(""), files.url("")));
    for (source, denied) in [
        (format!("{}?checksum=file:{}", files.url("/a"), other.url("/sums")), other.url("")),
        (format!("git::{}", own.url("/r")), other.url("")),
        (daemon.url("/r"), daemon.url("")),
    ] {
        let message = format!("{denied} is denied by `network.allow`");
        world.get(&source, "out").failure(4).stderr_has(&message);
    }
    assert_eq!(other.connections(), 0);
}

#[test]
fn local_sources_are_judged() {
    let mut world = world();
    Repo::init(world.path("repo")).write("file", "content").commit("first");
    let sources = ["./repo", "./repo/file", "git::./repo"];
    set_policy(&mut world, "sources.allow = []");
    sources.iter().for_each(|source| _ = world.get(source, "out").failure(4));
    let rules = allow("sources", &format!("file://{}/*", world.root().display()));
    set_policy(&mut world, &rules);
    sources.iter().for_each(|source| _ = world.get(source, "out").success());
}

#[test]
fn under_an_allowlist_only_an_allowed_remote_vouches_for_a_commit() {
    let (mut world, server) = (world(), GitServer::http());
    let commit = server.repo("theirs").write("file", "theirs").commit("first");
    server.repo("ours").write("file", "ours").commit("first");
    server.repo("ours-too").write("file", "theirs").commit("first");
    let source = |name: &str| format!("git::{}/{name}?ref={commit}", server.url(""));
    world.get(&source("theirs"), "first").success();
    assert_eq!(world.get(&source("ours"), "second").json()["cache"], "hit");

    set_policy(&mut world, &allow("sources", &server.url("/ours*")));
    world.get(&source("ours"), "out").failure(1);
    for cache in ["miss", "hit"] {
        assert_eq!(world.get(&source("ours-too"), "out").json()["cache"], cache);
    }
}

#[test]
fn require_pinned_takes_a_commit_a_checksum_or_a_lock_entry() {
    let (mut world, git, files) = (world(), GitServer::http(), Server::http(|_| Reply::ok("")));
    let repo = git.repo("r");
    let (commit, source) =
        (repo.write("file", "1").commit("first"), format!("git::{}", git.url("/r")));
    repo.tag("v1.0.0");
    world.write("cas.toml", format!("sources.locked = '{source}?ref=main'"));
    world.run(["sync"]).success();

    set_policy(&mut world, "sources.require-pinned = true");
    let refs = ["main", "v1.0.0", &commit[..12]].map(|name| format!("{source}?ref={name}"));
    for unpinned in refs.iter().chain([&files.url("/empty")]) {
        world.get(unpinned, "out").failure(4).stderr_has("`sources.require-pinned`");
    }
    world.run(["update"]).failure(4);

    world.get(&format!("{source}?ref={commit}"), "out").success();
    let md5_of_nothing = "d41d8cd98f00b204e9800998ecf8427e";
    world.get(&files.url(&format!("/empty?checksum=md5:{md5_of_nothing}")), "out").success();
    fs::remove_dir_all(world.store()).unwrap();
    fs::remove_dir_all(world.path("locked")).unwrap();
    world.run(["sync", "--locked"]).success();
}

#[test]
fn a_faulty_policy_is_an_error_that_names_its_line() {
    let mut world = world();
    for (rules, message) in [
        ("[sources]\nalow = []", "unknown field `alow`"),
        ("\n[source]", "unknown field `source`"),
        ("[sources]\nallow = ['github.com/acme/*']", "is not a pattern"),
        ("[network]\nallow = ['https://example.com/path']", "has a path"),
        ("[getters]\nallow = ['blake3:123']", "is not a digest"),
        ("[limits]\ntime = 'soon'", "duration"),
        ("[limits]\nfiles = -1", "-1"),
    ] {
        set_policy(&mut world, rules);
        world.get("./home", "out").failure(2).stderr_has("policy.toml:2").stderr_has(message);
    }
    world.get_with("./home", "out", &["--policy", "absent.toml"]).failure(2);
}
