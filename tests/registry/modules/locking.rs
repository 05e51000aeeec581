//! Module calls in `cas.lock`.

use super::*;

#[test]
fn every_remote_call_is_pinned_until_an_update() {
    let estate = Estate::nested();
    estate.list_roots().cas("sync").success();
    let lock = estate.world.read("cas.lock");
    assert!(lock.contains("version = 2\n") && lock.matches("[[modules]]").count() == 2, "{lock}");
    let pinned = "source = \"tfr://registry.opentofu.org/acme/label/aws\"\nconstraint = \"~> 1.0\"\n\
                  getter = \"tfr\"\nrevision = \"1.0.0\"\ntree = \"blake3:";
    assert!(lock.contains(pinned), "{lock}");

    estate.publish("label", "1.1.0", &[]);
    estate.publish("label", "2.0.0", &[]);
    estate.requests();
    estate.cas("sync").success();
    assert_eq!(estate.requests(), 0);
    estate.wipe("store live/a/.terraform");
    estate.cas("-C live modules --locked").success();
    assert_eq!(estate.calls("live/a"), "net=2.0.0 net.part net.part.label=1.0.0");

    let label = &estate.cas("outdated --json").success().json_lines()[0];
    let versions = ["locked", "wanted", "newest"].map(|it| label[it]["version"].clone());
    assert_eq!(
        (versions, &label["constraint"]),
        (["1.0.0", "1.1.0", "2.0.0"].map(Value::from), &json!("~> 1.0"))
    );
    let before = estate.world.snapshot("live");
    estate.cas("update --dry-run").success().stdout_has("1.0.0 -> 1.1.0");
    estate.world.snapshot("live").assert_eq(&before);
    assert_eq!(estate.world.read("cas.lock"), lock);
    estate
        .cas("update")
        .success()
        .stdout_has("module net.part.label:\n    1.0.0 -> 1.1.0\n    changed main.tf");
    assert_eq!(estate.calls("live/a"), "net=2.0.0 net.part net.part.label=1.1.0");
    estate.cas("status --exact").success();
}

#[test]
fn locked_fails_on_a_changed_call_or_changed_content() {
    let estate = Estate::nested();
    estate.list_roots().cas("sync").success();
    let (lock, root) = (estate.world.read("cas.lock"), estate.world.read("live/a/main.tf"));
    estate.world.write("live/a/main.tf", call("net", "acme/net/aws", ">= 2.0"));
    estate
        .cas("sync --locked")
        .failure(5)
        .stderr_has("no pin for tfr://registry.opentofu.org/acme/net/aws (>= 2.0)");
    estate.cas("status").failure(1).stdout_has("live/a/.terraform/modules/net: not in cas.lock");
    estate.cas("store export b.cas").failure(5);
    estate.world.write("live/a/main.tf", "");
    estate.cas("modules --locked").failure(5).stderr_has("no longer called");
    estate.cas("status").failure(1).stdout_has("cas.lock: pins modules that are no longer called");

    estate.world.write("live/a/main.tf", root);
    estate.site.file("/other.tar.gz", cas_testkit::tar::tarball(&[("main.tf", "# swapped")]));
    estate.locate("label", "1.0.0", estate.site.url("/other.tar.gz"));
    estate.wipe("store");
    estate.cas("sync --locked").failure(5).stderr_has("not what the lock file pins");
    assert_eq!(estate.world.read("cas.lock"), lock);
    estate.cas("update --quiet").success().stderr_has("TAG MOVED");
}

#[test]
fn roots_share_a_pin_and_one_root_drops_none_of_anothers() {
    let estate = Estate::nested();
    estate.world.write("live/b/main.tf", call("label", "acme/label/aws", "~> 1.0"));
    estate.list_roots().cas("modules live/a").success();
    estate.publish("label", "1.1.0", &[]);
    estate.cas("modules live/b").success();
    assert_eq!(estate.calls("live/b"), "label=1.0.0");
    assert!(estate.world.read("cas.lock").contains("acme/net/aws"));
    estate.cas("update live/b").success();
    assert!(estate.calls("live/a").ends_with("label=1.1.0"));
    estate.cas("modules --tool terraform").success();
    assert!(estate.world.read("cas.lock").contains("registry.opentofu.org/acme/net"));
    estate.wipe("live/a");
    estate
        .cas("sync --dry-run")
        .success()
        .stdout_has("would unlock tfr://registry.opentofu.org/acme/net/aws (~> 2.0)");
    estate.cas("sync").success().stdout_has("unlocked tfr://");
    assert!(!estate.world.read("cas.lock").contains("acme/net/aws"));
}

