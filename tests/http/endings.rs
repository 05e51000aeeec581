//! HTTPS bodies that have no length, and end with no `close_notify`.

use cas_testkit::tar::{gzip, pack, tarball};
use cas_testkit::{Ca, Outcome, Reply, Server, World};

use crate::zip::{self, Member};
use crate::{assert_absent, assert_files, sha256, world};

fn get_unframed(world: &mut World, path: &str, body: &[u8]) -> Outcome {
    let (ca, body) = (Ca::new(), body.to_vec());
    let server = Server::https(&ca, move |_| Reply::ok(body.clone()).until_close());
    let trusted = world.write("ca.pem", ca.pem());
    world.set_env("SSL_CERT_FILE", trusted).get(&server.url(path), "out")
}

/// A file `a` that holds `text`, in each way that shows where it ends.
fn provable(world: &World) -> [(String, Vec<u8>); 5] {
    world.write("src/a", "text");
    [
        ("/x.tgz".into(), tarball(&[("a", "text")])),
        ("/x.tar".into(), pack(world.path("src"), &["--blocking-factor=1"])),
        ("/x.zip".into(), zip::pack(&[Member::unix("a", 0o100644, b"text")])),
        ("/a.gz".into(), gzip(b"text")),
        (format!("/a?checksum={}", sha256(world, b"text")), "text".into()),
    ]
}

#[test]
fn a_trailer_or_a_checksum_proves_a_body_whole() {
    for (path, body) in provable(&world()) {
        let mut world = world();
        get_unframed(&mut world, &path, &body).success().never_says("warning");
        assert_files(&world, "out", &[("a", "text")]);
    }
}

#[test]
fn a_body_that_lacks_its_end_is_cut_short() {
    let mut world = world();
    for (path, body) in provable(&world) {
        let missing = if path == "/x.tar" { 1024 } else { 1 };
        let outcome = get_unframed(&mut world, &path, &body[..body.len() - missing]);
        outcome.failure(1).stderr_has("was cut short after");
        assert_absent(&world, "out");
    }
}

#[test]
fn a_body_that_proves_nothing_is_not_taken_on_trust() {
    let mut world = world();
    let inner = zip::pack(&[Member::unix("a", 0o100644, b"text")]);
    for (path, body) in [
        ("/a.txt", b"text".to_vec()),
        ("/a.gz", [gzip(b"one"), gzip(b"two")].concat()),
        ("/x.zip", [b"the start of an outer zip", &inner[..]].concat()),
    ] {
        get_unframed(&mut world, path, &body).failure(1).stderr_has("give a `checksum=`");
        assert_absent(&world, "out");
    }
}

#[test]
fn a_server_that_takes_ranges_can_say_that_nothing_is_missing() {
    let ca = Ca::new();
    let server = Server::https(&ca, |request| match request.header("range") {
        Some(_) => Reply::status(416).header("Content-Range", "bytes */4"),
        None => Reply::ok("text").header("ETag", "\"1\"").until_close(),
    });
    let world = world().trusting(&ca);
    world.get(&server.url("/a.txt"), "out").success().never_says("warning");
    assert_files(&world, "out", &[("a.txt", "text")]);
}
