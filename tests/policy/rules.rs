//! For each rule, a request that it refuses and one that it allows.

use cas_testkit::Ca;

use super::*;

const MD5: &str = "md5:d41d8cd98f00b204e9800998ecf8427e";
const SHA256: &str = "sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";

/// Asserts that a fetch is refused for `key`, in its message and in the log.
#[track_caller]
fn assert_denied(world: &World, source: &str, key: &str) {
    world.get(source, "denied").failure(4).stderr_has(&format!("`{key}`"));
    assert!(!world.path("denied").exists());
    let line = last_source(world);
    assert_eq!([&line["decision"], &line["rule"]], ["denied", key]);
}

#[test]
fn each_list_refuses_and_allows() {
    let (good, bad) = (Server::http(file), Server::http(file));
    let [here, there] = [good.url(""), bad.url("")];
    for (key, rules) in [
        ("sources.allow", format!("sources.allow = ['{here}']")),
        ("sources.deny", format!("sources = {{ allow = ['*'], deny = ['{there}/a*'] }}")),
        ("network.allow", format!("network.allow = ['{here}']")),
        ("network.deny", format!("network = {{ allow = ['*'], deny = ['{there}'] }}")),
        ("network.allow-private", format!("network.allow-private = ['{here}']")),
    ] {
        let world = world();
        set_policy(&world, &rules);
        assert_denied(&world, &bad.url("/a.txt"), key);
        world.get(&good.url("/a.txt"), "out").success();
    }
    assert_eq!(bad.connections(), 0);
}

#[test]
fn getters_are_allowed_and_denied() {
    let (world, forge, server) = (world(), Forge::new(), Server::http(file));
    for (key, rules) in [
        ("getters.allow", "getters.allow = ['http']"),
        ("getters.deny", "getters = { allow = ['git', 'http'], deny = ['git'] }"),
    ] {
        set_policy(&world, rules);
        assert_denied(&world, &forge.source("ours"), key);
        world.get(&server.url("/a.txt"), "out").success();
    }
}

#[test]
fn a_denied_repository_is_not_reached_by_another_spelling() {
    let (world, forge) = (world(), Forge::new());
    set_policy(&world, &format!("sources.deny = ['{}']", forge.url("theirs")));
    let spellings = ["theirs/", "theirs/.git", "%74heirs", "ours/../theirs", "theirs//file"];
    for name in spellings {
        assert_denied(&world, &forge.source(name), "sources.deny");
    }
    assert_denied(
        &world,
        &forge.source("theirs").replace("127.0.0.1", "me:pw@0x7f.1"),
        "sources.deny",
    );
    assert_eq!(forge.server.connections(), 0);
    world.get(&forge.source("ours"), "out").success();
}

#[test]
fn no_rewrite_leads_to_or_from_a_denied_repository() {
    let (mut world, forge) = (world(), Forge::new());
    let (old, theirs) = (forge.url("old"), forge.url("theirs"));
    world.set_env("CAS_CONFIG", "config.toml");
    for (config, git_config) in [
        (format!("mirrors.'{old}' = '{theirs}'"), String::new()),
        (String::new(), format!("[url \"{theirs}\"]\ninsteadOf = {old}\n")),
    ] {
        world.write("config.toml", config);
        world.write("home/.gitconfig", git_config);
        for denied in [&old, &theirs] {
            set_policy(&world, &format!("sources.deny = ['{denied}']"));
            assert_denied(&world, &forge.source("old"), "sources.deny");
        }
        set_policy(&world, &format!("sources.allow = ['{theirs}']"));
        world.get(&forge.source("old"), "out").success();
    }
    world.write("config.toml", format!("mirrors.'{old}' = '{theirs}'"));
    set_policy(&world, &format!("sources.deny = ['{old}']"));
    assert_denied(&world, &forge.source("theirs"), "sources.deny");
}

