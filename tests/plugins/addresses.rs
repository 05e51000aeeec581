//! Getters that come from an address, for `cas plugin add` and for a project alike.

use cas_testkit::GitServer;

use super::*;

/// Serves `rogue.wasm`, and archives with one getter and with two.
fn site(world: &World) -> Server {
    world.write("pack/README", "");
    world.write_executable("pack/bin/rogue.wasm", ROGUE);
    world.sh("tar cf one.tar pack && cp rogue.wasm pack/spare.wasm && tar cf two.tar pack");
    let root = world.root().to_owned();
    Server::http(move |request| {
        std::fs::read(root.join(&request.path()[1..])).map_or(Reply::not_found(), Reply::ok)
    })
}

fn is_added(world: &World) -> bool {
    world.run(["plugin", "list"]).success().stdout.contains("rogue")
}

#[test]
fn any_source_that_holds_a_getter_will_do() {
    let (world, git) = (world(), GitServer::http());
    let server = site(&world);
    git.repo("r").write("dist/rogue.wasm", ROGUE).write("other.wasm", "").commit("first");
    for source in [
        server.url("/rogue.wasm"),
        server.url("/one.tar"),
        server.url("/two.tar//*/bin/rogue.wasm"),
        format!("git::{}?ref=main", git.url("/r//dist/rogue.wasm")),
        "./one.tar".into(),
        "./two.tar//pack/bin".into(),
        "./pack/bin".into(),
    ] {
        let (getter, out) =
            (format!("source = '{source}', digest = '{}'", digest(ROGUE)), trick("behave", &[]));
        world.write("cas.toml", format!("getters.rogue = {{ {getter} }}\nsources.out = '{out}'"));
        world.sh("rm -rf store cas.lock");
        world.run(["sync"]).success();

        world.run(["plugin", "add", &source, "--digest", &digest(ROGUE)]).success();
        world.get(&out, "lone").success();
        world.run(["plugin", "remove", "rogue"]).success();
    }
    for bare in ["one.tar", "pack/bin"] {
        assert_eq!(world.run(["plugin", "add", "--json", bare]).json()["digest"], digest(ROGUE));
    }
}

#[test]
fn a_source_with_several_getters_or_none_is_explained() {
    let world = world();
    let server = site(&world);
    add(&world, &server.url("/two.tar"))
        .failure(2)
        .stderr_has("pack/spare.wasm")
        .stderr_has("`//`");
    add(&world, "./home").failure(2).stderr_has("holds no .wasm file");
    add(&world, &server.url("/pack/README")).failure(2).stderr_has("not a WebAssembly component");
    let signed = server.url(&format!("/absent.wasm?sig={SECRET}"));
    add(&world, &signed).failure(1).stderr_has("404").never_says(SECRET);
    assert!(!is_added(&world));
}

#[test]
fn a_wrong_digest_compiles_nothing_and_adds_nothing() {
    let world = World::new(CAS);
    world.write("rogue.wasm", ROGUE);
    let server = site(&world);
    for source in ["rogue.wasm", &server.url("/one.tar")] {
        let outcome = world.run(["plugin", "add", source, "--digest", &digest(b"another")]);
        outcome.failure(5).stderr_has(&digest(ROGUE)).stderr_has(&digest(b"another"));
    }
    world
        .run(["plugin", "add", "rogue.wasm", "--digest", "sha256:00"])
        .failure(2)
        .stderr_has("blake3:");
    let code = world.path("home/.cache/cas/code");
    assert!(std::fs::read_dir(code).into_iter().flatten().next().is_none());
    assert!(!is_added(&world));
}

#[test]
fn policy_judges_the_digest_and_the_address_before_any_request() {
    let mut world = world();
    let server = site(&world);
    let (url, pin) = (server.url("/rogue.wasm"), digest(ROGUE));
    for (rules, rule) in [
        ("getters.allow = ['http']", "`getters.allow`"),
        ("sources.allow = ['https://example.com/*']", "`sources.allow`"),
    ] {
        set_policy(&mut world, rules);
        world.run(["plugin", "add", &url, "--digest", &pin]).failure(4).stderr_has(rule);
    }
    set_policy(&mut world, "sources.require-pinned = true");
    add(&world, &url).failure(4);
    assert_eq!(server.connections(), 0);

    world.run(["plugin", "add", &url, "--digest", &pin, "--audit-log", "log"]).success();
    assert!(world.read("log").lines().any(|it| it.contains("load-getter") && it.contains(&pin)));
}

#[test]
fn an_upgrade_shows_what_is_new() {
    let world = with_rogue();
    world.write("next.wasm", disguised("rogue", "rogue next"));
    add(&world, "next.wasm").failure(1).stderr_has("rogue, next (new)").stderr_has("--replace");
    let shown = world.run(["plugin", "add", "--dry-run", "--json", "next.wasm"]).json();
    assert_eq!(shown["replaces"]["digest"], digest(ROGUE));
    let upgrade = world.run(["plugin", "add", "--replace", "next.wasm"]);
    assert_eq!(upgrade.success().stdout.matches("(new)").count(), 1);
    world.run(["plugin", "add", "--replace", "rogue.wasm"]).success().stdout_has("nothing new");
}

#[test]
fn a_getter_can_come_down_a_pipe() {
    let world = world();
    let mut shell = world.command("sh");
    shell.args(["-c", r#"cat rogue.wasm | "$0" plugin add /dev/stdin"#, CAS]);
    Outcome::of(&mut shell).success();
    assert!(is_added(&world));
}
