//! The npm getter, in JavaScript.

use base64::prelude::{BASE64_STANDARD, Engine};
use cas_testkit::tar::tarball;
use serde_json::json;

use super::*;

fn package(version: &str) -> Vec<u8> {
    tarball(&[("package/index.js", version)])
}

fn integrity(archive: &[u8]) -> String {
    let hex = checksum("sha512sum", archive);
    let byte = |at: usize| u8::from_str_radix(&hex[2 * at..][..2], 16).unwrap();
    format!("sha512-{}", BASE64_STANDARD.encode((0..64).map(byte).collect::<Vec<_>>()))
}

fn registry(request: &Request) -> Reply {
    let url = |version| format!("https://{}/-/tool-{version}.tgz", request.header("host").unwrap());
    match request.path().strip_prefix("/-/tool-") {
        Some(file) => Reply::ok(package(file.trim_end_matches(".tgz"))),
        None if request.path() == "/@acme%2ftool" => Reply::json(&json!({
            "dist-tags": { "latest": "2.0.0", "old": "1.0.0" },
            "versions": {
                "0.0.1": { "dist": { "tarball": url("0.0.1"), "integrity": integrity(b"other") } },
                "1.0.0": {
                    "dist": {
                        "tarball": url("1.0.0"),
                        "shasum": checksum("sha1sum", &package("1.0.0")),
                    },
                },
                "2.0.0": {
                    "dist": { "tarball": url("2.0.0"), "integrity": integrity(&package("2.0.0")) },
                },
            },
        })),
        None if request.path() == "/garbled" => Reply::ok("<html>"),
        None => Reply::not_found(),
    }
}

#[test]
#[ignore = "needs jco: run cargo xtask interop"]
fn it_builds_and_redirects_to_verified_tarballs() {
    let ca = Ca::new();
    let (world, server) = (with_example("npm", &ca), Server::https(&ca, registry));
    let source = |path: &str| format!("npm://{}/{path}", server.authority());

    for (path, version, cache) in [
        ("@acme/tool", "2.0.0", "miss"),
        ("@acme/tool?version=2.0.0", "2.0.0", "hit"),
        ("@acme/tool?version=old", "1.0.0", "miss"),
    ] {
        let placed = world.get(&source(path), "out").json();
        assert_eq!([&placed["revision"], &placed["cache"]], [version, cache]);
        world.snapshot("out").assert_eq(&Snapshot::from_files(&[("index.js", version)]));
    }
    world.run(["plugin", "check", "example.wasm", &source("@acme/tool")]).success();

    for (path, code, message) in [
        ("@acme/tool?version=0.0.1", 5, "sha512"),
        ("@acme/tool?version=9.0.0", 1, "there is no version or tag `9.0.0`"),
        ("absent", 1, "HTTP 404"),
        ("garbled", 1, "does not describe a package"),
        ("a/b/c", 2, "not the address of an npm package"),
    ] {
        world.get(&source(path), "other").failure(code).stderr_has(message).never_says("crashed");
    }
    server.stop();
    assert_eq!(world.get(&source("@acme/tool?version=2.0.0"), "other").json()["cache"], "hit");
    world.get(&source("@acme/tool"), "other").failure(1).never_says("crashed");
}
