//! Sources past a limit: exit 4, no target, and the space given back.

use std::io::{self, Read};

use cas_testkit::tar::{gzip, pack, tarball};
use cas_testkit::{Reply, Server, World, noise};

use crate::site::Site;
use crate::zip::{self, Member};
use crate::{assert_absent, get_served, sh, store_size, world};

/// More than the store's own records take.
const RECORDS: u64 = 4096;

fn limited(limit: &str) -> World {
    let world = world();
    let policy = world.write("policy.toml", format!("[limits]\n{limit}\n"));
    world.with_env("CAS_POLICY", policy)
}

#[track_caller]
fn assert_refused(world: &World, url: &str, limit: &str) {
    world.get(url, "out").failure(4).stderr_has(limit).stderr_has("help:");
    assert_absent(world, "out");
    assert!(store_size(world) < RECORDS, "{url} left {} bytes", store_size(world));
}

#[test]
fn too_many_bytes() {
    let (world, site) = (limited("bytes = \"1MiB\""), Site::new());
    let zeros = vec![0; 4 << 20];
    for index in 0..6 {
        world.write(format!("src/{index}"), noise(index, 200_000));
    }
    world.write("hidden/.git/zeros", &zeros);
    world.write("small/a", "1");
    for (name, body) in [
        ("/plain.bin", zeros.clone()),
        ("/bomb.gz", gzip(&zeros)),
        ("/bomb.zip", zip::pack(&[Member::unix("zeros", 0o100644, &zeros)])),
        ("/large.zip", zeros.clone()),
        ("/sum.tar", pack(world.path("src"), &[])),
        ("/left-out.tgz", gzip(&pack(world.path("hidden"), &[]))),
        ("/padding.tgz", gzip(&[pack(world.path("small"), &[]), zeros.repeat(3)].concat())),
    ] {
        assert_refused(&world, &site.put(name, body), "bytes");
    }
}

#[test]
fn an_endless_body() {
    let world = limited("bytes = \"1MiB\"");
    let server = Server::http(|_| Reply::status(200).stream(io::repeat(b'x')));
    for path in ["/a.bin", "/a.zip", &format!("/a.tgz?checksum={}", "0".repeat(64))] {
        assert_refused(&world, &server.url(path), "bytes");
    }
}

#[test]
fn endless_padding() {
    let world = limited("bytes = \"1MiB\"");
    let padded = || io::Cursor::new(tarball(&[("a", "1")])).chain(io::repeat(0));
    let server = Server::http(move |_| Reply::status(200).stream(padded()));
    assert_refused(&world, &server.url("/a.tgz"), "bytes");
}

#[test]
fn a_source_just_within_the_limit_is_not_tipped_over_by_its_kept_body() {
    let world = limited("bytes = \"1MiB\"");
    for (dest, size) in [("half", 520_000), ("all", 1 << 20)] {
        assert_eq!(get_served(&world, "a.bin", &noise(1, size), dest).json()["bytes"], size);
    }
}

#[test]
fn too_many_files() {
    let (world, site) = (limited("files = 50"), Site::new());
    for index in 0..60 {
        world.write(format!("src/{index}"), noise(index, 1000));
    }
    assert_refused(&world, &site.put("/x.tar", pack(world.path("src"), &[])), "files");
    let left_out = pack(world.path("src"), &["--transform=s,^,.git/,"]);
    assert_refused(&world, &site.put("/y.tar", left_out), "files");
    let names: Vec<_> = (0..60).map(|index| format!(".git/{index}")).collect();
    let members: Vec<_> = names.iter().map(|name| Member::unix(name, 0o100644, b"1")).collect();
    assert_refused(&world, &site.put("/y.zip", zip::pack(&members)), "files");
}

#[test]
fn too_deep() {
    let (world, site) = (limited("depth = 5"), Site::new());
    world.write("src/1/2/3/4/file", noise(1, 10_000));
    world.write("src/1/2/3/4/more/file", "1");
    assert_refused(&world, &site.put("/x.tar", pack(world.path("src"), &[])), "depth");
    world.get(&site.put("/y.tar", pack(world.path("src/1"), &[])), "out").success();
}

#[test]
fn a_header_too_large_to_hold() {
    let (world, site) = (world(), Site::new());
    world.write("a", "1");
    // The first block of this archive announces a long name, and is given a size of 16 MiB.
    let mut archive = sh(&world, &format!("tar -c --transform=s,a,{}, a", "n".repeat(200)), b"");
    archive.truncate(512);
    archive[124..135].copy_from_slice(b"00100000000");
    archive[148..156].fill(b' ');
    let sum: u32 = archive.iter().copied().map(u32::from).sum();
    archive[148..155].copy_from_slice(format!("{sum:06o}\0").as_bytes());
    archive.resize(17 << 20, b'n');
    assert_refused(&world, &site.put("/x.tgz", gzip(&archive)), "MiB of headers");
}
