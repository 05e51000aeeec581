//! What was stored, linked or skipped before a rule was asked.

use cas_testkit::{Repo, Server, symlink};

use super::*;

#[test]
fn a_key_that_was_taken_on_trust_counts_only_while_policy_would_allow_that() {
    let (world, forge) = (world(), Forge::new());
    world.get(&forge.pinned("theirs"), "first").success();
    world.run(["store", "export", "bundle"]).success();
    world.sh("rm -r store");
    world.run(["store", "import", "--trust-keys", "bundle"]).success();
    for (rules, code) in
        [("options.trust-keys = false", 3), ("sources.allow-shared = false", 3), ("", 0)]
    {
        set_policy(&world, rules);
        assert_eq!(
            world.get_with(&forge.pinned("theirs"), "out", &["--offline"]).code,
            code,
            "{rules}"
        );
    }
    assert!(last_source(&world)["supplied_by"].to_string().contains("bundle"));
    set_policy(&world, "options.trust-keys = false");
    world.get(&forge.pinned("theirs"), "fetched").success();
    world.get_with(&forge.pinned("theirs"), "again", &["--offline"]).success();
    assert!(!last_source(&world)["supplied_by"].to_string().contains("bundle"));
}

#[test]
fn a_denied_local_path_is_denied_wherever_git_or_a_subdirectory_would_find_it() {
    let world = world();
    Repo::init(world.path("all/bad")).write("file", "").commit("first");
    symlink(world.path("one/.git"), world.path("all/bad/.git"));
    symlink(world.path("two.git"), world.path("all/bad"));
    set_policy(&world, &format!("sources.deny = ['file://{}']", world.path("all/bad").display()));
    for source in ["git::./one", "git::./two", "./all//bad"] {
        world.get(source, "out").failure(4);
        world.run(["policy", "check", source]).failure(4);
    }
}

#[test]
fn a_denied_submodule_that_is_not_needed_is_logged_as_skipped() {
    let (world, forge) = (world(), Forge::new());
    forge
        .server
        .repo("ours-wide")
        .write("d/file", "")
        .submodule("inner", "../theirs", &forge.commit)
        .commit("first");
    set_policy(&world, &format!("sources.deny = ['{}']", forge.url("theirs")));
    world.get(&format!("{}//d", forge.source("ours-wide")), "out").success();
    let lines = logged(&world, "source");
    assert_eq!(
        [&lines[0]["action"], &lines[0]["decision"], &lines[1]["from"]],
        ["skip", "denied", "remote"]
    );
}

#[test]
fn no_odd_character_lets_a_parameter_into_the_log() {
    let (world, server) = (world(), Server::http(file));
    set_policy(&world, "");
    for (index, ending) in
        ["?sig=a`hunter2", ";session=hunter2", "?filename=f;sig=hunter2"].iter().enumerate()
    {
        world.get(&server.url(&format!("/f.txt{ending}")), &index.to_string()).success();
    }
    assert!(!world.read("log").contains("hunter2"), "{}", world.read("log"));
}
