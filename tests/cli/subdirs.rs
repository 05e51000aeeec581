//! `//subdir` and symlinks.

use std::fs;
use std::path::Path;

use cas_testkit::{Snapshot, symlink};
use insta::assert_snapshot;

use crate::{Setup, world};

#[test]
fn a_subdirectory_takes_along_what_its_links_point_to() {
    let setup = Setup::new(&[("modules/vpc/main.tf", "1"), ("shared/versions.tf", "2")]);
    setup
        .repo
        .symlink("modules/vpc/versions.tf", "../../shared/versions.tf")
        .symlink("modules/vpc/lib", "../../shared");
    setup.repo.symlink("unrelated", "/etc").commit("links");

    setup.world.get(&format!("{}//mod*/vpc", setup.source), "out").success();
    setup.assert_holds("out", &[("main.tf", "1"), ("versions.tf", "2"), ("lib/versions.tf", "2")]);
    setup.world.get(&format!("{}//shared/versions.tf", setup.source), "file").success();
    setup.assert_holds("file", &[("versions.tf", "2")]);
    assert_eq!(setup.server.fetches(), 1);
}

#[test]
fn links_that_leave_the_source_need_a_flag() {
    let setup = Setup::new(&[("a", "1")]);
    setup
        .repo
        .symlink("here", ".")
        .symlink("up", "here/..")
        .symlink("root", "/etc")
        .commit("links");
    assert_snapshot!(setup.world.run(["get", "-q", &setup.source, "out"]), @r#"
    exit code: 4
    --- stderr
    error: git::http://127.0.0.1:[PORT]/r.git: these symlinks would point outside the target:
      root -> /etc
      up -> here/..
    help: if you trust the source, pass --allow-escaping-links; under [sources] in cas.toml, `escaping-links = "omit"` leaves them out
    "#);
    assert!(setup.leftovers().is_empty());

    setup.world.get_with(&setup.source, "out", &["--allow-escaping-links"]).success();
    assert_eq!(fs::read_link(setup.world.path("out/root")).unwrap(), Path::new("/etc"));
}

#[test]
fn a_missing_subdirectory_shows_what_is_there() {
    let setup = Setup::new(&[("modules/vpc/a", "1"), ("modules/dns/a", "1")]);
    assert_snapshot!(setup.world.run(["get", "-q", &format!("{}//modules/vcp", setup.source), "deep/out"]), @r"
    exit code: 1
    --- stderr
    error: git::http://127.0.0.1:[PORT]/r.git//modules/vcp: the source has no subdirectory `modules/vcp`
    help: `modules` holds:
      dns
      vpc
    ");
    assert!(setup.leftovers().is_empty());
}

#[test]
fn of_a_local_directory_only_what_is_selected_is_stored() {
    let world = world();
    for (path, content) in [("mod/main.tf", "1"), ("shared/v.tf", "2"), (".env", "hunter2")] {
        world.write(format!("copy/{path}"), content);
    }
    symlink(world.path("copy/mod/v.tf"), "../shared/v.tf");
    world.get("./copy//mod", "new/.").success();
    world.snapshot("new").assert_eq(&Snapshot::from_files(&[("main.tf", "1"), ("v.tf", "2")]));
    world.assert_not_stored("hunter2", &["copy"]);
}
