//! The commands and files of the manual's guide to modules, as they stand there.

use cas_testkit::manual::Guide;

use super::*;

#[test]
#[ignore = "needs tofu: run cargo xtask interop"]
fn the_guide_works_locally_and_in_ci() {
    let (estate, guide) = (Estate::nested(), Guide::read("modules.md"));
    estate.wipe("live");
    estate.world.write("work/live/prod/main.tf", call("net", "acme/net/aws", "~> 2.0"));
    guide.run(&estate.world, "work", "Try it").success().never_says("Downloading");
    guide.run(&estate.world, "work", "Lock them").success();
    estate.publish("label", "1.1.0", &[]);
    guide.run(&estate.world, "work", "Take new versions").success().stdout_has("1.0.0 -> 1.1.0");

    for is_cached in [false, true] {
        estate.wipe("work/live/prod/.terraform home/.local");
        estate.requests();
        guide.run(&estate.world, "work", "In CI").success().never_says("Downloading");
        assert_eq!(estate.requests() == 0, is_cached);
    }
}

#[test]
#[ignore = "needs tofu and terragrunt: run cargo xtask interop"]
fn the_guide_works_under_terragrunt() {
    let (estate, guide) = (Estate::nested(), Guide::read("modules.md"));
    estate.world.write("work/cas.toml", "");
    estate.world.write("work/root.hcl", guide.block("Under Terragrunt", "hcl"));
    for unit in ["one", "two"] {
        let source = estate.in_git("net", "", "2.0.0");
        let text = format!(
            "include \"root\" {{\n  path = find_in_parent_folders(\"root.hcl\")\n}}\nterraform {{\n  source = \"{source}\"\n}}\n"
        );
        estate.world.write(format!("work/{unit}/terragrunt.hcl"), text);
    }
    guide
        .run(&estate.world, "work", "Under Terragrunt")
        .success()
        .never_says("Downloading registry");
    assert!(estate.world.read("work/cas.lock").contains("acme/label/aws"));

    // Terragrunt runs no `init` here, and the update must reach the plan all the same.
    estate.publish("label", "1.1.0", &[]);
    estate.cas("-C work update").success();
    estate.site.take_requests();
    guide.run(&estate.world, "work", "Under Terragrunt").success();
    assert_eq!(estate.site.take_requests().len(), 0);
    let installed = cas_testkit::files_containing(estate.world.path("work"), "label 1.1.0");
    assert_eq!(installed.len(), 2, "{installed:?}");
}
