//! Module calls under a policy.

use super::*;

/// Makes the world a project whose one root calls each `(name, source)`.
pub fn call(world: &World, calls: &[(&str, &str)]) {
    let block = |(name, source): &(&str, &str)| {
        format!("module \"{name}\" {{\n  source = \"{source}\"\n}}\n")
    };
    world.write("main.tf", String::from_iter(calls.iter().map(block)));
    world.write("cas.toml", "modules.roots = ['.']");
}

/// Takes the log's sources, each as its action, decision and target's name.
fn take_lines(world: &World) -> Vec<String> {
    let brief = |line: &Value| {
        let fields = ["action", "decision", "dest"].map(|field| line[field].as_str().unwrap());
        fields.map(|field| field.rsplit('/').next().unwrap()).join(" ")
    };
    let mut lines = Vec::from_iter(logged(world, "source").iter().map(brief));
    lines.sort();
    world.write("log", "");
    lines
}

/// Adds `ours-caller`, a module that calls `theirs`.
fn with_caller(forge: &Forge) -> String {
    let text = format!("module \"inner\" {{\n  source = \"{}\"\n}}\n", forge.source("theirs"));
    forge.server.repo("ours-caller").write("main.tf", text).commit("first");
    forge.source("ours-caller")
}

#[test]
fn each_call_has_one_line_and_a_denied_one_stops_its_root() {
    let (world, forge) = (world(), Forge::new());
    call(&world, &[("a", &with_caller(&forge))]);
    set_policy(&world, &format!("sources.deny = ['{}']", forge.url("theirs")));
    world.run(["modules"]).failure(4).stderr_has("`sources.deny`");
    assert!(!world.path(".terraform").exists());
    assert_eq!(take_lines(&world), ["place allowed a", "place denied a.inner"]);

    set_policy(&world, "");
    world.run(["sync", "--dry-run"]).success();
    assert_eq!(take_lines(&world), ["resolve allowed a", "resolve allowed a.inner"]);
    for _ in ["new", "up to date"] {
        world.run(["modules"]).success();
        assert_eq!(last_source(&world)["project"], json!(world.root()));
        assert_eq!(take_lines(&world), ["place allowed a", "place allowed a.inner"]);
    }
    world.write("cas.toml", "");
    world.run(["update"]).success();
    assert_eq!(take_lines(&world), ["resolve allowed cas.lock"; 2]);
}

#[test]
fn commands_that_only_look_write_no_line_and_need_no_option() {
    let (world, forge) = (world(), Forge::new());
    call(&world, &[("a", &with_caller(&forge))]);
    world.run(["sync"]).success();
    set_policy(&world, "options.allow-escaping-links = false");
    for command in ["status", "store export bundle", "policy check"] {
        world.run(command.split(' ')).success();
    }
    assert!(!world.path("log").exists());
}

#[test]
fn a_directory_that_is_only_linked_to_is_judged_and_logged() {
    let world = world();
    world.write("shared/secret/main.tf", "");
    let [shared, secret] =
        ["shared", "shared/secret"].map(|it| world.path(it).display().to_string());
    set_policy(&world, &format!("sources.deny = ['file://{secret}']"));
    for source in [secret.clone(), format!("{shared}//secret")] {
        call(&world, &[("a", &source)]);
        world.run(["modules"]).failure(4).stderr_has("`sources.deny`");
        assert_eq!(take_lines(&world), ["place denied a"]);
    }
    world.write("policy.toml", "audit.log = '/dev/full'");
    world.run(["modules"]).failure(1).stderr_has("cannot write the audit log");
    assert!(!world.path(".terraform").exists());
    set_policy(&world, "");
    for _ in ["new", "linked"] {
        world.run(["modules"]).success();
        assert_eq!(take_lines(&world), ["place allowed a"]);
    }
}

#[test]
fn allow_update_lets_update_lock_them() {
    let (world, forge) = (world(), Forge::new());
    call(&world, &[("a", &with_caller(&forge))]);
    set_policy(&world, "sources = { require-pinned = true, allow-update = true }");
    world.run(["modules"]).failure(4).stderr_has("run `cas update`");
    world.run(["update"]).success();
    world.sh("rm -rf .terraform store");
    world.run(["modules", "--locked"]).success();
}

#[test]
fn check_judges_the_calls_that_are_locked_and_those_that_are_not() {
    let (world, forge) = (world(), Forge::new());
    let (caller, outer) = (with_caller(&forge), forge.source("ours-outer"));
    call(&world, &[("a", &caller), ("b", &outer)]);
    world.run(["modules"]).success();
    call(&world, &[("a", &caller), ("b", &outer), ("c", &forge.source("ours"))]);
    forge.server.take_requests();
    world.run(["policy", "check"]).success();

    set_policy(
        &world,
        &format!("sources = {{ allow = ['{}'], require-pinned = true }}", forge.url("ours*")),
    );
    let brief = |it: Value| json!([it["url"], it["allowed"], it["rules"][0]["key"]]);
    let rulings = world.run(["policy", "check", "--json"]).failure(4).json_lines();
    assert_eq!(
        Value::from_iter(rulings.into_iter().map(brief)),
        json!([
            [forge.url("ours-caller"), true, "sources.allow"],
            [forge.url("ours-outer"), true, "sources.allow"],
            [forge.url("theirs"), false, "sources.allow"],
            [forge.url("theirs"), false, "sources.allow"],
            [forge.url("ours"), false, "sources.require-pinned"],
        ])
    );
    assert!(forge.server.requests().is_empty());
}

#[test]
fn a_call_to_the_default_registry_matches_both_of_its_spellings() {
    let world = world();
    for pattern in ["tfr:///acme/*", "tfr://registry.opentofu.org/acme/*"] {
        for (source, code) in
            [("acme/vpc/aws", 0), ("other/vpc/aws", 4), ("r.test/acme/vpc/aws", 4)]
        {
            call(&world, &[("a", source)]);
            set_policy(&world, &format!("sources.allow = ['{pattern}']"));
            world.run(["policy", "check"]).failure(code).stdout_has(source);
            set_policy(&world, &format!("sources.deny = ['{pattern}']"));
            world.run(["policy", "check"]).failure(4 - code);
        }
    }
}
