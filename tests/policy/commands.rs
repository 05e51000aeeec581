//! `cas policy check` and `cas policy show`.

use super::*;

#[test]
fn check_names_the_deciding_rule_and_connects_to_nothing() {
    let (world, server) = (world(), Server::http(file));
    let [ours, old, theirs] = ["/ours/a", "/ours/old-a", "/theirs"].map(|path| server.url(path));
    let (allow, deny) = (server.url("/ours/*"), server.url("/ours/old-*"));
    set_policy(
        &world,
        &format!("sources = {{ allow = ['file:///x', '{allow}'], deny = ['{deny}'] }}"),
    );
    insta::assert_snapshot!(world.run(["policy", "check", &ours, &old, &theirs]), @r#"
    exit code: 4
    --- stdout
    allowed: http://127.0.0.1:[PORT]/ours/a
      sources.allow = ["http://127.0.0.1:[PORT]/ours/*"]  # [TMP]/policy.toml
    denied: http://127.0.0.1:[PORT]/ours/old-a
      http://127.0.0.1:[PORT]/ours/old-a is denied by `sources.deny` in [TMP]/policy.toml
      sources.deny = ["http://127.0.0.1:[PORT]/ours/old-*"]  # [TMP]/policy.toml
      help: it matches "http://127.0.0.1:[PORT]/ours/old-*" there, and `deny` wins over `allow`
    denied: http://127.0.0.1:[PORT]/theirs
      http://127.0.0.1:[PORT]/theirs is denied by `sources.allow` in [TMP]/policy.toml
      sources.allow = ["file:///x", "http://127.0.0.1:[PORT]/ours/*"]  # [TMP]/policy.toml
      help: add "http://127.0.0.1:[PORT]/theirs" to `allow` under [sources]
    --- stderr
    error: 2 of 3 sources denied
    "#);
    let rule = json!({"key": "sources.allow", "value": [allow], "file": world.path("policy.toml")});
    assert_eq!(
        world.run(["policy", "check", "--json", &ours]).json(),
        json!({"source": ours, "dest": null, "url": ours, "allowed": true, "rules": [rule], "reason": null, "help": null})
    );
    world.run(["policy", "check", "nothing://a/b", &ours]).failure(2).stdout_has("allowed: ");
    assert_eq!(server.connections(), 0);
    assert!(!world.path("log").exists());
}

#[test]
fn check_says_what_a_fetch_then_does() {
    let (forge, files) = (Forge::new(), Server::http(file));
    let weak = files.url("/a.txt?checksum=d41d8cd98f00b204e9800998ecf8427e");
    let sources = [forge.source("ours"), forge.pinned("theirs"), weak, "./home".into()];
    for rules in [
        format!("sources.deny = ['{}']", forge.url("theirs")),
        "sources = { require-pinned = true, checksums = ['sha256'] }".into(),
        format!("network.allow = ['{}']", files.url("")),
        format!("network.deny = ['{}']", files.url("")),
        "network.allow-private = false".into(),
        "getters.deny = ['git']".into(),
    ] {
        let world = world();
        set_policy(&world, &rules);
        for source in &sources {
            let (checked, got) =
                (world.run(["policy", "check", "--json", source]), world.get(source, "out"));
            assert_eq!(checked.code, got.code, "{rules} on {source}");
            assert_eq!(checked.json_lines()[0]["rules"][0]["key"], last_source(&world)["rule"]);
        }
    }
}

#[test]
fn check_judges_a_whole_project() {
    let (world, forge) = (world(), Forge::new());
    let locked = format!("sources.locked = '{}'", forge.source("ours-outer"));
    world.write("cas.toml", &locked);
    world.run(["sync"]).success();
    world.write("cas.toml", format!("{locked}\nsources.new = '{}'", forge.source("ours")));
    forge.server.take_requests();
    world.run(["policy", "check"]).success();

    set_policy(
        &world,
        &format!("sources = {{ allow = ['{}'], require-pinned = true }}", forge.url("ours*")),
    );
    let brief = |it: Value| json!([it["dest"], it["url"], it["allowed"], it["rules"][0]["key"]]);
    let rulings = world.run(["policy", "check", "--json"]).failure(4).json_lines();
    assert_eq!(
        Value::from_iter(rulings.into_iter().map(brief)),
        json!([
            ["locked", forge.url("ours-outer"), true, "sources.allow"],
            ["locked", forge.url("theirs"), false, "sources.allow"],
            ["new", forge.url("ours"), false, "sources.require-pinned"],
        ])
    );
    assert!(forge.server.requests().is_empty());
}

#[test]
fn show_prints_each_rule_with_its_file() {
    let world = world();
    set_policy(
        &world,
        "sources.deny = ['https://me:hunter2@a.test/*']\nlimits = { bytes = '2GiB', memory = '500MB' }",
    );
    insta::assert_snapshot!(world.run(["policy", "show"]), @r#"
    exit code: 0
    --- stdout
    audit.log = "[TMP]/log"  # [TMP]/policy.toml
    sources.deny = ["https://***@a.test/*"]  # [TMP]/policy.toml
    limits.bytes = "2.0 GiB"  # [TMP]/policy.toml
    limits.files = 2000000  # default
    limits.depth = 128  # default
    limits.memory = 500000000  # [TMP]/policy.toml
    limits.time = "30m"  # default
    "#);
    let rules = world.run(["policy", "show", "--json"]).success().json_lines();
    assert_eq!(
        rules[0],
        json!({"key": "audit.log", "value": world.path("log"), "file": world.path("policy.toml")})
    );
    assert_eq!(rules[4], json!({"key": "limits.depth", "value": 128, "file": null}));
}

#[test]
fn the_librarys_judgements_can_be_spawned() {
    fn is_send(_: impl Send) {}
    let world = world();
    world.write("cas.toml", "");
    let cas =
        cas::Cas::builder().store(world.store()).state_dir(world.path("state")).build().unwrap();
    is_send(cas.judge(&"./home".parse().unwrap()));
    is_send(cas.judge_project(&cas::Project::find(world.root()).unwrap()));
}