#[test]
fn a_denied_directory_is_not_reached_through_a_link_or_its_parent() {
    let world = world();
    world.write("all/secret/inner/file", "");
    world.write("all/public/file", "");
    cas_testkit::symlink(world.path("link"), "all/secret");
    set_policy(
        &world,
        &format!("sources.deny = ['file://{}']", world.path("all/secret").display()),
    );
    for source in ["./all/secret", "./all/secret/inner", "./link/inner/file", "./all", "./all//s*"]
    {
        assert_denied(&world, source, "sources.deny");
    }
    world.get("./all//public", "out").success();
}

#[test]
fn a_redirect_on_the_same_origin_is_held_to_deny_and_not_to_allow() {
    let server = Server::http(|request| match request.path() {
        "/ours/a.txt" => Reply::redirect(302, "/theirs/a.txt"),
        _ => file(request),
    });
    let (world, source) = (world(), server.url("/ours/a.txt"));
    set_policy(&world, &format!("sources.deny = ['{}']", server.url("/theirs")));
    assert_denied(&world, &source, "sources.deny");
    assert!(server.take_lines().iter().all(|line| !line.contains("theirs")));
    set_policy(&world, &format!("sources.allow = ['{}']", server.url("/ours/*")));
    world.get(&source, "out").success();
}

#[test]
fn a_denied_address_is_not_reached_by_a_name_or_used_as_a_proxy() {
    let (mut world, server, other) = (world(), Server::http(file), Server::http(file));
    let port = server.port();
    set_policy(
        &world,
        &format!("network.deny = ['http://127.0.0.1:{port}', 'http://[::1]:{port}']"),
    );
    assert_denied(&world, &format!("http://localhost:{port}/a.txt"), "network.deny");
    world.set_env("http_proxy", server.url(""));
    assert_denied(&world, &other.url("/a.txt"), "network.deny");
    assert_eq!(server.connections() + other.connections(), 0);
}

#[test]
fn denying_plain_http_leaves_a_plain_proxy_usable() {
    let (proxy, server) = (Server::http(|_| Reply::status(403)), Server::https(&Ca::new(), file));
    let world = world().with_env("all_proxy", proxy.url(""));
    set_policy(&world, "network.deny = ['http://*']");
    assert_denied(&world, &proxy.url("/a.txt"), "network.deny");
    assert_eq!(proxy.connections(), 0);
    world.get(&server.url("/a.txt"), "out").failure(1).never_says("network.deny");
    assert!(proxy.take_lines()[0].starts_with("CONNECT"));
}

#[test]
fn where_private_addresses_are_restricted_a_proxy_must_be_listed() {
    let (proxy, server) = (Server::http(file), Server::http(file));
    let (world, source) = (world().with_env("http_proxy", proxy.url("")), server.url("/a.txt"));
    set_policy(&world, &format!("network.allow-private = ['{}']", server.url("")));
    assert_denied(&world, &source, "network.allow-private");
    set_policy(&world, &format!("network.allow-private = ['{}']", proxy.url("")));
    world.get(&source, "out").success();
    assert_eq!(server.connections(), 0);
}

#[test]
fn a_private_origin_is_allowed_by_the_name_that_is_listed() {
    let (world, server) = (world(), Server::http(file));
    let named = format!("http://localhost:{}", server.port());
    set_policy(&world, &format!("network.allow-private = ['{named}']"));
    assert_denied(&world, &server.url("/a.txt"), "network.allow-private");
    world.get(&format!("{named}/a.txt"), "out").success();
}

#[test]
fn verify_tls_refuses_each_way_of_turning_the_check_off() {
    let ca = Ca::new();
    let server = GitServer::https(&ca);
    server.repo("r").write("file", "").commit("first");
    let source = format!("git::{}", server.url("/r"));
    let configured = world();
    configured.write("home/.gitconfig", "[http]\nsslVerify = false\n");
    for world in [configured, world().with_env("GIT_SSL_NO_VERIFY", "1")] {
        set_policy(&world, "network.verify-tls = true");
        let before = server.connections();
        assert_denied(&world, &source, "network.verify-tls");
        assert_eq!(server.connections(), before);
        set_policy(&world, "network.verify-tls = false");
        world.get(&source, "out").success();
    }
    let world = world().trusting(&ca);
    set_policy(&world, "network.verify-tls = true");
    world.get(&source, "out").success();
}