#[test]
fn status_covers_packages_and_the_list_of_them() {
    let estate = Estate::nested();
    estate.list_roots().cas("sync --mutable").success();
    estate.cas("status").success();
    estate.world.write("live/a/.terraform/modules/net/main.tf", "edited");
    estate.cas("status").failure(1).stdout_has("live/a/.terraform/modules/net: changed\n  main.tf");
    estate.wipe("live/a/.terraform");
    estate.cas("status").failure(1).stdout_has("modules.json: missing").stdout_has("net: missing");
    estate.wipe("store");
    estate.requests();
    estate.cas("status").failure(1).stdout_has("net: missing");
    assert_eq!(estate.requests(), 0);
}

#[test]
fn with_no_roots_listed_pins_gather_and_an_update_renews_them() {
    let estate = Estate::nested();
    estate.world.write("cas.toml", "");
    estate.cas("modules live/a").success();
    estate.publish("net", "2.1.0", &[]);
    estate.cas("sync").success();
    estate.cas("modules --locked live/a").success();
    assert!(estate.calls("live/a").starts_with("net=2.0.0"));
    estate.cas("update --dry-run").success().stdout_has("would lock tfr://").never_says("nothing");
    estate.cas("update").success().stdout_has("anew\n  2.0.0 -> 2.1.0\n  changed main.tf");
    estate.cas("modules --locked live/a").success();
    assert!(estate.calls("live/a").starts_with("net=2.1.0"));
}

#[test]
fn roots_are_chosen_by_patterns_and_may_call_a_target() {
    let estate = Estate::nested();
    for root in [".", "live", "live/old", "live/old/x", "live/.hidden", "live/b/c"] {
        estate.world.write(format!("{root}/main.tf"), "");
    }
    let roots = |patterns: &str| {
        estate.world.write("cas.toml", format!("[modules]\nroots = [{patterns}]\n"));
        let said = estate.cas("sync").success().stdout.clone();
        said.lines()
            .filter(|line| !line.starts_with("unlocked"))
            .filter_map(|line| line.split(':').next())
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(roots("'live/**', '!live/old'"), "live live/a live/b/c");
    assert_eq!(roots("' ./live/*/ ', '.'"), ". live/a live/old");
    assert_eq!(roots("'*'"), "live");
    assert_eq!(roots("'none/*'"), "");
    estate.cas("sync").stderr_has("`none/*` in cas.toml matches no directory");

    let source = estate.in_git("net", "", "2.0.0");
    estate.world.write(
        "cas.toml",
        format!("[sources]\n'vendor/net' = '{source}'\n[modules]\nroots = ['.']\n"),
    );
    estate.world.write("main.tf", call("v", "./vendor/net", ""));
    estate.cas("sync").success();
    assert_eq!(estate.calls("."), "v v.part v.part.label=1.0.0");
}

#[test]
fn a_login_in_a_call_reaches_neither_the_lock_file_nor_the_store() {
    let estate = Estate::nested();
    let source = estate.in_git("label", "", "1.0.0").replace("//127", "//me:hunter2@127");
    estate.world.write("live/a/main.tf", call("m", &source, ""));
    estate.list_roots().cas("sync --verbose").success().never_says("hunter2");
    estate.cas("outdated").success().never_says("hunter2");
    // The tool itself writes it there, and downloads the module again if it finds anything else.
    estate.world.assert_not_stored(
        "hunter2",
        &["live/a/main.tf", "live/a/.terraform/modules/modules.json"],
    );
}

#[test]
fn a_pin_that_is_pieced_together_from_two_counts_for_nothing() {
    let estate = Estate::nested();
    estate.publish("net", "2.1.0", &[]);
    estate.list_roots().cas("sync").success();
    for file in ["cas.lock", "live/a/main.tf"] {
        estate.world.write(file, estate.world.read(file).replace("~> 2.0", "2.0.0"));
    }
    estate.cas("sync --locked").failure(5);
    estate.cas("sync").success();
    assert!(estate.calls("live/a").starts_with("net=2.0.0"));
}
