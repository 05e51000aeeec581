//! The audit log.

use std::fs;

use super::*;

const SECRET: &str = "hunter2-91c4";

#[test]
fn a_source_has_one_line_whether_it_is_fetched_stored_denied_or_missing() {
    let (world, forge) = (world(), Forge::new());
    let (source, path) = (forge.source("ours-outer"), |name| world.path(name));
    world.write("cas.toml", format!("sources.out = '{source}'"));
    set_policy(&world, "");
    let placed = world.run(["sync", "--json"]).json();
    let connections = logged(&world, "connection").len();
    assert_eq!(connections, forge.server.requests().len());
    world.run(["sync"]).success();
    assert_eq!(logged(&world, "connection").len(), connections);
    world.get(&forge.source("absent"), "absent").failure(1);
    world.run(["probe", &source]).success();
    set_policy(&world, &format!("sources.deny = ['{}']", forge.url("theirs")));
    world.run(["sync"]).failure(4);

    let lines = logged(&world, "source");
    let brief =
        |line: &Value| json!([line["action"], line["decision"], line["from"], line["rule"]]);
    assert_eq!(
        Value::from_iter(lines.iter().map(brief)),
        json!([
            ["place", "allowed", "remote", null],
            ["place", "allowed", "store", null],
            ["place", "failed", null, null],
            ["probe", "allowed", null, null],
            ["place", "denied", null, "sources.deny"],
        ])
    );

    let id = |flag| Outcome::of(world.command("id").arg(flag)).stdout.trim().to_owned();
    let git = format!("blake3:{}", blake3::hash(include_bytes!("../../host/builtin/git.wasm")));
    let hit = &lines[1];
    assert!(humantime::parse_rfc3339(hit["time"].as_str().unwrap()).is_ok());
    let expected = json!({
        "time": hit["time"], "user": id("-un"), "uid": id("-u").parse::<u32>().unwrap(), "pid": hit["pid"],
        "kind": "source", "action": "place", "source": source, "url": forge.url("ours-outer"), "proxy": null,
        "project": world.root(), "dest": path("out"), "revision": placed["revision"], "tree": placed["tree"],
        "getter": "git", "getter_digest": git, "from": "store",
        "supplied_by": [forge.url("ours-outer"), forge.url("theirs")],
        "via": [{
            "at": "inner", "source": forge.pinned("theirs"), "revision": forge.commit,
            "getter": "git", "getter_digest": git,
        }],
        "decision": "allowed", "rule": null, "reason": null,
    });
    assert_eq!(*hit, expected);
    assert_eq!(lines[2]["project"], Value::Null);
}

#[test]
fn the_users_own_log_comes_on_top_and_the_users_word_for_a_name_is_not_taken() {
    let world = world().with_env("USER", "someone-else").with_env("LOGNAME", "someone-else");
    world.write("source/file", "");
    set_policy(&world, "");
    world.get_with("./source", "out", &["--audit-log=own"]).success();
    assert_eq!(world.read("own"), world.read("log"));
    for own in ["/dev/null", "", world.path("log").to_str().unwrap()] {
        Outcome::of(world.cas(["get", "./source", "out"]).env("CAS_AUDIT_LOG", own)).success();
    }
    assert_eq!(logged(&world, "source").len(), 4);
    assert!(!world.read("log").contains("someone-else"));
}

#[test]
fn nothing_is_placed_without_its_line() {
    let (world, forge) = (world(), Forge::new());
    world.write("cas.toml", format!("sources.out = '{}'", forge.source("ours")));
    world.write("source/file", "");
    world.run(["sync"]).success();
    fs::remove_dir_all(world.path("out")).unwrap();
    forge.server.take_requests();
    for log in [world.path("absent/log"), world.path("home"), "/dev/full".into()] {
        world.write("policy.toml", format!("audit.log = '{}'", log.display()));
        let others = [forge.source("theirs"), "./source".into()].map(|it| world.get(&it, "out"));
        for outcome in others.iter().chain([&world.run(["sync"])]) {
            outcome.failure(1).stderr_has("cannot write the audit log");
        }
        assert!(!world.path("out").exists() && forge.server.requests().is_empty());
        world.run(["policy", "show"]).success();
    }
}

#[test]
fn lines_from_many_processes_stay_whole() {
    let (world, long) = (world(), ["a-long-name"; 200].join("/"));
    set_policy(&world, "");
    world.write(format!("{long}/file"), "");
    let targets = String::from_iter((0..25).map(|n| format!("sources.t{n} = '../{long}'\n")));
    let children = (0..8).map(|n| {
        let project = world.write(format!("p{n}/cas.toml"), &targets);
        Outcome::spawn(world.cas(["sync", "-q"]).current_dir(project.parent().unwrap()))
    });
    for child in Vec::from_iter(children) {
        Outcome::wait(child).success();
    }
    assert_eq!(logged(&world, "source").len(), 8 * 25);
    assert!(world.read("log").lines().all(|line| line.len() > 4096));
}

#[test]
fn a_line_holds_no_secret_and_stays_text() {
    let (world, server) = (world(), Server::http(file));
    let source = format!("http://me:{SECRET}@{}/a.txt?token={SECRET}", server.authority());
    let dest = "a\n{\"kind\":\"source\"}\u{1b}[2J\u{9b}\u{202e}\u{2028}é";
    for (rules, code) in [("", 0), ("sources.allow = []", 4), ("network.allow = []", 4)] {
        set_policy(&world, rules);
        world.get(&source, dest).failure(code);
    }
    assert_eq!(logged(&world, "source").len(), 3);
    assert!(world.read("log").bytes().all(|byte| matches!(byte, b'\n' | b' '..=b'~')));
    assert!(!last_source(&world)["dest"].as_str().unwrap().contains(char::is_control));
    world.assert_not_stored(SECRET, &[]);
}
