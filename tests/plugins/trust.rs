//! `cas plugin trust`.

use super::*;

fn project(world: &World, directory: &str, wasm: &[u8], source: &str) {
    world.write(format!("{directory}/getter.wasm"), wasm);
    let getter = format!("source = './getter.wasm', digest = '{}'", digest(wasm));
    let text = format!("getters.rogue = {{ {getter} }}\nsources.out = '{source}'");
    world.write(format!("{directory}/cas.toml"), text);
}

#[test]
fn it_holds_for_one_digest_in_one_project_until_it_is_revoked() {
    let (world, own, other) = (world(), Server::http(file), Server::http(file));
    let source = |path| trick_at(&own, "get", &[("url", &listed(&other, path))]);
    let run = |directory, words: &[&str]| world.run(["-C", directory].iter().chain(words));
    project(&world, "a", ROGUE, &source("/a"));
    project(&world, "b", ROGUE, &source("/b"));
    run("a", &["sync"]).failure(4).stderr_has("cas plugin trust");
    run("a", &["plugin", "trust", "rogue"]).success().stdout_has("credentials  netrc");
    run("a", &["sync"]).success();
    run("b", &["sync"]).failure(4);
    world.get(&source("/c"), "lone").failure(2);

    project(&world, "a", &disguised("rogue", "rogue next"), &source("/d"));
    run("a", &["sync"]).failure(4);
    run("a", &["plugin", "trust", "rogue"]).success().stdout_has("next (new)");
    run("a", &["plugin", "trust", "--revoke", "rogue"]).success();
    run("a", &["sync"]).failure(4);
    run("a", &["plugin", "trust", "--revoke", "rogue"]).failure(1);
    assert_eq!(other.take_requests().len(), 1);
}

#[test]
fn two_projects_use_two_versions_beside_an_added_one() {
    let world = with_rogue();
    let versions = ["one", "two"];
    for version in versions {
        project(&world, version, &disguised("rogue", version), &format!("{version}:///behave"));
        world.run(["-C", version, "sync"]).failure(4).stderr_has("cas plugin trust rogue");
        world.run(["-C", version, "plugin", "trust", "rogue"]).success();
    }
    for version in versions {
        assert_eq!(world.run(["-C", version, "sync", "--json"]).json()["cache"], "miss");
    }
    world.get(&trick("behave", &[]), "lone").success();
}

#[test]
fn nothing_is_trusted_that_a_sync_would_refuse() {
    let mut world = world();
    let trust = |world: &World, name| world.run(["plugin", "trust", name]);
    trust(&world, "rogue").failure(2).stderr_has("no cas.toml");
    project(&world, ".", ROGUE, "./home");
    trust(&world, "other").failure(2).stderr_has("it names rogue");
    world.write("getter.wasm", "changed");
    trust(&world, "rogue").failure(5);
    project(&world, ".", &disguised("rogue", "https"), "./home");
    trust(&world, "rogue").failure(4).stderr_has("--replace");
    project(&world, ".", ROGUE, "./home");
    set_policy(&mut world, "getters.allow = ['http']");
    trust(&world, "rogue").failure(4);
    assert!(!world.path("home/.local/share/cas/trusted").exists());
}
