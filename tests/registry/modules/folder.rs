//! What becomes of `.terraform`.

use std::os::unix::fs::MetadataExt;

use super::*;

#[test]
fn nested_calls_are_installed_with_no_project_and_shared_between_roots() {
    let estate = Estate::nested();
    estate.world.write("live/b/main.tf", call("other", "acme/net/aws", "~>2.0"));
    estate.cas("modules live/a live/b").success().stdout_has("live/a: 2 remote modules");
    assert_eq!(estate.calls("live/a"), "net=2.0.0 net.part net.part.label=1.0.0");
    assert_eq!(
        estate.listed("live/a/.terraform/modules")["net.part"].1,
        ".terraform/modules/net/part"
    );
    let inode = |path| estate.world.path(path).metadata().unwrap().ino();
    assert_eq!(
        inode("live/a/.terraform/modules/net/main.tf"),
        inode("live/b/.terraform/modules/other/main.tf")
    );
    assert_eq!(estate.git.fetches(), 2);
    assert!(
        !estate.world.path("cas.lock").exists() && !estate.world.path("live/a/cas.lock").exists()
    );
    estate.cas("modules --locked live/a").failure(2).stderr_has("no cas.toml");
}

#[test]
fn what_is_no_longer_called_goes_and_the_rest_of_the_folder_stays() {
    let estate = Estate::nested();
    let others = ["providers/p", "terraform.tfstate", "modules/notes/mine"];
    others.iter().for_each(|it| _ = estate.world.write(format!("live/a/.terraform/{it}"), "kept"));
    estate.cas("-C live/a modules").success().stderr_has("accounts for: notes");
    estate.world.write("live/a/main.tf", call("label", "acme/label/aws", ""));
    estate
        .cas("-C live/a modules")
        .success()
        .stderr_has("removed .terraform/modules/net.part.label");
    assert_eq!(estate.calls("live/a"), "label=1.0.0");
    assert!(!estate.world.path("live/a/.terraform/modules/net").exists());
    others
        .iter()
        .for_each(|it| assert_eq!(estate.world.read(format!("live/a/.terraform/{it}")), "kept"));
}

#[test]
fn an_edit_in_a_package_is_never_lost() {
    let estate = Estate::nested();
    estate.cas("modules --mutable live/a").success();
    estate.world.write("live/a/.terraform/modules/net/main.tf", "# debugging");
    estate.publish("net", "2.1.0", &[]);
    estate.publish("label", "1.1.0", &[]);
    estate.cas("modules live/a").failure(1).stderr_has("main.tf (changed)");
    assert_eq!(estate.calls("live/a"), "net=2.0.0 net.part net.part.label=1.1.0");
    assert_eq!(estate.world.read("live/a/.terraform/modules/net/main.tf"), "# debugging");
    estate.cas("modules --force live/a").success().stdout_has("2.0.0 -> 2.1.0");
}

#[test]
fn a_root_that_fails_stays_as_it_was_and_stops_no_other() {
    let estate = Estate::nested();
    estate.cas("modules live/a").success();
    let before = estate.world.snapshot("live/a/.terraform");
    estate.world.write("live/a/main.tf", call("net", "acme/net/aws", "9.0.0"));
    estate.world.write("live/b/main.tf", call("label", "acme/label/aws", ""));
    let outcome = estate.cas("modules --json live/a live/b");
    let lines = outcome.failure(1).stderr_has("live/a: main.tf:1: module \"net\"").json_lines();
    assert_eq!(lines[0]["dest"], "live/b/.terraform/modules/label");
    assert_eq!(
        (&lines[1]["dest"], &lines[1]["error"]["kind"]),
        (&json!("live/a"), &json!("not-found"))
    );
    estate.world.snapshot("live/a/.terraform").assert_eq(&before);
}

#[test]
fn the_data_directory_may_be_another() {
    let mut estate = Estate::nested();
    estate.world.write("live/b/main.tf", "");
    estate.world.set_env("TF_DATA_DIR", "data");
    estate.cas("modules live/a").success();
    assert_eq!(estate.listed("live/a/data/modules")["net"].1, "data/modules/net");
    let shared = estate.world.path("shared");
    estate.world.set_env("TF_DATA_DIR", shared);
    estate.cas("modules live/a live/b").failure(2).stderr_has("several roots would install");
}

#[test]
fn each_tool_has_its_own_registry_and_configuration() {
    let estate = Estate::nested();
    estate.cas("modules --tool terraform live/a").success();
    assert!(
        estate
            .world
            .read("live/a/.terraform/modules/modules.json")
            .contains("registry.terraform.io/acme/net")
    );

    estate.site.guard(|it| {
        (it.header("authorization") != Some("Bearer right")).then(|| Reply::status(401))
    });
    let login =
        |token| format!("credentials \"registry.terraform.io\" {{\ntoken = \"{token}\"\n}}\n");
    estate
        .world
        .write("home/.terraformrc", estate.world.read("home/.terraformrc") + &login("right"));
    estate.world.write("home/.tofurc", login("wrong"));
    estate.cas("modules --refresh --tool terraform live/a").success();
    estate.world.write("cas.toml", "[modules]\nroots = ['live/a']\ntool = 'terraform'\n");
    estate.cas("update").success();
    estate.cas("outdated").success();
}
