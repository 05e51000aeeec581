//! `cas plugin check`.

use cas_testkit::GitServer;
use cas_testkit::getters::workspace;
use cas_testkit::tar::tarball;

use super::*;

fn check(world: &World, source: &str, flags: &[&str]) -> Outcome {
    world.run(["plugin", "check", "rogue.wasm", source].iter().chain(flags))
}

#[test]
fn a_sound_getter_passes_and_nothing_is_left() {
    let world = world();
    let before = world.snapshot(".");
    insta::assert_snapshot!(check(&world, &trick("behave", &[]), &[]), @r"
    exit code: 0
    --- stdout
    ok      key-is-pure
    ok      key-is-stable
    ok      key-keeps-names
    ok      key-tells-apart
    ok      key-names-the-source
    ok      probe-is-stable
    ok      fetch-starts-empty
    ok      probe-agrees
    ok      fetch-repeats
    ok      fetch-needs-no-hint
    ok      fetch-needs-no-revision
    ok      state-outlives-store
    ok      state-is-checked
    ok      probe-many-agrees
    ok      prefetch-agrees
    ok      part-agrees
    --- stderr
    without --trust, the getter has its source's origin and nothing more
    ");
    world.snapshot(".").assert_eq(&before);
}

#[test]
fn a_broken_rule_is_stated_with_what_happened() {
    insta::assert_snapshot!(check(&world(), &trick("fetch-is-random", &[]), &["-q"]), @r"
    exit code: 1
    --- stdout
    BROKEN  fetch-repeats: two fetches of one revision give the same tree
            the trees differ at `stamp`
    --- stderr
    error: the getter breaks 1 rule
    ");
}

#[test]
fn each_lapse_breaks_its_own_rule_and_no_other() {
    let (world, server) = (world(), Server::http(file));
    let lapses = [
        ("key-connects", "key-is-pure"),
        ("key-is-random", "key-is-stable"),
        ("key-tells-time", "key-is-stable"),
        ("key-moves-remote", "key-keeps-names"),
        ("key-reads-stable", "key-keeps-names"),
        ("key-ignores-revision", "key-tells-apart"),
        ("key-ignores-host", "key-names-the-source"),
        ("key-ignores-path", "key-names-the-source"),
        ("key-ignores-flavour", "key-names-parameters"),
        ("key-ignores-channel", "key-names-parameters"),
        ("probe-echoes", "probe-is-stable"),
        ("probe-disagrees", "probe-agrees"),
        ("fetch-needs-state", "fetch-starts-empty"),
        ("trap", "fetch-starts-empty"),
        ("fetch-needs-hint", "fetch-needs-no-hint"),
        ("fetch-needs-revision", "fetch-needs-no-revision"),
        ("fetch-trusts-store", "state-outlives-store"),
        ("fetch-trusts-state", "state-is-checked"),
        ("probe-many-disagrees", "probe-many-agrees"),
        ("prefetch-spoils", "prefetch-agrees"),
        ("part-differs", "part-agrees"),
    ];
    // Side by side, since each run waits for the clock to move on.
    let runs = lapses.map(|(lapse, rule)| {
        let query = if rule == "key-names-parameters" { &[("a", "b")][..] } else { &[] };
        let source = trick_at(&server, lapse, query);
        Outcome::spawn(&mut world.cas(["plugin", "check", "--json", "rogue.wasm", &source]))
    });
    for ((lapse, rule), run) in lapses.into_iter().zip(runs.map(Outcome::wait)) {
        let findings = run.failure(1).json_lines();
        let broken = findings.iter().filter(|finding| finding["fault"].is_string());
        assert_eq!(broken.map(|finding| &finding["rule"]).collect::<Vec<_>>(), [rule], "{lapse}");
    }
}

#[test]
fn a_getter_gets_what_it_asks_for_only_with_a_flag() {
    let (world, own, other) = (world(), Server::http(file), Server::http(file));
    let source = trick_at(&own, "redirect", &[("to", &other.url("/file"))]);
    check(&world, &source, &[]).failure(4).stderr_has("--trust");
    assert_eq!(other.connections(), 0);
    check(&world, &source, &["--trust"]).success();
}

#[test]
fn a_source_that_cannot_be_used_is_an_error_and_no_finding() {
    let (world, server) = (world(), Server::http(|_| Reply::not_found()));
    for source in [&server.url("/file"), "./home"] {
        check(&world, source, &[]).failure(2).stderr_has("put `rogue::` in front");
    }
    let source = trick_at(&server, "get", &[("url", &server.url("/"))]);
    check(&world, &source, &[]).failure(1).stderr_has("HTTP 404").never_says("BROKEN");
}

fn assert_built_in_passes(name: &str, sources: &[String]) {
    let (world, file) = (world(), workspace().join(format!("host/builtin/{name}.wasm")));
    for source in sources {
        let outcome = world.run(["plugin", "check", "--trust", file.to_str().unwrap(), source]);
        outcome.success().stdout_has("state-is-checked");
    }
}

#[test]
fn the_git_getter_passes() {
    let server = GitServer::http();
    let inner = server.repo("inner").write("file", "inner").commit("first");
    let commit =
        server.repo("r").write("a", "a").submodule("b", "../inner", &inner).commit("first");
    let source = |name| format!("git::{}?ref={name}", server.url("/r"));
    assert_built_in_passes("git", &["main", &commit].map(source));
}

#[test]
fn the_http_getter_passes() {
    let archive = tarball(&[("file", "content")]);
    let server = Server::http(move |_| Reply::ok(archive.clone()).header("ETag", "\"1\""));
    assert_built_in_passes("http", &[server.url("/a.tar.gz")]);
}
