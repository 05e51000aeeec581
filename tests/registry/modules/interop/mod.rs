//! The real `tofu`, `terraform` and `terragrunt`. Each tool's own `get` is the oracle.

mod graphs;
mod guide;

use cas_testkit::Snapshot;

use super::*;

/// Each program, with its name for `--tool`.
const TOOLS: [(&str, &str); 2] = [("tofu", "opentofu"), ("terraform", "terraform")];

impl Estate {
    fn tool(&self, program: &str, root: &str, line: &str) -> Outcome {
        let mut command = self.world.command(program);
        Outcome::of(command.arg(format!("-chdir={root}")).args(line.split(' ')).arg("-no-color"))
    }

    /// A root's calls, and the files in its folder apart from the list and git's own.
    fn folder(&self, root: &str) -> (Listed, Snapshot) {
        let folder = format!("{root}/.terraform/modules");
        let mut files = self.world.snapshot(&folder);
        files.0.retain(|path, _| !path.iter().any(|name| name == ".git" || name == "modules.json"));
        (self.listed(&folder), files)
    }

    /// Fails unless `cas modules` gives what the tool's `get` does, and the tool then needs no module.
    #[track_caller]
    fn assert_agrees(&self, (program, tool): (&str, &str), root: &str, then: &[&str]) {
        self.wipe(&format!("{root}/.terraform"));
        self.tool(program, root, "get").success();
        let (listed, files) = self.folder(root);
        self.wipe(&format!("{root}/.terraform"));
        self.cas(&format!("modules --refresh --tool {tool} {root}")).success();
        assert_eq!(self.folder(root).0, listed, "{program} in {root}");
        self.folder(root).1.assert_eq(&files);
        self.requests();
        then.iter().for_each(|line| _ = self.tool(program, root, line).success());
        assert_eq!(self.requests(), 0, "{program} asked for a module of {root}");
    }
}

#[test]
#[ignore = "needs tofu and terraform: run cargo xtask interop"]
fn each_kind_of_call_is_installed_as_the_tools_do() {
    let estate = Estate::nested();
    estate.publish(
        "inner",
        "1.0.0",
        &[("sub/main.tf", &call("up", "../", "")), ("sub/deep/main.tf", "")],
    );
    estate.locate("inner", "1.0.0", estate.in_git("inner", "//sub", "1.0.0"));
    estate.site.file(
        "/a.tar.gz",
        cas_testkit::tar::tarball(&[("top-1/main.tf", ""), ("top-1/m/main.tf", "")]),
    );
    let shared = estate.world.write("shared/main.tf", call("label", "acme/label/aws", ""));
    let sources = [
        "acme/net/aws//part",
        "acme/inner/aws",
        "acme/inner/aws//deep",
        "registry.terraform.io/acme/label/aws",
        &estate.in_git("net", "", "2.0.0"),
        &estate.in_git("net", "//part", "2.0.0"),
        &estate.site.url("/a.tar.gz//*"),
        &estate.site.url("/a.tar.gz//top-1/m"),
        "../../shared",
        shared.parent().unwrap().to_str().unwrap(),
    ];
    let calls = sources.iter().enumerate().map(|(index, it)| call(&format!("m{index}"), it, ""));
    estate.world.write("live/a/more.tf", calls.collect::<String>());
    for tool in TOOLS {
        estate.assert_agrees(tool, "live/a", &["init", "validate", "plan"]);
    }
}

#[test]
#[ignore = "needs tofu and terraform: run cargo xtask interop"]
fn the_tools_read_the_same_files() {
    let estate = reading::with_labels();
    for (index, (files, _, by_terraform)) in reading::roots().into_iter().enumerate() {
        files
            .iter()
            .for_each(|(name, text)| _ = estate.world.write(format!("r{index}/{name}"), text));
        for tool in TOOLS.into_iter().filter(|it| it.0 == "tofu" || by_terraform.is_some()) {
            estate.assert_agrees(tool, &format!("r{index}"), &["init"]);
        }
    }
}

