//! The `[network]` rules of a policy, offline mode and the audit log.

use cas_testkit::Outcome;

use super::*;

fn get_under(world: &World, rules: &str, address: &str) -> Outcome {
    world.write("policy.toml", format!("[network]\n{rules}"));
    world.get_with(
        address,
        "out",
        &["--refresh", "--policy", "policy.toml", "--audit-log", "audit"],
    )
}

/// Each connection in the audit log, as `decision action url`.
fn audited(world: &World) -> Vec<String> {
    let line = |line| {
        let entry: serde_json::Value = serde_json::from_str(line).unwrap();
        ["decision", "action", "url"]
            .map(|field| entry[field].as_str().unwrap().to_owned())
            .join(" ")
    };
    let is_connection = |line: &&str| line.contains(r#""kind":"connection""#);
    world.read("audit").lines().filter(is_connection).map(line).collect()
}

#[test]
fn every_hop_is_judged_and_logged() {
    let target = Server::http(file);
    let origin = redirecting(target.url(&format!("/blob?signature={SECRET}")));
    let (world, url) = (world(), origin.url("/file.txt"));

    get_under(&world, &format!("allow = ['{}']", origin.url("")), &with_login(&url, SECRET))
        .failure(4)
        .stderr_has("`network.allow`")
        .stderr_has(&format!("add \"{}\" to `allow`", target.url("")));
    assert_eq!(target.connections(), 0);
    let hops = [
        format!("allowed HEAD {url}"),
        format!("denied HEAD {}", target.url("/blob?signature=***")),
    ];
    assert_eq!(audited(&world)[..2], hops);

    get_under(&world, "allow = ['http://127.0.0.1:*']", &url).success();
    let allowed = audited(&world).iter().filter(|line| line.starts_with("allowed")).count();
    assert_eq!(allowed, origin.requests().len() + target.requests().len());
    world.assert_not_stored(SECRET, &[]);
}

#[test]
fn a_private_address_is_refused_however_it_is_written() {
    let server = Server::http(file);
    for host in [
        "http://127.0.0.1",
        "http://localhost",
        "http://0x7f000001",
        "git://localhost",
        "git://127.0.0.1",
    ] {
        let (world, url) = (world(), format!("{host}:{}/file.txt", server.port()));
        get_under(&world, "allow-private = false\nallow = ['*']", &url)
            .failure(4)
            .stderr_has("the private address");
        assert!(audited(&world).iter().all(|line| line.starts_with("denied")));
    }
    assert_eq!(server.connections(), 0);
}

#[test]
fn a_proxy_must_be_listed_where_private_addresses_are_not_allowed() {
    let (server, proxy) = (Server::http(file), Server::http(file));
    let (world, url) = (world().with_env("http_proxy", proxy.url("")), server.url("/file.txt"));
    let rules = format!("allow-private = false\nallow = ['{}']", server.url(""));
    get_under(&world, &rules, &url).failure(4).stderr_has(&format!("add \"{}\"", proxy.url("")));
    assert_eq!(proxy.connections(), 0);

    get_under(&world, &rules.replace(']', &format!(", '{}']", proxy.url(""))), &url).success();
    assert!(world.read("audit").contains(&format!("\"proxy\":\"{}\"", proxy.url(""))));
}

#[test]
fn ssh_is_judged_before_it_runs() {
    let world = ssh::with_ssh("r.git");
    for rules in ["allow = ['https://alias']", "allow-private = false"] {
        get_under(&world, rules, "git@alias:r.git").failure(4).stderr_has("add \"ssh://alias\"");
    }
    world.get_with("git@alias:r.git", "out", &["--offline"]).failure(3);
    assert!(!world.path("calls").exists());

    get_under(&world, "allow-private = false\nallow = ['ssh://alias']", "git@alias:r.git")
        .success();
    let lines = audited(&world);
    assert_eq!(lines[0], "denied git-upload-pack git@alias:r.git");
    assert_eq!(lines.last().unwrap(), "allowed git-upload-pack git@alias:r.git");
}

#[test]
fn offline_nothing_connects() {
    let server = Server::http(file);
    for scheme in ["http", "git::http", "git", "oci"] {
        let address = format!("{scheme}://{}/file", server.authority());
        world().get_with(&address, "out", &["--offline"]).failure(3);
    }
    assert_eq!(server.connections(), 0);
}

#[test]
fn nothing_connects_without_its_line_in_the_log() {
    let server = Server::http(file);
    let outcome =
        world().get_with(&server.url("/file.txt"), "out", &["--audit-log", "no/such/file"]);
    outcome.failure(1).stderr_has("cannot write the audit log");
    assert_eq!(server.connections(), 0);
}
