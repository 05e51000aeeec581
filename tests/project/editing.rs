//! `init`, `add`, `remove` and `-C`.

use cas_testkit::Outcome;

use crate::Setup;

#[test]
fn init_lists_the_modules_that_no_other_calls() {
    let Setup { world, .. } = &Setup::new();
    world.write("p/live/a[1]/main.tf", "module \"m\" {\n  source = \"../../lib\"\n}\n");
    world.write("p/live/a[1]/.terraform.lock.hcl", "provider \"registry.terraform.io/a/b\" {}");
    ["p/lib/main.tf", "p/main.tofu", "p/.terraform/x/main.tf"]
        .iter()
        .for_each(|path| _ = world.write(path, ""));
    let roots = world.run(["-C", "p", "init", "--json"]).json()["roots"].clone();
    assert_eq!(roots, serde_json::json!([".", "live/a[1]"]));
    let written = world.read("p/cas.toml");
    assert!(written.ends_with("tool = \"terraform\"\n"), "{written}");
    world.run(["-C", "p", "init"]).failure(1).stderr_has("exists already");
    assert_eq!(world.read("p/cas.toml"), written);
    ["g/modules/x/main.tf", "g/unit/terragrunt.hcl"]
        .iter()
        .for_each(|path| _ = world.write(path, ""));
    assert_eq!(world.run(["-C", "g", "init", "--json"]).json()["roots"], serde_json::json!([]));
    world.run(["-C", "absent", "init"]).failure(1).stderr_has("cannot enter");
}

#[test]
fn add_and_remove_touch_only_the_sources_own_lines() {
    let setup = Setup::new();
    let fill = |text: &str| {
        text.replace('$', &setup.source).replace('+', &format!("\"new\" = \"{}\"", setup.source))
    };
    for (before, after) in [
        ("[sources]\n", "[sources]\n+\n"),
        (
            "# top\n[sources] # mine\n  a   = '$' # why\n\n# next\n[getters]\n",
            "# top\n[sources] # mine\n  a   = '$' # why\n  +\n\n# next\n[getters]\n",
        ),
        ("\u{feff}[sources]\r\na = '$'\r\n", "\u{feff}[sources]\r\na = '$'\r\n+\r\n"),
        (
            "[sources]\na.source = '$'\na.mutable = true\n\n[sources.b]\nsource = '$'\n",
            "[sources]\na.source = '$'\na.mutable = true\n+\n\n[sources.b]\nsource = '$'\n",
        ),
    ] {
        setup.world.write("cas.toml", fill(before));
        setup.cas("add $ new").success();
        assert_eq!((setup.world.read("cas.toml"), setup.version("new")), (fill(after), "1".into()));
        setup.cas("remove new/").success();
        assert_eq!(setup.world.read("cas.toml"), fill(before));
        assert!(!setup.world.path("new").exists() && !setup.world.read("cas.lock").contains("new"));
    }
    for (before, after) in [
        ("", "[sources]\n+\n"),
        ("[sources.b]\nsource = '$'", "[sources.b]\nsource = '$'\n\n[sources]\n+\n"),
    ] {
        setup.world.write("cas.toml", fill(before));
        setup.cas("add $ new").success();
        assert_eq!(setup.world.read("cas.toml"), fill(after));
    }
    let tables = "# kept\n[sources.a]\nsource = '$'\nexclude = [\n  'x',\n]\n\n[sources.b]\nsource = '$'\n\n[modules]\n";
    setup.world.write("cas.toml", fill(tables));
    setup.cas("remove b a").success();
    assert_eq!(setup.world.read("cas.toml"), "# kept\n\n[modules]\n");
}

#[test]
fn add_names_the_target_or_gives_one_another_source() {
    let setup = Setup::new();
    setup.cas("init").success();
    setup.world.write("here/own-1.2.tar.gz", cas_testkit::tar::tarball(&[("f", "")]));
    setup.cas("add $").success().stdout_has("vendor/r: 2 files");
    setup.cas("add $//sub").success().stdout_has("vendor/sub: 1 file");
    setup.cas("-C here add ./own-1.2.tar.gz").success().stdout_has("vendor/own-1.2: 1 file");
    setup.cas("-C here add ../here/own-1.2.tar.gz near").success().stdout_has("here/near: 1 file");
    assert_eq!(setup.world.read("cas.toml").matches("= \"./here/own-1.2.tar.gz\"").count(), 2);
    setup.cas("add $?ref=main").failure(2).stderr_has("`vendor/r` is taken");

    setup.table("$", "mutable = true # kept");
    setup.cas("add $//sub t").success();
    assert!(setup.world.read("cas.toml").ends_with("//sub\"\nmutable = true # kept\n"));
}

#[test]
fn a_failed_add_changes_nothing() {
    let setup = Setup::new();
    setup.cas("add $").failure(2).stderr_has("cas init");
    setup.world.write("p/cas.toml", format!("[sources]\nold = '{}'\n", setup.source));
    setup.world.write("p/mine/file", "");
    setup.cas("-C p sync").success();
    let before = setup.world.snapshot("p");
    for (arguments, code) in [
        ("$?ref=absent vendor/x", 1),
        ("$?ref=absent old", 1),
        ("$ mine", 1),
        ("$ old/inside", 2),
        ("$ ../out", 2),
        ("no-address x", 2),
        ("git::https://me:hunter2@example.com/r.git x", 2),
    ] {
        setup.cas(&format!("-C p add {arguments}")).failure(code).never_says("hunter2");
        setup.world.snapshot("p").assert_eq(&before);
        setup.cas("-C p status").success();
    }
    setup.world.write("p/cas.toml", "sources = {}\n");
    setup.cas("-C p add $ x").failure(2).stderr_has("edit it by hand");
}

#[test]
fn a_target_that_cannot_be_removed_stays_in_both_files() {
    let setup = Setup::new();
    setup.manifest(&[("a", "$"), ("b", "$")]);
    setup.cas("sync --mutable").success();
    setup.world.write("a/version", "edited");
    setup.cas("remove a c").failure(2).stderr_has("`c` is not a target");
    setup.cas("remove a b").failure(1).stderr_has("version (changed)");
    assert_eq!(setup.world.read("cas.toml"), format!("[sources]\n'a' = '{}'\n", setup.source));
    setup.cas("status").failure(1).stdout_has("a: changed").never_says("b:");
}

#[test]
fn adds_at_one_time_lose_none() {
    let setup = Setup::new();
    setup.cas("init").success();
    let start = |name| Outcome::spawn(&mut setup.world.cas(["add", &setup.source, name]));
    ["a", "b", "c"].map(start).into_iter().for_each(|child| _ = Outcome::wait(child).success());
    assert_eq!(setup.cas("sync --locked --json").json_lines().len(), 3);
}
