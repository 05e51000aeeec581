//! The PyPI getter, in Python.

use std::collections::HashMap;

use cas_testkit::{assert_same_tree, noise, tar};
use serde_json::json;

use super::*;

/// Serves `my-tool` with these versions and archives. The last is the latest, and `0.bad` has a
/// wrong hash.
fn index(ca: &Ca, releases: Vec<(&'static str, Vec<u8>)>) -> Server {
    let latest = releases.last().unwrap().0;
    let archives: HashMap<_, _> = releases.into_iter().collect();
    Server::https(ca, move |request| {
        let version = match request.path().split('/').collect::<Vec<_>>()[1..] {
            ["files", version] => return Reply::ok(archives[version].clone()),
            ["pypi", "my-tool", "json"] => latest,
            ["pypi", "my-tool", version, "json"] if archives.contains_key(version) => version,
            _ => return Reply::not_found(),
        };
        let hashed = if version == "0.bad" { &[][..] } else { &archives[version] };
        Reply::json(&json!({
            "info": { "version": version },
            "urls": [
                { "packagetype": "bdist_wheel", "filename": "my_tool.whl", "url": "/wheel" },
                {
                    "packagetype": "sdist",
                    "filename": format!("my_tool-{version}.tar.gz"),
                    "url": format!("https://{}/files/{version}", request.header("host").unwrap()),
                    "digests": { "sha256": checksum("sha256sum", hashed) },
                },
            ],
        }))
    })
}

#[test]
#[ignore = "needs componentize-py: run cargo xtask interop"]
fn it_builds_and_unpacks_source_distributions() {
    let ca = Ca::new();
    let world = with_example("pypi", &ca);
    world.write("sdist/my_tool-2.0/src/é.py", "print('new')");
    world.write("sdist/my_tool-2.0/large.bin", noise(1, 700_000));
    world.write("sdist/my_tool-2.0/empty", "");
    world.write_executable("sdist/my_tool-2.0/configure", "#!/bin/sh");
    cas_testkit::symlink(world.path("sdist/my_tool-2.0/link"), "src/é.py");
    let old = tar::tarball(&[("my_tool-1.0/setup.py", "print('old')")]);
    let server = index(
        &ca,
        vec![
            ("0.bad", old.clone()),
            ("0.git", tar::tarball(&[("my_tool-0/.git/config", "")])),
            ("0.cut", old[..old.len() / 2].into()),
            ("1.0", old),
            ("2.0", tar::gzip(&tar::pack(world.path("sdist"), &["--format=pax"]))),
        ],
    );
    let source = |query: &str| format!("pypi://{}/My_Tool{query}", server.authority());

    for cache in ["miss", "hit"] {
        let placed = world.get(&source(""), "out").json();
        assert_eq!([&placed["revision"], &placed["cache"]], ["2.0", cache]);
    }
    assert_same_tree(world.path("out"), world.path("sdist/my_tool-2.0"));
    world.get(&source("?version=1.0"), "out").success();
    world.snapshot("out").assert_eq(&Snapshot::from_files(&[("setup.py", "print('old')")]));
    world.run(["plugin", "check", "example.wasm", &source("")]).success();

    for (query, code, message) in [
        ("?version=0.bad", 5, "does not have the SHA-256"),
        ("?version=0.git", 4, ".git directory"),
        ("?version=0.cut", 1, "the archive cannot be read"),
        ("?version=9", 1, "HTTP 404"),
        ("/extra", 2, "not the address of a Python project"),
    ] {
        world.get(&source(query), "other").failure(code).stderr_has(message);
    }
    server.stop();
    assert_eq!(world.get(&source("?version=1.0"), "other").json()["cache"], "hit");
    world.get(&source(""), "other").failure(1).never_says("crashed");
}
