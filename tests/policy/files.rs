//! Policy files with mistakes in them, and as people save them.

use super::*;

#[test]
fn a_rule_that_cannot_be_read_stops_every_command() {
    let world = world();
    for (rules, message) in [
        ("sources.deny = ['github.com/acme/old']", "is not a pattern"),
        ("sources.deny = ['!https://a.test/*']", "can never match"),
        ("sources.deny = ['https://a.test/r//dir']", "can never match"),
        ("sources.deny = ['https://a.test, https://b.test']", "is not a pattern"),
        ("sources.deny = 'https://a.test'", "expected a sequence"),
        ("sources.checksums = ['sha384']", "is not one of"),
        ("sources.allow-shared = ['bundle']", "neither"),
        ("network.deny = ['https://a.test/path']", "has a path"),
        ("network.deny = ['https://.a.test']", "can never match"),
        ("network.deny = ['https://10.0.0.0/8']", "has a path"),
        ("network.allow-private = 'false'", "true, false or a list"),
        ("network.allow-private = ['a.test']", "is not a pattern"),
        ("network.verify_tls = true", "unknown field"),
        ("network.verify-tls =\u{a0}true", "U+00A0, which is no plain space"),
        ("getters.deny = ['gti']", "can never match"),
        ("options.trust-keys = 'no'", "expected a boolean"),
        ("audit.log = 'cas.jsonl'", "absolute path"),
        ("audit.log = ''", "absolute path"),
        ("audit = ['/log']", "is not a table"),
    ] {
        world.write("policy.toml", rules);
        for command in [&["policy", "show"][..], &["get", "./home", "out"]] {
            world.run(command).failure(2).stderr_has("policy.toml").stderr_has(message);
        }
    }
}

#[test]
fn an_entry_that_can_never_allow_anything_is_a_warning() {
    let world = world();
    for (rules, message) in [
        ("sources.allow = ['!https://a.test/*']", "list what is forbidden under `deny`"),
        ("sources.allow = ['file://srv/*']", "three slashes"),
        ("network.allow = ['oci://a.test']", "a connection is http, https, ssh or git"),
        ("getters.allow = ['gti']", "\"gti\" can never match"),
        ("sources.checksums = ['sha256']", "no effect without `require-pinned`"),
    ] {
        world.write("policy.toml", rules);
        world.run(["policy", "show"]).success().stderr_has("warning: ").stderr_has(message);
    }
    set_policy(
        &world,
        "sources.allow = ['*', 'tfr:///a/*', 'file:///a/*', 'http://[::1]:*']\ngetters.allow = ['git']",
    );
    world.run(["policy", "show"]).success().never_says("warning");
}

#[test]
fn a_byte_order_mark_line_ends_padding_and_case_change_no_rule() {
    let world = world();
    world.write(
        "policy.toml",
        "\u{feff}[sources]\r\ndeny = [' HTTPS://A.test/Old ']\r\n[getters]\r\ndeny = [' Git']\r\n",
    );
    for (source, code) in
        [("https://a.test/old", 4), ("git::https://a.test/new", 4), ("https://a.test/new", 0)]
    {
        world.run(["policy", "check", source]).failure(code);
    }
}
