//! `cas store export` and `import`.

use std::fs;

use cas_testkit::{Reply, Server, World, noise, tar};

use crate::{Origin, blob, colleague, files_in, info, rot, world};

const HEADER: &[u8] = b"cas bundle 1\n";

fn export(world: &World, flags: &[&str]) -> Vec<u8> {
    world.run(["store", "export", "out.cas"].iter().chain(flags)).success();
    fs::read(world.path("out.cas")).unwrap()
}

fn import(world: &World, bundle: &[u8], flags: &[&str]) -> cas_testkit::Outcome {
    world.write("in.cas", bundle);
    world.run(["store", "import", "in.cas"].iter().chain(flags))
}

fn sections(bundle: &[u8]) -> Vec<u8> {
    zstd::decode_all(&bundle[HEADER.len()..]).unwrap()
}

fn bundle_of(sections: &[u8]) -> Vec<u8> {
    [HEADER, &zstd::encode_all(sections, 0).unwrap()].concat()
}

#[track_caller]
fn assert_empty(world: &World) {
    let names = ["format", "lock"].map(|name| world.store().join(name));
    assert_eq!(files_in(&world.store()), names);
}

#[test]
fn a_lock_file_crosses_an_air_gap_and_keys_only_on_trust() {
    let origin = Origin::new();
    let online = origin.project(&[]);
    online.get(&origin.at("v1"), "unrelated").success();
    origin.server.take_requests();
    let (bundle, gapped) = (export(&online, &[]), colleague(&online));

    import(&gapped, &bundle, &[]).success().stderr_has("--trust-keys");
    gapped.run(["sync", "--locked", "--offline"]).success();
    origin.assert_synced(&gapped);
    assert!(!blob(&gapped, noise(1, Origin::BIG)).exists());
    gapped.get_with(&origin.at("v2"), "got", &["--offline"]).failure(3);

    import(&gapped, &bundle, &["--trust-keys"]).success().never_says("--trust-keys");
    gapped.get_with(&origin.at("v2"), "got", &["--offline"]).success();
    gapped.snapshot("got").assert_eq(&origin.tree());
    gapped.run(["store", "verify"]).success();
    assert_eq!(origin.server.requests().len(), 0);
}

#[test]
fn the_whole_store_travels_with_all_or_outside_a_project() {
    let origin = Origin::new();
    let (online, gapped) = (origin.project(&[]), world());
    origin.repo.executable("large", noise(3, 3 << 20)).commit("large");
    online.get(&origin.at("main"), "unrelated").success();
    let bundle = export(&online, &["--all"]);
    fs::remove_file(online.path("cas.toml")).unwrap();
    assert!(export(&online, &[]) == bundle);

    import(&gapped, &bundle, &["--trust-keys"]).success();
    gapped.get_with(&origin.at("main"), "got", &["--offline"]).success();
    gapped.snapshot("got").assert_eq(&origin.tree());
}

#[test]
fn submodules_and_redirects_travel_and_their_secrets_do_not() {
    let origin = Origin::new();
    let outer = origin.server.repo("outer.git");
    outer.submodule("inner", "../r.git", &origin.repo.rev_parse("v2")).commit("first");
    let archive = tar::tarball(&[("file", "text")]);
    let server = Server::http(move |request| match request.path() {
        "/module" => Reply::status(204).header("X-Terraform-Get", "/a.tar.gz?signature=hunter2"),
        _ => Reply::ok(archive.clone()),
    });
    let nested = origin.server.url("/outer.git").replace("://", "://me:hunter2@");
    let (online, gapped, module) = (world(), world(), server.url("/module"));
    online.write("cas.toml", format!("[sources]\na = '{nested}'\nb = '{module}'"));
    online.run(["sync"]).success();

    let bundle = export(&online, &[]);
    assert!(!String::from_utf8_lossy(&sections(&bundle)).contains("hunter2"));
    import(&gapped, &bundle, &["--trust-keys"]).success();
    gapped.get_with(&nested, "a", &["--offline"]).success();
    gapped.snapshot("a/inner").assert_eq(&origin.tree());
    gapped.get_with(&module, "b", &["--offline"]).success();
    assert_eq!(gapped.read("b/file"), "text");
}

