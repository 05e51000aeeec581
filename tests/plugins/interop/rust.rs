//! The getter that `cas plugin new` writes.

use super::*;

#[test]
#[ignore = "needs the wasm32-wasip2 target: run cargo xtask interop"]
fn the_template_builds_and_passes_the_check_as_generated() {
    let ca = Ca::new();
    let (world, secure) = (World::new(CAS).trusting(&ca), Server::https(&ca, file));
    let without_etags = Server::http(|_| Reply::ok("the content"));
    world.run(["plugin", "new", "my-site"]).success();

    // The workspace's versions are the ones that Cargo already has, so no registry is asked.
    std::fs::copy(workspace().join("Cargo.lock"), world.path("my-site/Cargo.lock")).unwrap();
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("template");
    cas_testkit::symlink(world.path("my-site/target"), &target);
    std::fs::create_dir_all(target).unwrap();
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--offline", "--release", "--target", "wasm32-wasip2"]);
    cargo.current_dir(world.path("my-site")).env_remove("CARGO_TARGET_DIR");
    Outcome::of(&mut cargo).success().never_says("warning");

    let readme = world.read("my-site/README.md");
    let component = readme.lines().find_map(|line| line.strip_prefix("cas plugin add ")).unwrap();
    let component = format!("my-site/{component}");
    let source = format!("my-site://{}/a/file.txt", secure.authority());
    for source in [&source, &format!("my-site::{}", without_etags.url("/file.txt"))] {
        world.run(["plugin", "check", &component, source]).success().stdout_has("state-is-checked");
    }

    add(&world, &component).success();
    for cache in ["miss", "hit"] {
        assert_eq!(world.get(&source, "out").json()["cache"], cache);
    }
    world.snapshot("out").assert_eq(&Snapshot::from_files(&[("file.txt", "the content")]));
}
