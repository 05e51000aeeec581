//! `cas status`.

use std::fs;

use insta::assert_snapshot;

use crate::Setup;

#[test]
fn status_lists_what_a_sync_would_change() {
    let setup = Setup::new();
    let Setup { world, .. } = &setup;
    let mut targets = vec![("changed", "$"), ("fine", "$"), ("missing", "$"), ("old", "$")];
    setup.manifest(&targets);
    setup.sync(&[]).success();
    world.write("fine/.terraform/x", "mine");
    world.run(["status"]).success();

    fs::remove_dir_all(world.path("missing")).unwrap();
    fs::remove_dir_all(world.path("changed/sub")).unwrap();
    fs::remove_file(world.path("changed/version")).unwrap();
    world.write("changed/version", "2");
    targets[3] = ("new", "$");
    setup.manifest(&targets);
    fs::remove_dir_all(world.store()).unwrap();
    setup.server.stop();

    assert_snapshot!(world.run(["status"]), @r"
    exit code: 1
    --- stdout
    changed: changed
      sub
      version
    missing: missing
    new: not in cas.lock
    old: dropped from cas.toml
    ");
    let first = world.run(["status", "--json"]).failure(1).json_lines().remove(0);
    assert_eq!(
        first,
        serde_json::json!({"dest": "changed", "status": "changed", "paths": ["sub", "version"]})
    );
}
