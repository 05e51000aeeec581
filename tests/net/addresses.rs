//! Addresses that are probably not what was meant.

use super::*;

#[test]
fn a_repository_that_is_fetched_as_a_page_gets_a_warning() {
    let server = Server::http(|_| Reply::ok("<html>Sign in").header("Content-Type", "text/html"));
    let url = server.url("/org/project/_git/repo");
    world().get(&url, "out").success().stderr_has("warning: ").stderr_has(&format!("`git::{url}`"));
}

#[test]
fn a_parameter_with_two_values_gets_a_warning_and_the_first_counts() {
    let (world, server) = (world(), GitServer::http());
    let repo = server.repo("r.git");
    repo.write("file.txt", "first").commit("first");
    repo.tag("v1").write("file.txt", "second").commit("second");
    for _miss_then_hit in 0..2 {
        let outcome = world.get(&server.url("/r.git?ref=v1&ref=main"), "out");
        outcome.success().stderr_has("`ref` is given two values");
        assert_eq!(world.read("out/file.txt"), "first");
    }
}

#[test]
fn a_password_with_a_bare_slash_is_never_shown() {
    let proxy = Server::http(|_| Reply::not_found());
    for (rest, code) in [("@host", 1), ("@host/r.git", 1), ("@git.example.com/r.git", 2)] {
        let world = world().with_env("all_proxy", proxy.url(""));
        let address = format!("http://me:12/{SECRET}{rest}");
        let outcome = world.get_with(&address, "out", &["-v", "--audit-log", "audit"]);
        outcome.failure(code).never_says(SECRET);
        project(&world, [address]);
        world.run(["sync", "--json"]).failure(code).never_says(SECRET);
        world.assert_not_stored(SECRET, &["cas.toml"]);
    }
}

#[test]
fn swapped_arguments_show_the_command_that_was_meant() {
    let world = world();
    world.write("vendor/file.txt", CONTENT);
    for source in ["github.com/o/r", "git@alias:r.git", "https://localhost/x.zip"] {
        for target in ["./vendor", "vendor", "new"] {
            let outcome = world.get_with(target, source, &["--offline"]);
            outcome.failure(2).stderr_has("give the source first");
        }
    }
    assert!(!world.path("github.com").exists());
    world.get("./vendor", "./github.com/o/r").success();
    assert_eq!(world.read("github.com/o/r/file.txt"), CONTENT);
}
