//! Running out of space. `interop` does it on a real, full filesystem.

use cas_testkit::{Outcome, Reply, Server, World, noise};

use crate::{Origin, world};

/// Runs `cas` where no file may grow past a few kilobytes.
fn cramped(world: &World, arguments: &[&str]) -> Outcome {
    world.run_after("trap '' XFSZ && ulimit -f 20", arguments)
}

#[test]
fn a_write_that_fails_is_an_error_and_the_next_run_succeeds() {
    let (origin, world) = (Origin::new(), world());
    let server = Server::http(|_| Reply::ok(noise(9, Origin::BIG)));
    let (repo, file) = (origin.at("v2"), server.url("/file.bin"));
    for (arguments, product) in [
        (&["get", &repo, "git"][..], "git"),
        (&["get", &file, "http"], "http"),
        (&["get", "--mutable", &repo, "copy"], "copy"),
        (&["store", "export", "out.cas"], "out.cas"),
        (&["store", "import", "out.cas", "--store=second"], "second/trees"),
    ] {
        cramped(&world, arguments).failure(1).stderr_has("File too large");
        assert!(!world.path(product).exists());
        world.run(arguments).success();
    }
    world.snapshot("git").assert_eq(&origin.tree());
    world.snapshot("copy").assert_eq(&origin.tree());
    world.run(["store", "verify"]).success();
}
