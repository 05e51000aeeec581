//! The getter that `cas plugin new` writes.

use super::*;

#[test]
#[ignore = "needs the wasm32-wasip2 target: run cargo xtask interop"]
fn the_template_builds_and_passes_the_check_as_generated() {
    let ca = Ca::new();
    let (mut world, secure) = (World::new(CAS).trusting(&ca), Server::https(&ca, file));
    let without_etags = Server::http(|_| Reply::ok("the content"));
    world.run(["plugin", "new", "my-site"]).success();

    prepare_cargo(&mut world, "my-site");
    let follow = |heading| follow_readme(&world, "my-site", heading, &secure.authority());
    follow("Test").stdout_has("2 passed").never_says("warning");
    follow("Build").never_says("warning");
    follow("Try it").stdout_has("key-names-the-source");

    let readme = world.read("my-site/README.md");
    let component = readme.lines().find_map(|line| line.strip_prefix("cas plugin add ")).unwrap();
    let component = format!("my-site/{component}");
    let source = format!("my-site://{}/a/file.txt", secure.authority());
    for source in [&source, &format!("my-site::{}", without_etags.url("/file.txt"))] {
        world.run(["plugin", "check", &component, source]).success().stdout_has("state-is-checked");
    }

    for cache in ["miss", "hit"] {
        assert_eq!(world.get(&source, "out").json()["cache"], cache);
    }
    world.snapshot("out").assert_eq(&Snapshot::from_files(&[("file.txt", "the content")]));

    let code = world.read("my-site/src/lib.rs");
    world.write(
        "my-site/src/lib.rs",
        code.replace("tree.finish()?;", "assert!(tree.finish().is_err(), \"oh no\");"),
    );
    follow("Build").success();
    let crash = world.run(["plugin", "check", "-v", &component, &source]);
    crash
        .failure(1)
        .stdout_has("oh no (at src/lib.rs:")
        .stderr_has(": core::panicking::panic_fmt\n");
}
