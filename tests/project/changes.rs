//! What `sync` and `update` say, with and without `--dry-run`, and for only some targets.

use serde_json::json;

use crate::Setup;

fn bumped() -> Setup {
    let setup = Setup::new();
    setup.repo.tag("v1.0.0");
    setup.manifest(&[("t", "$?ref=v1.0.0")]);
    setup.cas("sync").success();
    setup.repo.remove("sub/main.tf").write("new/a", "").write("new/b", "");
    setup.push("2");
    setup.repo.tag("v1.1.0");
    setup.manifest(&[("t", "$?ref=v1.1.0")]);
    setup
}

#[test]
fn a_dry_run_says_what_the_real_one_then_does() {
    let setup = bumped();
    let before = ["t", "home/.local", "store/probes"].map(|it| setup.world.snapshot(it));
    let lock = setup.world.read("cas.lock");
    let [old, new] = ["v1.0.0", "v1.1.0"].map(|tag| setup.repo.rev_parse(tag));
    let details = format!(
        "\n  v1.0.0 ({}) -> v1.1.0 ({})\n  added   new/a\n  added   new/b\n  changed version\n  removed sub/main.tf\n",
        &old[..12],
        &new[..12]
    );
    setup.cas("sync --dry-run").success().stdout_has("would change t: ").stdout_has(&details);
    let foreseen = setup.cas("sync --dry-run --json").json()["change"].clone();
    assert_eq!(["t", "home/.local", "store/probes"].map(|it| setup.world.snapshot(it)), before);
    assert_eq!(setup.world.read("cas.lock"), lock);

    assert_eq!(setup.cas("sync --json").json()["change"], foreseen);
    assert_eq!(foreseen["from"], json!({"version": "v1.0.0", "revision": old}));
    assert_eq!(
        (&foreseen["added"], &foreseen["moved"]),
        (&json!(["new/a", "new/b"]), &json!(false))
    );
    assert!(setup.cas("sync --json").json().get("change").is_none());
    setup.cas("update --dry-run").success().stderr_has("nothing would change");
}

#[test]
fn a_colleagues_bump_is_reported_too() {
    let setup = bumped();
    setup.world.sh("mkdir other && cp cas.toml cas.lock other");
    setup.cas("-C other sync").success().stdout_has("v1.0.0 (").stdout_has("removed sub/main.tf");
    setup.world.sh("cp other/cas.lock .");
    setup.cas("sync --locked").success().stdout_has("v1.0.0 (").stdout_has("removed sub/main.tf");
}

#[test]
fn a_dry_run_foresees_removals_and_refusals() {
    let setup = Setup::new();
    setup.manifest(&[("a/b", "$"), ("edited", "$")]);
    setup.cas("sync --mutable").success();
    setup.world.write("edited/version", "mine");
    setup.manifest(&[("a", "$"), ("edited", "$")]);
    let before = setup.world.snapshot("a");
    setup
        .cas("sync --dry-run")
        .failure(1)
        .stdout_has("would create a: ")
        .stdout_has("would remove a/b");
    let lines = setup.cas("sync --dry-run --json").failure(1).json_lines();
    assert_eq!(
        (&lines[2]["dest"], &lines[2]["error"]["kind"]),
        (&json!("edited"), &json!("conflict"))
    );
    setup.world.snapshot("a").assert_eq(&before);
}

#[test]
fn a_moved_tag_is_a_warning_even_when_quiet_and_a_branch_is_not() {
    let setup = Setup::new();
    setup.repo.tag("v1.0.0").tag("stable").branch("release-1.0");
    setup.repo.switch("release-1.0");
    setup.manifest(&[("a", "$?ref=v1.0.0"), ("b", "$?ref=stable"), ("c", "$?ref=release-1.0")]);
    setup.cas("sync").success();
    setup.push("2");
    ["v1.0.0", "stable"].iter().for_each(|tag| _ = setup.repo.git(&["tag", "--force", tag]));
    assert_eq!(setup.cas("outdated").success().stderr.matches("TAG MOVED").count(), 2);
    let moved = setup.cas("update --dry-run --json").json_lines();
    assert_eq!(
        Vec::from_iter(moved.iter().map(|it| it["change"]["moved"].clone())),
        [true, true, false]
    );
    let said = setup.cas("update --quiet").success().stderr.clone();
    assert_eq!(said.matches("warning: TAG MOVED: ").count(), 2, "{said}");
}

#[test]
fn named_targets_are_the_only_ones_touched() {
    let setup = Setup::new();
    setup.manifest(&[("v/a", "$"), ("v/b", "$"), ("w", "$"), ("gone", "$")]);
    setup.cas("sync gone w").success();
    assert!(!setup.world.path("v").exists());
    setup.manifest(&[("v/a", "$"), ("v/b", "$"), ("w", "$?ref=absent")]);
    assert_eq!(setup.cas("sync --json v").success().json_lines().len(), 2);
    setup.cas("-C v status .").success();
    setup.cas("sync gone").success().stderr_has("removed gone");
    setup.cas("sync x").failure(2).stderr_has("`x` is not a target");
}

#[test]
fn an_offline_miss_does_not_say_that_it_fetches() {
    let setup = Setup::new();
    setup.manifest(&[("t", &format!("$?ref={}", setup.repo.rev_parse("HEAD")))]);
    setup.cas("sync --offline").failure(3).never_says("fetching");
}
