//! `cas outdated`.

use crate::Setup;

#[test]
fn it_shows_locked_wanted_and_newest_and_changes_nothing() {
    let setup = Setup::new();
    setup.repo.tag("v1.0.0").tag("net/v0.1.0");
    setup.world.write("local/file", "");
    setup.manifest(&[
        ("branch", "$"),
        ("local-copy", "./local"),
        ("mono", "$?ref=net/v0.1.0"),
        ("range", "$?version=~> 1.0"),
        ("tag", "$?ref=v1.0.0"),
    ]);
    setup.cas("sync").success();
    setup.cas("outdated").success().stderr_has("every source is up to date");
    for tag in ["v1.1.0", "v2.0.0", "net/v0.2.0", "v3.0.0-rc.1"] {
        setup.push(tag);
        setup.repo.tag(tag);
    }
    let before = (setup.world.snapshot("store/probes"), setup.world.read("cas.lock"));
    let rows = setup.cas("outdated --json").success().json_lines();
    let versions = |row: &serde_json::Value| {
        let all =
            ["locked", "wanted", "newest"].map(|it| row[it]["version"].as_str().unwrap_or("-"));
        format!("{} {} {}", row["dest"], all.join(" "), row["outdated"])
    };
    assert_eq!(
        Vec::from_iter(rows.iter().map(versions)),
        [
            "\"branch\" - - - true",
            "\"mono\" net/v0.1.0 net/v0.1.0 net/v0.2.0 true",
            "\"range\" v1.0.0 v1.1.0 v2.0.0 true",
            "\"tag\" v1.0.0 v1.0.0 v2.0.0 true",
        ]
    );
    assert_eq!(rows[0]["wanted"]["revision"], setup.repo.rev_parse("HEAD"));
    setup.cas("outdated").success().stdout_has("  Source  ").stdout_has("* range ");
    assert_eq!((setup.world.snapshot("store/probes"), setup.world.read("cas.lock")), before);
    setup.cas("get --offline $ out").success();
    assert_eq!(setup.version("out"), "1");
}

#[test]
fn one_failure_hides_no_other_row() {
    let setup = Setup::new();
    setup.manifest(&[("bad", "$?ref=absent"), ("new", "$")]);
    let lines = setup.cas("outdated --json").failure(1).json_lines();
    assert!(lines[0]["locked"].is_null() && lines[1]["error"]["kind"] == "not-found", "{lines:?}");
    setup.cas("outdated --offline").failure(3);
}
