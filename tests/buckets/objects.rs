//! Sources that are one object.

use std::sync::Once;

use cas_testkit::{Reply, Snapshot, tar};

use crate::Service::{Gcs, S3};
use crate::{SERVICES, Site, is_download, world};

#[test]
fn an_object_is_unpacked_or_kept_as_a_download_is() {
    let site = Site::new();
    let archive = tar::tarball(&[("sub/a", "a"), ("b", "b")]);
    site.bucket.put("d/m.tar.gz", archive.clone());
    site.bucket.put("d/packed", archive);
    site.bucket.put("d/a b+c", "plain");
    site.bucket.put("d/a b+c/not this", "");
    for service in SERVICES {
        for (rest, files) in [
            ("d/m.tar.gz", &[("sub/a", "a"), ("b", "b")][..]),
            ("d/m.tar.gz//sub", &[("a", "a")]),
            ("d/packed//sub?archive=tgz", &[("a", "a")]),
            ("d/a%20b+c", &[("a b+c", "plain")]),
            ("d/a%20b+c?filename=f", &[("f", "plain")]),
            ("d/a%20b+c/", &[("not this", "")]),
        ] {
            let world = world();
            world.get(&site.source(service, rest), "out").success().never_says("warning");
            world.snapshot("out").assert_eq(&Snapshot::from_files(files));
        }
    }
}

#[test]
fn a_checksum_is_checked_and_pins() {
    const MD5: &str = "0cc175b9c0f1b6a831c399e269772661";
    let site = Site::new();
    site.bucket.put("f", "a");
    site.bucket.put("other", "b");
    for service in SERVICES {
        let (world, pinned) = (world(), site.source(service, &format!("f?checksum=md5:{MD5}")));
        world.get(&pinned, "out").success();
        site.server.take_requests();
        world.get(&pinned, "again").success();
        assert_eq!(site.server.take_lines(), [""; 0]);
        world.get(&pinned.replace("/f?", "/other?"), "bad").failure(5).stderr_has("mismatch");
    }
}

#[test]
fn the_probe_moves_no_payload_and_a_version_pins() {
    for (service, first, name) in [(S3, "f?version=1", "version"), (Gcs, "f#1", "generation")] {
        let (site, world) = (Site::new(), world());
        let revision =
            |rest, to| world.get(&site.source(service, rest), to).json()["revision"].clone();
        site.bucket.put("f", "one");
        assert_eq!(revision("f", "out"), format!("{name}:1"));
        assert_eq!(site.take_downloads(), 1);
        revision("f", "again");
        assert_eq!(site.take_downloads(), 0);

        site.bucket.put("f", "two");
        assert_eq!(revision("f", "out"), format!("{name}:2"));
        revision(first, "old");
        assert_eq!([world.read("out/f"), world.read("old/f")], ["two", "one"]);
        site.server.take_requests();
        revision(first, "pinned");
        assert_eq!(site.server.take_lines(), [""; 0]);
        world.get(&site.source(service, "f?version=9"), "no").failure(1).stderr_has(" 9 of `f`");
    }
}

#[test]
fn an_object_that_changes_after_the_probe_is_filed_under_the_revision_that_arrived() {
    for (heeds_conditions, gives_old_versions, revision, content) in [
        (true, true, "version:1", "one"),
        (true, false, "version:2", "two"),
        (false, false, "version:2", "two"),
    ] {
        let once = Once::new();
        let site = Site::with(move |bucket, request| {
            if request.query().contains("versionId") && !gives_old_versions {
                return Some(Reply::status(403));
            }
            is_download(request).then(|| once.call_once(|| bucket.put("f", "two")))?;
            let bare = cas_testkit::Request { headers: Vec::new(), ..request.clone() };
            (!heeds_conditions).then(|| bucket.handle(&bare))
        });
        site.bucket.put("f", "one");
        let world = world();
        assert_eq!(world.get(&site.source(S3, "f"), "out").json()["revision"], revision);
        assert_eq!(world.read("out/f"), content);
    }
}

#[test]
fn what_is_missing_or_miswritten_is_named() {
    let (site, world) = (Site::new(), world());
    for service in SERVICES {
        for (rest, code, text) in [
            ("m", 1, "no object `m`, and none under `m/`"),
            ("m.zip", 1, "no object `m.zip`"),
            ("m/?version=1", 2, "a prefix has no"),
            ("m#x", 2, "`#`"),
        ] {
            world.get(&site.source(service, rest), "out").failure(code).stderr_has(text);
        }
        let elsewhere = site.source(service, "m").replace("/bucket/", "/other/");
        world.get(&elsewhere, "out").failure(1).stderr_has("no such bucket");
    }
    world.get("s3://bucket/key", "out").failure(2).stderr_has("s3::https://HOST/BUCKET/KEY");
    let console = Site::with(|_, _| Some(Reply::ok("<html></html>")));
    for (service, rest) in [(S3, "m"), (S3, "m/"), (Gcs, "m")] {
        let failed = world.get(&console.source(service, rest), "out");
        failed.failure(1).stderr_has("does not answer as");
    }
}
