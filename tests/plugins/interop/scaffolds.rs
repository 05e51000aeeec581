//! The Python, JavaScript and C getters that `cas plugin new` writes, used as their READMEs say.

use cas_testkit::tar::tarball;

use super::*;

fn index(request: &Request) -> Reply {
    let version = request.path().strip_prefix("/tool-").and_then(|it| it.strip_suffix(".tar.gz"));
    match (version, request.path()) {
        (Some(version), _) => {
            Reply::ok(tarball(&[("tool/VERSION", version)])).header("ETag", "\"1\"")
        }
        (None, "/tool.latest") => Reply::ok("2.0\n"),
        (None, "/page.latest") => Reply::ok("<html>"),
        _ => Reply::not_found(),
    }
}

/// Gives what the first use of the getter printed.
fn use_scaffold(language: &str) -> Outcome {
    let ca = Ca::new();
    let (world, server) = (World::new(CAS).trusting(&ca), Server::https(&ca, index));
    world.run(["plugin", "new", "--lang", language, "my-site"]).success();
    let follow = |heading| follow_readme(&world, "my-site", heading, &server.authority());
    follow("Test").never_says("warning");
    follow("Build").never_says("warning");
    let first = follow("Try it");
    first.stdout_has("key-names-parameters");
    assert_eq!(world.read("my-site/out/VERSION"), "1.2");

    let source = |name| format!("my-site://{}/{name}", server.authority());
    assert_eq!(world.get(&source("tool"), "out").json()["revision"], "2.0");
    world.snapshot("out").assert_eq(&Snapshot::from_files(&[("VERSION", "2.0")]));
    for (name, code, message) in
        [("absent", 1, "HTTP 404"), ("page", 1, "not a version"), ("tool?x=1", 2, "?version=")]
    {
        world.get(&source(name), "out").failure(code).stderr_has(message).never_says("crashed");
    }
    let unreachable = source("other");
    server.stop();
    world.get(&unreachable, "out").failure(1).never_says("crashed");
    first
}

#[test]
#[ignore = "needs componentize-py and make: run cargo xtask interop"]
fn python_works_as_generated_and_its_slow_compile_is_announced() {
    assert_eq!(use_scaffold("python").stderr.matches("compiling a getter of").count(), 1);
}

#[test]
#[ignore = "needs jco: run cargo xtask interop"]
fn javascript_works_as_generated() {
    use_scaffold("js").success();
}

#[test]
#[ignore = "needs clang, wasi-libc, jco and make: run cargo xtask interop"]
fn c_works_as_generated() {
    use_scaffold("c").success();
}
