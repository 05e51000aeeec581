//! What the command prints, and how it ends.

use cas_testkit::{Outcome, free_port};
use insta::assert_snapshot;

use crate::{Setup, world};

#[test]
fn results_go_to_stdout_and_progress_to_stderr() {
    let Setup { world, source, server: _server, .. } = Setup::new(&[("main.tf", "hello\n")]);
    assert_snapshot!(world.run(["get", &source, "out"]), @r"
    exit code: 0
    --- stdout
    out: 1 file, 6 B at 280ff86aae00 (fetched)
    --- stderr
    fetching git::http://127.0.0.1:[PORT]/r.git
    ");
    assert_snapshot!(world.run(["--json", "get", &source, "out"]), @r#"
    exit code: 0
    --- stdout
    {"source":"git::http://127.0.0.1:[PORT]/r.git","dest":"out","getter":"git","revision":"280ff86aae00f579d36ae788ab74450c99a52b2b","tree":"blake3:4f7eb1aee56b8a3a21a328c9fc8ce2cedc8774ac77368cd00b9c53c1da7462ac","cache":"hit","files":1,"bytes":6}
    "#);
    assert_snapshot!(world.run(["get", "-q", &source, "quiet"]), @"exit code: 0");
    assert_snapshot!(world.run(["probe", &source]), @r"
    exit code: 0
    --- stdout
    280ff86aae00f579d36ae788ab74450c99a52b2b
    ");
    assert_snapshot!(world.run(["probe", "--json", &source]), @r#"
    exit code: 0
    --- stdout
    {"source":"git::http://127.0.0.1:[PORT]/r.git","getter":"git","revision":"280ff86aae00f579d36ae788ab74450c99a52b2b","redirect":null}
    "#);
}

#[test]
fn verbose_shows_where_the_time_went() {
    let setup = Setup::new(&[("a", "1")]);
    let outcome = setup.world.run(["get", "-v", &setup.source, "out"]);
    for span in ["load", "key", "probe", "fetch", "checkout"] {
        outcome.success().stderr_has(&format!(":{span}: close time.busy="));
    }
}

#[test]
fn bad_input_gets_one_message_with_a_next_step() {
    let setup = Setup::new(&[("a", "1")]);
    let Setup { world, source, .. } = &setup;
    world.write("tmp/file", "mine");
    let closed = format!("http://127.0.0.1:{}/r.git", free_port());
    assert_snapshot!(world.run(["get", "example.com/x", "out"]), @r"
    exit code: 2
    --- stderr
    error: `example.com/x` is not a source address: it is not a URL, a path or a known shorthand
    help: use `https://example.com/x`, or for a repository `git::https://example.com/x`
    ");
    assert_snapshot!(world.run(["get", "hg::https://example.com/x", "out"]), @r"
    exit code: 2
    --- stderr
    error: hg::https://example.com/x: there is no getter named `hg`
    help: `cas plugin list` shows the getters, and `cas plugin add` adds one
    ");
    assert_snapshot!(world.run(["get", "./nothing", "out"]), @r"
    exit code: 1
    --- stderr
    error: ./nothing: there is no file or directory at [TMP]/nothing
    help: check the path; in cas.toml it is relative to that file
    ");
    assert_snapshot!(world.run(["get", &closed, "out"]), @r"
    exit code: 1
    --- stderr
    error: git::http://127.0.0.1:[PORT]/r.git: cannot connect to http://127.0.0.1:[PORT]: Connection refused (os error 111)
    help: check the address and the network; behind a proxy, set https_proxy
    ");
    assert_snapshot!(world.run(["get", &format!("{source}?ref=mian"), "out"]), @r"
    exit code: 1
    --- stderr
    error: git::http://127.0.0.1:[PORT]/r.git?ref=mian: the repository has no branch or tag `mian`
    help: did you mean `main`?
    ");
    assert_snapshot!(world.run(["get", "-q", source, "tmp/file/out"]), @r"
    exit code: 1
    --- stderr
    error: git::http://127.0.0.1:[PORT]/r.git: cannot use tmp/file/out as a target: Not a directory (os error 20)
    help: a file stands where a directory is needed: move it, or choose another path
    ");
    assert!(setup.leftovers().is_empty());
    assert_eq!(world.read("tmp/file"), "mine");
}

#[test]
fn wrong_usage_does_not_echo_a_secret() {
    let world = world();
    let source = "https://me:hunter2@host.invalid/x?sig=hunter2";
    for arguments in [
        &[source][..],
        &["get", "a", "b", source],
        &["get", "./tmp", source],
        &["get", "--jobs", source],
    ] {
        world.run(arguments).failure(2).never_says("hunter2");
    }
}

#[test]
fn settings_come_from_flags_aliases_and_variables() {
    let setup = Setup::new(&[("a", "1")]);
    let get = |flags: &[&str], variables: &[(&str, &str)]| {
        let mut command = setup.world.cas(flags.iter().chain(&["get", &setup.source, "out"]));
        Outcome::of(command.envs(variables.iter().copied()))
    };
    get(&["--cas-offline"], &[]).failure(3);
    get(&[], &[("CAS_OFFLINE", "1")]).failure(3);
    get(&["--clone-depth", "0"], &[]).failure(2).stderr_has("1 or more, or -1 for all");
    get(&["--probe-ttl", "soon"], &[]).failure(2);
    assert!(setup.server.requests().is_empty());
    get(
        &["--cas-clone-depth", "-1", "--lock-timeout", "90s"],
        &[("CAS_OFFLINE", "false"), ("CAS_JOBS", "")],
    )
    .success();
}

#[test]
fn each_commands_help_has_an_example_and_its_own_options_first() {
    let (world, mut ahead) = (world(), vec![Vec::<String>::new()]);
    while let Some(words) = ahead.pop() {
        let help =
            world.run(words.iter().map(|it| &**it).chain(["--help"])).success().stdout.clone();
        assert!(help.contains(&format!("Examples:\n  cas {}", words.join(" "))), "{help}");
        let at = |heading| help.find(heading).unwrap_or_else(|| panic!("no {heading} in {help}"));
        assert!(at("\nOptions:") < at("\nFetching:"), "{help}");
        let commands = help
            .split("Commands:\n")
            .skip(1)
            .flat_map(|rest| rest.lines().take_while(|it| !it.is_empty()));
        let names = commands
            .filter(|line| !line.starts_with("   "))
            .flat_map(|line| line.split_whitespace().next());
        ahead.extend(
            names.filter(|name| *name != "help").map(|name| [&words[..], &[name.into()]].concat()),
        );
    }
    let help = world.run(["sync", "--help"]).stdout;
    assert!(
        help.find("--locked ") < help.find("Fetching:")
            && help.find("--dry-run") < help.find("Fetching:"),
        "{help}"
    );
}

#[test]
fn help_has_examples_and_shells_have_completions() {
    let world = world();
    for arguments in [&["--help"][..], &["get", "--help"]] {
        world.run(arguments).success().stdout_has("Examples:\n  cas get ");
    }
    for shell in ["bash", "zsh", "fish"] {
        world.run(["completions", shell]).success().stdout_has("allow-escaping-links");
    }
}