#[test]
#[ignore = "needs tofu and terraform: run cargo xtask interop"]
fn the_tools_choose_the_same_versions() {
    let estate = Estate::new();
    for version in ["0.9.0", "1.0.0-rc.1", "1.0.0", "1.2.7", "1.10.0", "2.0.0-beta.2", "2.0.0-rc.1"]
    {
        estate.publish("label", version, &[]);
    }
    estate.publish("early", "0.1.0-alpha", &[]);
    let constraints = [
        "",
        "~> 1",
        "~> 1.2",
        "~> 1.2.0",
        "v1.2.7",
        "!= 1.10.0",
        "< 1.0.0",
        "1.0.0-rc.1",
        "= 2.0.0-rc.1",
        "=2.0.0-rc.1",
        ">= 1.0.0-rc.1",
        ">= 2.0.0-beta.1",
        "~> 2.0.0-beta.2",
        "2.0.0-rc.1, > 1",
        "> 2",
    ];
    let calls =
        constraints.iter().map(|it| ("label", *it)).chain([("early", ""), ("early", ">= 0")]);
    for (name, constraint) in calls {
        estate.world.write("r/main.tf", call("m", &format!("acme/{name}/aws"), constraint));
        for (program, tool) in TOOLS {
            let chosen = |outcome: Outcome| {
                let calls = (outcome.code == 0).then(|| estate.calls("r"));
                estate.wipe("r/.terraform");
                calls
            };
            let theirs = chosen(estate.tool(program, "r", "get"));
            let ours = chosen(estate.cas(&format!("modules --tool {tool} r")));
            // The tools find nothing for these two, though each names one version.
            let named = ["= 2.0.0-rc.1", "2.0.0-rc.1, > 1"].contains(&constraint);
            let expected = theirs.or_else(|| named.then(|| "m=2.0.0-rc.1".into()));
            assert_eq!(ours, expected, "{program} on {name} `{constraint}`");
        }
    }
}

#[test]
#[ignore = "needs tofu and terraform: run cargo xtask interop"]
fn cas_and_the_tools_take_the_folder_from_each_other() {
    for (program, tool) in TOOLS {
        let estate = Estate::nested();
        estate.world.write("cas.toml", format!("[modules]\nroots = ['live/a']\ntool = '{tool}'\n"));
        estate.tool(program, "live/a", "init").success();
        let by_tool = estate.folder("live/a");
        estate.cas("sync").success().never_says("warning");
        assert!(!estate.world.path("live/a/.terraform/modules/net/.git").exists());

        estate.publish("label", "1.1.0", &[]);
        estate.tool(program, "live/a", "init -upgrade").success();
        assert!(estate.calls("live/a").ends_with("label=1.1.0"));
        estate.cas("status").failure(1).stdout_has("modules.json: changed");
        estate.cas("store verify").success();
        estate.cas("sync --locked").success().never_says("warning").stdout_has("1.1.0 -> 1.0.0");
        assert_eq!(estate.folder("live/a").0, by_tool.0);
        estate.folder("live/a").1.assert_eq(&by_tool.1);

        estate.requests();
        estate.tool(program, "live/a", "init").success();
        assert_eq!(estate.requests(), 0);
        estate.cas("status --exact").success();
    }
}

#[test]
#[ignore = "needs tofu: run cargo xtask interop"]
fn an_edit_in_the_tools_own_download_is_not_lost_in_silence() {
    let estate = Estate::nested();
    let on_branch = format!("git::{}", estate.git.url("/label"));
    let calls =
        call("tag", &estate.in_git("label", "", "1.0.0"), "") + &call("branch", &on_branch, "");
    estate.world.write("live/a/more.tf", calls);
    estate.tool("tofu", "live/a", "get").success();
    let edit = |key: &str| format!("live/a/.terraform/modules/{key}/main.tf");
    ["net", "tag", "branch"].iter().for_each(|key| _ = estate.world.write(edit(key), "# hotfix"));
    let outcome = estate.cas("modules live/a");
    outcome
        .failure(1)
        .stderr_has("would be lost:\n  main.tf")
        .stderr_has("branch is replaced whole, though these differ from its source: main.tf");
    estate.tool("tofu", "live/a", "init").success();
    assert_eq!(["net", "tag"].map(|key| estate.world.read(edit(key))), ["# hotfix"; 2]);
    estate.cas("modules --force live/a").success();
    assert!(estate.world.read(edit("net")).contains("net 2.0.0"));
}
