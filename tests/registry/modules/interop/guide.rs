//! The commands and files of the manual's guides to modules, as they stand there.

use cas_testkit::manual::Guide;

use super::*;

#[test]
#[ignore = "needs tofu: run cargo xtask interop"]
fn the_guide_to_modules_works() {
    let (estate, guide) = (Estate::nested(), Guide::read("modules.md"));
    estate.wipe("live");
    estate.world.write("work/live/prod/main.tf", call("net", "acme/net/aws", "~> 2.0"));
    guide.run(&estate.world, "work", "Try it").success().never_says("Downloading");
    guide.run(&estate.world, "work", "Lock them").success();
    estate.publish("label", "1.1.0", &[]);
    guide.run(&estate.world, "work", "Take new versions").success().stdout_has("1.0.0 -> 1.1.0");
}

/// A project in `work`, with its lock file committed.
fn locked_project() -> Estate {
    let estate = Estate::nested();
    estate.world.write("work/live/prod/main.tf", call("net", "acme/net/aws", "~> 2.0"));
    Guide::read("modules.md").run(&estate.world, "work", "Lock them").success();
    let repo = Repo::init(estate.world.path("work"));
    repo.write(".gitignore", ".terraform\n*.cas\n").commit("Lock the modules");
    estate
}

#[test]
#[ignore = "needs tofu: run cargo xtask interop"]
fn the_guide_to_ci_works() {
    let (estate, guide) = (locked_project(), Guide::read("ci.md"));
    let requests_in_a_new_job = |guide: &Guide, heading| {
        estate.wipe("work/live/prod/.terraform home/.local store");
        estate.requests();
        guide.run(&estate.world, "work", heading).success().never_says("Downloading");
        estate.requests()
    };
    assert_ne!(requests_in_a_new_job(&guide, "Cache the store"), 0);
    assert_eq!(requests_in_a_new_job(&guide, "Cache the store"), 0);

    let shared = estate.world.write("shared/.keep", "").with_file_name("");
    let guide = guide.replacing("s3://acme-cas/trees", &format!("file://{}", shared.display()));
    assert_ne!(requests_in_a_new_job(&guide, "Fill a shared cache"), 0);
    assert_eq!(requests_in_a_new_job(&guide, "Read the shared cache"), 0);
}

#[test]
#[ignore = "needs tofu: run cargo xtask interop"]
fn the_guide_to_air_gaps_works() {
    let (mut estate, guide) = (locked_project(), Guide::read("air-gaps.md"));
    let cross = |estate: &mut Estate, outside, inside| {
        estate.world.set_env("CAS_STORE", estate.world.store());
        guide.run(&estate.world, "work", outside).success();
        estate.world.sh(
            "rm -rf inside; mkdir inside; tar -cC work --exclude=.terraform . | tar -xC inside",
        );
        estate.world.set_env("CAS_STORE", estate.world.path("inside-store"));
        estate.requests();
        guide.run(&estate.world, "inside", inside).success().never_says("Downloading");
        assert_eq!(estate.requests(), 0);
        estate.calls("inside/live/prod")
    };
    assert!(cross(&mut estate, "Outside: pack", "Inside: unpack").contains("label=1.0.0"));
    estate.publish("label", "1.1.0", &[]);
    assert!(
        cross(&mut estate, "Later: pack only what is new", "Inside: unpack")
            .contains("label=1.1.0")
    );
}

#[test]
#[ignore = "needs tofu and terragrunt: run cargo xtask interop"]
fn the_guide_to_terragrunt_works() {
    let (estate, guide) = (Estate::nested(), Guide::read("terragrunt.md"));
    estate.world.write("work/root.hcl", guide.block("Add a hook", "hcl"));
    for unit in ["one", "two"] {
        let source = estate.in_git("net", "", "2.0.0");
        let text = format!(
            "include \"root\" {{\n  path = find_in_parent_folders(\"root.hcl\")\n}}\nterraform {{\n  source = \"{source}\"\n}}\n"
        );
        estate.world.write(format!("work/{unit}/terragrunt.hcl"), text);
    }
    for heading in ["Add a hook", "Lock the calls"] {
        guide.run(&estate.world, "work", heading).success().never_says("Downloading registry");
    }
    assert!(estate.world.read("work/cas.lock").contains("acme/label/aws"));

    // Terragrunt runs no `init` here, and the update must reach the plan all the same.
    estate.publish("label", "1.1.0", &[]);
    guide.run(&estate.world, "work", "Take new versions").success();
    let installed = cas_testkit::files_containing(estate.world.path("work"), "label 1.1.0");
    assert_eq!(installed.len(), 2, "{installed:?}");

    estate.site.take_requests();
    guide.run(&estate.world, "work", "In CI").success();
    assert_eq!(estate.site.take_requests().len(), 0);
}
