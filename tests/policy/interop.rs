//! The files in `/etc/cas`. Each command gets a mount namespace in which the world's `etc` is `/etc`.

use std::fs;

use cas_testkit::{Ca, symlink};

use super::*;

fn on_machine(world: &World, arguments: &[&str]) -> Outcome {
    let script = r#"mount --bind etc /etc && exec "$0" "$@""#;
    let mut unshare = world.command("unshare");
    Outcome::of(
        unshare.args(["--map-root-user", "--mount", "sh", "-c", script, CAS]).args(arguments),
    )
}

#[test]
#[ignore = "needs unshare and mount: run cargo xtask interop"]
fn a_policy_that_cannot_be_read_is_not_taken_for_none() {
    let world = world();
    let show = || on_machine(&world, &["policy", "show"]);
    for link in ["etc/cas", "etc/cas/policy.toml", "etc/cas/config.toml"] {
        symlink(world.path(link), "absent");
        show().failure(2).stderr_has(&format!("/{link} is a link that leads nowhere"));
        fs::remove_file(world.path(link)).unwrap();
        show().success();
    }
    symlink(world.path("etc/cas/policy.toml"), "policy.toml");
    show().failure(2);
    world.sh("rm etc/cas/policy.toml && mkdir etc/cas/policy.toml");
    show().failure(2);
}

#[test]
#[ignore = "needs unshare and mount: run cargo xtask interop"]
fn the_users_policy_loosens_nothing_and_moves_no_log() {
    let (world, forge) = (world(), Forge::new());
    let (log, theirs) = (world.path("log"), forge.url("theirs"));
    world.write(
        "etc/cas/policy.toml",
        format!("sources = {{ deny = ['{theirs}'], require-pinned = true }}\noptions.trust-keys = false\naudit.log = {log:?}"),
    );
    world.write(
        "policy.toml",
        "sources = { allow = ['*'], deny = [], allow-update = true }\noptions.trust-keys = true\naudit.log = '/dev/null'",
    );
    world.write("cas.toml", format!("sources.out = '{}'", forge.source("ours")));
    for command in [
        &["get", &forge.pinned("theirs"), "out"][..],
        &["update"],
        &["get", "./home", "out", "--trust-keys"],
    ] {
        on_machine(&world, command).failure(4).stderr_has("in /etc/cas/policy.toml");
    }
    let rules = Value::from_iter(logged(&world, "source").iter().map(|line| line["rule"].clone()));
    assert_eq!(rules, json!(["sources.deny", "sources.require-pinned"]));
    on_machine(&world, &["policy", "show"])
        .stdout_has("options.trust-keys = false  # /etc/cas/policy.toml")
        .stdout_has(&format!(
            "options.trust-keys = true  # {}",
            world.path("policy.toml").display()
        ));
}

#[test]
#[ignore = "needs unshare and mount: run cargo xtask interop"]
fn the_sites_configuration_lies_beneath_the_users() {
    let (world, ca) = (world(), Ca::new());
    let [origin, site, own] =
        ["origin", "site", "own"].map(|name| Server::https(&ca, move |_| Reply::ok(name)));
    let proxy = Server::http(|_| Reply::ok("proxy"));
    let mirror =
        |path, to: &Server| format!("mirrors.'{}' = '{}'\n", origin.url(path), to.url("/"));
    world.write("etc/cas/site.pem", ca.pem());
    let write_site = |more: String| {
        let mirrors = mirror("/a/", &site) + &mirror("/b/", &site);
        world.write(
            "etc/cas/config.toml",
            format!("network.ca-files = ['site.pem']\n{mirrors}{more}"),
        );
    };
    let served_by = |url: String| {
        on_machine(&world, &["get", &url, "out"]).success();
        world.read("out/f.txt")
    };

    write_site(format!("remote.url = 'file://{}'", world.path("cache").display()));
    world.write("home/.config/cas/config.toml", mirror("/b/", &own));
    assert_eq!(
        ["/a/f.txt", "/b/f.txt", "/c/f.txt"].map(|it| served_by(origin.url(it))),
        ["site", "own", "origin"]
    );
    fs::create_dir(world.path("cache")).unwrap();
    on_machine(&world, &["get", &origin.url("/f.txt"), "out", "--remote-write"]).success();
    assert!(world.path("cache/v1/trees").is_dir());

    let plain = Server::http(|_| Reply::ok("direct"));
    write_site(format!("network.proxy = '{}'", proxy.url("")));
    assert_eq!(served_by(plain.url("/f.txt")), "proxy");
    world.write("home/.config/cas/config.toml", "network.proxy = ''");
    assert_eq!(served_by(plain.url("/f.txt")), "direct");
}
