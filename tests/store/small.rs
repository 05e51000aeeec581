//! Bundles and stores with no more in them than a project needs.

use crate::{Origin, colleague, info, world};

#[test]
fn locked_only_leaves_out_the_rest_of_a_source() {
    let (origin, home) = (Origin::new(), world());
    home.write(
        "cas.toml",
        format!("[sources]\npart = '{}'", origin.server.url("/r.git//sub?ref=v2")),
    );
    home.run(["sync"]).success();
    assert!(
        home.run(["store", "export", "--json", "all.cas"]).json()["bytes"].as_u64()
            > Some(Origin::BIG as u64)
    );
    let small = home.run(["store", "export", "--json", "--locked-only", "small.cas"]).json();
    assert_eq!((&small["bytes"], &small["records"]), (&"shared".len().into(), &0.into()));
}

#[test]
fn since_carries_only_new_files_and_needs_the_earlier_bundle() {
    let origin = Origin::new();
    let home = origin.project(&[]);
    home.run(["store", "export", "first.cas"]).success();
    home.write("old.lock", home.read("cas.lock"));
    origin.repo.write("new", "fresh").commit("next");
    origin.repo.tag("v3");
    home.run(["add", &origin.at("v3"), "whole"]).success();
    let next = home.run(["store", "export", "--json", "--since", "old.lock", "next.cas"]).json();
    assert_eq!((&next["trees"], &next["bytes"]), (&1.into(), &"fresh".len().into()));
    home.run(["store", "export", "--since", "absent.lock", "x.cas"]).failure(2);

    let inside = colleague(&home);
    let import =
        |name| inside.run(["store".as_ref(), "import".as_ref(), home.path(name).as_os_str()]);
    import("next.cas").failure(5).stderr_has("import the earlier bundle first");
    assert_eq!(info(&inside)["blobs"], 0);
    import("first.cas").success();
    import("next.cas").success();
    inside.run(["sync", "--locked", "--offline"]).success();
    origin.assert_synced(&inside);
}

#[test]
fn a_bundle_passes_through_a_pipe() {
    let origin = Origin::new();
    let home = origin.project(&[]);
    let (inside, cas) = (colleague(&home), env!("CARGO_BIN_EXE_cas"));
    let import = format!("{cas} store import --store {} -", inside.store().display());
    home.sh(&format!("! ({cas} store export - | head -c 50000 | {import})"));
    assert_eq!(info(&inside)["trees"], 0);
    home.sh(&format!("{cas} store export --json - | {import}"));
    inside.run(["sync", "--locked", "--offline"]).success();
    origin.assert_synced(&inside);
}

#[test]
fn keep_locked_trims_the_store_to_the_project() {
    let origin = Origin::new();
    let home = origin.project(&[]);
    home.get(&origin.at("v1"), "other").success();
    let before = info(&home);
    home.run(["store", "gc", "--keep-locked", "--dry-run"]).success();
    assert_eq!(info(&home), before);
    home.run(["store", "gc", "--keep-locked"]).success();
    let after = info(&home);
    assert_eq!((&after["trees"], &after["states"]), (&2.into(), &0.into()));
    assert!(after["blob_bytes"].as_u64() < Some(2 * Origin::BIG as u64));
    home.sh("rm -rf whole part");
    home.run(["sync", "--locked", "--offline"]).success();
    origin.assert_synced(&home);

    home.sh("rm cas.lock");
    home.run(["store", "gc", "--keep-locked"]).failure(2).stderr_has("no lock file");
}