#[test]
fn only_the_listed_kinds_of_checksum_are_pins() {
    let (world, server) = (world(), Server::http(file));
    let source = |checksum: &str| server.url(&format!("/a.txt?checksum={checksum}"));
    set_policy(&world, "sources = { require-pinned = true, checksums = ['sha256', 'sha512'] }");
    assert_denied(&world, &server.url("/a.txt"), "sources.require-pinned");
    for weak in [MD5, &MD5[4..], &MD5.to_uppercase()] {
        assert_denied(&world, &source(weak), "sources.checksums");
    }
    world.get(&source(SHA256), "out").success();
}

#[test]
fn allow_update_lets_update_and_no_other_command_make_a_lock_file() {
    let (world, forge) = (world(), Forge::new());
    world.write("cas.toml", format!("sources.out = '{}'", forge.source("ours")));
    set_policy(&world, "sources.require-pinned = true");
    for command in ["sync", "update"] {
        world
            .run([command])
            .failure(4)
            .stderr_has("commit a cas.lock")
            .stderr_has("`allow-update = true`");
    }
    set_policy(&world, "sources = { require-pinned = true, allow-update = true }");
    world.run(["sync"]).failure(4).stderr_has("run `cas update`").never_says("allow-update");
    assert_denied(&world, &forge.source("ours"), "sources.require-pinned");
    world.run(["update"]).success();
    world.sh("rm -rf out store");
    world.run(["sync", "--locked"]).success();
}

#[test]
fn allow_shared_decides_on_an_import() {
    let world = world();
    world.write("source/file", "");
    world.get("./source", "out").success();
    world.run(["store", "export", "bundle"]).success();
    for (entries, code) in [("false", 4), ("['s3://b']", 4), ("['bundles']", 0), ("true", 0)] {
        set_policy(&world, &format!("sources.allow-shared = {entries}"));
        world.run(["store", "import", "bundle"]).failure(code);
        world.run_after("exec <bundle", &["store", "import", "-"]).failure(code);
    }
}

#[test]
fn an_option_is_refused_as_a_flag_and_as_a_variable() {
    for (option, variable) in
        [("trust-keys", "CAS_TRUST_KEYS"), ("allow-escaping-links", "CAS_ALLOW_ESCAPING_LINKS")]
    {
        let (world, flag, key) = (world(), format!("--{option}"), format!("options.{option}"));
        world.write("source/file", "");
        set_policy(&world, &format!("{key} = false"));
        world.get_with("./source", "out", &[&flag]).failure(4).stderr_has(&key);
        Outcome::of(world.cas(["get", "./source", "out"]).env(variable, "1"))
            .failure(4)
            .stderr_has(&key);
        assert!(!world.path("out").exists());
        world.get("./source", "out").success();
        set_policy(&world, &format!("{key} = true"));
        world.get_with("./source", "out", &[&flag]).success();
    }
}

#[test]
fn an_option_is_refused_in_a_project_file() {
    let world = world();
    cas_testkit::symlink(world.path("source/link"), "../elsewhere");
    world.write("source/file", "");
    for (allowed, way, code) in [(false, "keep", 4), (false, "omit", 0), (true, "keep", 0)] {
        set_policy(&world, &format!("options.allow-escaping-links = {allowed}"));
        world.write(
            "cas.toml",
            format!("sources.out = {{ source = './source', escaping-links = '{way}' }}"),
        );
        world.run(["policy", "check"]).failure(code);
        world.run(["sync"]).failure(code);
        assert_eq!(world.path("out/link").is_symlink(), allowed);
    }
}

#[test]
fn allowing_an_option_does_not_turn_it_on() {
    let world = world();
    cas_testkit::symlink(world.path("source/link"), "../elsewhere");
    set_policy(&world, "options.allow-escaping-links = true");
    world.get("./source", "out").failure(4);
}
