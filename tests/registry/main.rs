//! `tfr://`, `oci://` and `cas modules`, against registries on loopback.

mod modules;
mod oci;
mod site;
mod tfr;

use std::fs;

use cas_testkit::{Ca, Outcome, Repo, Snapshot, World, stdout_of};

fn world(ca: &Ca) -> World {
    World::new(env!("CARGO_BIN_EXE_cas")).trusting(ca)
}

/// Commits a module with all that a package can carry, marked with `version`.
fn commit_module(repo: &Repo, version: &str) {
    repo.write("main.tf", format!("# {version}\n"));
    repo.write("modules/net/main.tf", format!("# net {version}\n"));
    repo.executable("scripts/check", "#!/bin/sh\n").commit(version);
}

/// The module as a zip or a `tar.gz`, and the tree in it.
fn packed_module(version: &str, format: &str) -> (Vec<u8>, Snapshot) {
    let directory = tempfile::tempdir().unwrap();
    let repo = Repo::init(directory.path());
    commit_module(&repo, version);
    let archive = stdout_of(repo.command().args(["archive", "--format", format, "HEAD"]), b"");
    (archive, Snapshot::of(repo.path()))
}

/// Runs `cas get`, which must exit with `code` and leave no target.
#[track_caller]
fn refused(world: &World, source: &str, code: i32) -> Outcome {
    let outcome = world.get(source, "refused");
    outcome.failure(code);
    assert!(!world.path("refused").exists());
    outcome
}

fn tofu_get(world: &World, source: &str, version: Option<&str>) -> Result<Snapshot, Outcome> {
    get_by("tofu", world, source, version)
}

/// Runs the real `tofu get` or `terraform get` on one module block, and reads the directory that it
/// then names.
fn get_by(
    tool: &str,
    world: &World,
    source: &str,
    version: Option<&str>,
) -> Result<Snapshot, Outcome> {
    let version = version.map(|text| format!("version = \"{text}\"\n")).unwrap_or_default();
    let _ = fs::remove_dir_all(world.path("tofu"));
    world.write("tofu/main.tf", format!("module \"m\" {{\nsource = \"{source}\"\n{version}}}\n"));
    let mut tofu = world.command(tool);
    tofu.args(["-chdir=tofu", "get", "-no-color"]).env("CHECKPOINT_DISABLE", "1");
    let outcome = Outcome::of(&mut tofu);
    if outcome.code != 0 {
        return Err(outcome);
    }
    let index = world.read("tofu/.terraform/modules/modules.json");
    let index: serde_json::Value = serde_json::from_str(&index).unwrap();
    let module = index["Modules"].as_array().unwrap().iter().find(|module| module["Key"] == "m");
    Ok(world.snapshot(format!("tofu/{}", module.unwrap()["Dir"].as_str().unwrap())))
}
