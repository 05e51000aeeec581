//! Text from a getter or a server cannot steer the terminal.

use cas_testkit::GitServer;

use super::*;

const CONTROLS: &str = "\x1b]0;title\x07\x1b[2J\u{9b}31m\u{202e}";

/// Asserts that the sequences are shown as escapes, and that none is left.
#[track_caller]
fn assert_tame(outcome: &Outcome) {
    let output = format!("{}{}", outcome.stdout, outcome.stderr);
    let steers = |c: char| c != '\n' && c.is_control() || c == '\u{202e}';
    assert!(!output.contains(steers) && output.contains("]0;title"), "{output:?}");
}

#[test]
fn a_getters_warnings_log_errors_and_last_words() {
    let world = with_rogue();
    let outcome = world.run(["get", "-v", &trick("loud", &[]), "out"]);
    assert_tame(outcome.failure(1).never_says("\nerror: forged"));
    for word in ["warned", "logged", "failed", "advised"] {
        outcome.stderr_has(&format!(r"{word}\u{{1b}}"));
    }
    assert_tame(world.get(&trick("loud-crash", &[]), "out").failure(1).stderr_has("crashed: "));
}

#[test]
fn a_getters_paths_links_and_addresses() {
    let world = with_rogue();
    let escaping = format!("../{CONTROLS}");
    for source in [
        trick("path", &[("path", &escaping)]),
        trick("link", &[("to", &escaping)]),
        trick("redirect", &[("to", &format!("/{CONTROLS}"))]),
        trick("nest", &[("getter", CONTROLS), ("url", "rogue:///behave")]),
        trick("pipe", &[("service", CONTROLS)]),
    ] {
        assert_tame(&world.run(["get", "-v", &source, "out"]));
    }
}

#[test]
fn a_getters_text_cannot_start_a_line_of_its_own() {
    let (world, forged) = (with_rogue(), "x\nerror: forged");
    for source in [
        trick("path", &[("path", &format!("../{forged}"))]),
        trick("redirect", &[("to", forged)]),
        trick("nest", &[("getter", forged), ("url", "rogue:///behave")]),
        trick("nest", &[("getter", "git"), ("url", forged)]),
        trick("pipe", &[("service", forged)]),
    ] {
        world.get(&source, "out").stderr_has("error: ").never_says("\nerror: forged");
    }
}

#[test]
fn a_getters_revision_and_version() {
    let world = with_rogue();
    stopped(&world, &trick("loud-revision", &[]), 4, "holds control characters");
    world.write("loud.wasm", disguised("loud", "loud"));
    assert_tame(add(&world, "loud.wasm").success());
    assert_tame(world.run(["plugin", "list"]).success());
}

#[test]
fn a_servers_refusal() {
    let server = GitServer::wrapped(None, |_, _| {
        let line = format!("ERR {CONTROLS}");
        Reply::ok(format!("{:04x}{line}", line.len() + 4))
            .header("Content-Type", "application/x-git-upload-pack-advertisement")
    });
    assert_tame(world().get(&format!("git::{}", server.url("/r")), "out").failure(1));
}

#[test]
fn a_file_name_in_a_conflict() {
    let world = with_rogue();
    world.write(format!("out/{CONTROLS}"), "the user's");
    assert_tame(world.run(["get", &trick("path", &[("path", CONTROLS)]), "out"]).failure(1));
}