#[test]
fn a_getter_that_the_project_names_by_url_travels_too() {
    const GETTER: &[u8] = include_bytes!("../getters/rogue.wasm");
    let (online, server) = (world(), Server::http(|_| Reply::ok(GETTER)));
    let (url, digest) = (server.url("/rogue.wasm"), blake3::hash(GETTER));
    let getter = format!("rogue = {{ source = '{url}', digest = 'blake3:{digest}' }}");
    online.write("cas.toml", format!("[getters]\n{getter}\n[sources]\nout = 'rogue:///behave'"));
    online.run(["sync"]).success();

    // Sharing compiled code only saves time.
    let gapped = colleague(&online).with_env("XDG_CACHE_HOME", online.path("home/.cache"));
    import(&gapped, &export(&online, &[]), &[]).success();
    gapped.run(["store", "gc"]).success();
    gapped.run(["sync", "--locked", "--offline"]).success();
    gapped.snapshot("out").assert_eq(&online.snapshot("out"));
}

#[test]
fn a_probe_that_has_moved_on_from_the_lock_file_stays_behind() {
    let (origin, online, gapped) = (Origin::new(), world(), world());
    online.write("cas.toml", format!("[sources]\nwhole = '{}'", origin.at("main")));
    online.run(["sync"]).success();
    let locked = origin.repo.rev_parse("main");
    origin.repo.write("new", "new").commit("later");
    online.get(&origin.at("main"), "later").success();

    import(&gapped, &export(&online, &[]), &["--trust-keys"]).success();
    let info = info(&gapped);
    assert_eq!([&info["trees"], &info["keys"], &info["probes"]], [1, 1, 0]);
    gapped.get_with(&origin.at(&locked), "got", &["--offline"]).success();
}

#[test]
fn an_export_is_whole_or_an_error() {
    let origin = Origin::new();
    let online = origin.project(&[]);
    origin.server.take_requests();
    let empty = colleague(&online);
    let lacking = empty.run(["store", "export", "out.cas"]);
    lacking.failure(1).stderr_has("pins for:\n  part\n  whole").stderr_has("run `cas sync`");
    fs::remove_file(empty.path("cas.lock")).unwrap();
    empty.run(["store", "export", "out.cas"]).failure(5).stderr_has("not locked");
    online.run(["store", "export", "whole"]).failure(2).stderr_has("not a plain file");

    rot(&blob(&online, "shared"));
    online.run(["store", "export", "out.cas"]).failure(5).stderr_has("verify --repair");
    assert!(!online.path("out.cas").exists() && !empty.path("out.cas").exists());
    assert_eq!(origin.server.requests().len(), 0);
}

#[test]
fn nothing_is_published_from_a_damaged_bundle() {
    let origin = Origin::new();
    let (bundle, gapped) = (export(&origin.project(&[]), &[]), world());
    let (plain, mut rng) = (sections(&bundle), fastrand::Rng::with_seed(1));
    let mut damaged = vec![Vec::new(), b"not a bundle".into(), [&bundle[..], b"more"].concat()];
    damaged.push(bundle_of(&[&plain[..], b"more"].concat()));
    for _ in 0..4 {
        damaged.push(bundle[..rng.usize(..bundle.len())].into());
        damaged.push(bundle_of(&plain[..plain.len() - rng.usize(1..500)]));
        // Trees come first, then blobs, and records last.
        for range in [0..200, 1000..Origin::BIG, plain.len() - 400..plain.len()] {
            let mut flipped = plain.clone();
            flipped[rng.usize(range)] ^= 1;
            damaged.push(bundle_of(&flipped));
        }
    }
    for bundle in damaged {
        let outcome = import(&gapped, &bundle, &["--trust-keys"]);
        // A damaged length may be past a limit.
        outcome.failure(if outcome.stderr.contains("limits.") { 4 } else { 5 });
        assert_empty(&gapped);
    }
}

#[test]
fn an_import_keeps_to_the_limits_and_to_known_formats() {
    let (bundle, gapped) = (export(&Origin::new().project(&[]), &[]), world());
    for limit in ["bytes = '50KB'", "files = 2", "depth = 1", "memory = '100B'"] {
        gapped.write("policy.toml", format!("[limits]\n{limit}"));
        import(&gapped, &bundle, &["--policy=policy.toml"]).failure(4).stderr_has("limits.");
    }
    import(&gapped, b"cas bundle 2\n", &[]).failure(1).stderr_has("upgrade cas");
    gapped.run(["store", "import", "absent"]).failure(1).stderr_has("cannot open absent");
    assert_empty(&gapped);
}
