//! Commits that no checkout should follow.

use cas_testkit::{GitServer, Outcome, Repo, Snapshot, World};

use crate::{assert_gets, source, unhex, world};

/// Writes a tree of `(mode, name, id)` entries, unchecked.
fn tree(repo: &Repo, entries: &[(&str, &str, &str)]) -> String {
    let entries =
        entries.iter().flat_map(|(mode, name, id)| [format!("{mode} {name}\0").into(), unhex(id)]);
    let bytes = entries.collect::<Vec<Vec<u8>>>().concat();
    repo.git_with_input(&["hash-object", "-w", "-t", "tree", "--literally", "--stdin"], &bytes)
}

fn blob(repo: &Repo, text: &str) -> String {
    repo.git_with_input(&["hash-object", "-w", "--stdin"], text.as_bytes())
}

fn publish(repo: &Repo, tree: &str) -> String {
    let commit = repo.git(&["commit-tree", "-m", "crafted", tree]);
    repo.git(&["update-ref", "refs/heads/main", &commit]);
    commit
}

#[track_caller]
fn refused(world: &World, server: &GitServer, flags: &[&str]) -> Outcome {
    let outcome = world.get_with(&source(server, "main"), "out", flags);
    outcome.failure(4);
    assert!(!world.path("out").exists());
    outcome
}

#[test]
fn unsafe_names_are_refused_by_name() {
    let (world, server) = (world(), GitServer::http());
    let repo = server.repo("r");
    let file = blob(&repo, "x");
    let inner = tree(&repo, &[("100644", "config", &file)]);
    for name in [".git", ".GIT", "git~1", ".git ", "..", ".", "a/b", "/etc"] {
        let outer = tree(&repo, &[("40000", name, &inner)]);
        publish(&repo, &tree(&repo, &[("40000", "below", &outer)]));
        refused(&world, &server, &[]).stderr_has(&format!("`{name}`"));
    }
    publish(&repo, &tree(&repo, &[("120000", ".gitmodules", &file)]));
    refused(&world, &server, &[]).stderr_has("`.gitmodules`");

    publish(&repo, &tree(&repo, &[("120000", "link", &file), ("40000", "link", &inner)]));
    refused(&world, &server, &[]).stderr_has("link");
}

#[test]
fn a_tiny_repository_that_unfolds_to_a_billion_paths_is_refused() {
    let (world, server) = (world(), GitServer::http());
    let repo = server.repo("r");
    for (mode, leaf, what) in
        [("100644", blob(&repo, "x"), " files"), ("40000", tree(&repo, &[]), " directories")]
    {
        let names = ["0", "1", "2", "3", "4", "5", "6", "7", "8", "9"];
        let tenfold = |mode, id: &str| tree(&repo, &names.map(|name| (mode, name, id)));
        publish(&repo, &(0..8).fold(tenfold(mode, &leaf), |id, _| tenfold("40000", &id)));
        refused(&world, &server, &[]).stderr_has(&format!("{what} (limits.files)"));
    }
}

#[test]
fn the_policys_limits_apply() {
    let (world, server) = (world(), GitServer::http());
    let repo = server.repo("r");
    repo.write("a/b/c", "12345").write("d", "").write("e", "").commit("three files, three levels");
    let policy = ["--policy=policy.toml"];
    for (name, value) in [("files", 2), ("depth", 2), ("bytes", 4)] {
        world.write("policy.toml", format!("[limits]\n{name} = {value}\n"));
        refused(&world, &server, &policy).stderr_has(name);
    }
    world.write("policy.toml", "[limits]\ndepth = 3\n");
    world.get_with(&source(&server, "main"), "out", &policy).success();
}

#[test]
fn a_very_deep_tree_is_refused() {
    let (world, server) = (world(), GitServer::http());
    let repo = server.repo("r");
    let commit = "commit refs/heads/main\ncommitter T <t@example.com> 0 +0000\ndata 0\n";
    let file = format!("M 644 inline {}f\ndata 0\n", "d/".repeat(2000));
    repo.git_with_input(&["fast-import"], format!("{commit}{file}").as_bytes());
    refused(&world, &server, &[]).stderr_has("limits.depth");
}

#[test]
fn odd_but_harmless_trees_come_out_as_in_git() {
    let (world, server) = (world(), GitServer::http());
    let repo = server.repo("r");
    let (file, empty) = (blob(&repo, "x"), tree(&repo, &[]));
    let inner = tree(&repo, &[("100664", "group-writable", &file), ("100775", "run", &file)]);
    let entries = [
        ("100644", ".github", &*file),
        ("100644", "aux", &file),
        ("40000", "empty", &empty),
        ("040000", "padded", &inner),
    ];
    assert_gets(&world, &source(&server, "main"), &repo, &publish(&repo, &tree(&repo, &entries)));

    publish(&repo, &empty);
    world.get(&source(&server, "main"), "nothing").success();
    world.snapshot("nothing").assert_eq(&Snapshot::default());
}
