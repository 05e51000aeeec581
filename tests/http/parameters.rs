//! `archive=` and `filename=`, and the rest of the query.

use cas_testkit::Node;
use cas_testkit::tar::{gzip, tarball};

use crate::site::Site;
use crate::{assert_absent, assert_files, sha256, world};

#[test]
fn one_download_serves_every_reading_of_a_url() {
    let (world, site) = (world(), Site::new());
    let body = tarball(&[("a", "1")]);
    let url = site.put("/x.tar.gz", &body);
    let sum = format!("checksum={}", sha256(&world, &body));
    for (query, path) in [
        ("", "a"),
        ("archive=false", "x.tar.gz"),
        ("archive=0&filename=sub%2Fy.bin", "sub/y.bin"),
        ("archive=gz", "x.tar"),
        ("archive=tgz&filename=ignored", "a"),
        (&sum, "a"),
    ] {
        world.get(&format!("{url}?{query}"), "out").success();
        assert_eq!(world.snapshot("out").paths(), [path], "for `{query}`");
    }
    assert_eq!(site.bytes_sent(), body.len() as u64);
    assert_eq!(site.requests().iter().filter(|request| request.method == "GET").count(), 1);
}

#[test]
fn readings_of_a_url_share_a_recorded_probe() {
    let (world, site) = (world(), Site::new());
    let url = site.put("/a.txt", "a");
    world.get(&url, "one").success();
    site.take_requests();
    world.get_with(&format!("{url}?filename=b"), "two", &["--probe-ttl", "1h"]).success();
    world.get_with(&format!("{url}?filename=c"), "three", &["--offline"]).success();
    assert_files(&world, "three", &[("c", "a")]);
    assert!(site.requests().is_empty());
}

#[test]
fn the_rest_of_the_query_is_sent_as_typed_and_never_stored() {
    let (world, site) = (world(), Site::new());
    let url = site.put("/get", "abc");
    let sum = "900150983cd24fb0d6963f7d28e17f72";
    let typed = "z=a+b&archive=false&p=%2Fx%2f&filename=f&z=2&flag&X-Amz-Signature=hunter2";
    let sent = "/get?z=a+b&p=%2Fx%2f&z=2&flag&X-Amz-Signature=hunter2";
    world.get(&format!("{url}?{typed}"), "out").success().never_says("hunter2");
    assert_eq!(site.take_lines(), [format!("HEAD {sent}"), format!("GET {sent}")]);
    world.get(&format!("{url}?checksum={sum}&a=1"), "out").success();
    assert_eq!(site.take_lines(), ["GET /get?a=1"]);
    world.assert_not_stored("hunter2", &[]);
}

#[test]
fn a_file_lands_under_its_decoded_name() {
    let (world, site) = (world(), Site::new());
    for (path, body, name) in [
        ("/my%20notes.txt", b"text".to_vec(), "my notes.txt"),
        ("/a%2F..%2Fb.txt", b"text".to_vec(), "b.txt"),
        ("/notes.txt.gz", gzip(b"text"), "notes.txt"),
        ("/notes.zst", zstd::encode_all(&b"text"[..], 3).unwrap(), "notes"),
        ("/no-extension", b"text".to_vec(), "no-extension"),
    ] {
        world.get(&site.put(path, body), "out").success();
        assert_files(&world, "out", &[(name, "text")]);
    }
    assert_eq!(site.requests().len(), 10);
}

#[test]
fn archive_names_the_format_of_any_url() {
    let (world, site) = (world(), Site::new());
    for path in ["/download", "/download/", "/wrong.zip"] {
        let url = site.put(path, tarball(&[("top/a", path)]));
        world.get(&format!("{url}?archive=tar.gz"), "out").success();
        assert_files(&world, "out", &[("top/a", path)]);
    }
}

#[test]
fn a_content_encoding_label_changes_nothing() {
    let (world, site) = (world(), Site::new());
    let body = tarball(&[("a", "1")]);
    let url = site.put_with("/x.tar.gz", &body, &[("Content-Encoding", "gzip")]);
    world.get(&format!("{url}?checksum={}", sha256(&world, &body)), "out").success();
    assert_files(&world, "out", &[("a", "1")]);
    world.get(&format!("{url}?archive=false"), "raw").success();
    assert_eq!(world.snapshot("raw").0.into_values().collect::<Vec<_>>(), [Node::File(body)]);
}

#[test]
fn a_bad_parameter_is_refused_before_any_request() {
    let (world, site) = (world(), Site::new());
    let url = site.put("/a.txt", "a");
    for (query, message) in [
        ("archive=rar", "`rar` is not an archive format"),
        ("filename=../a", "cannot be saved as `../a`"),
        ("filename=%2Fa", "cannot be saved as `/a`"),
        ("filename=.git/config", "cannot be saved as"),
        ("filename=.", "cannot be saved as"),
        ("checksum=abc", "is not a checksum"),
        ("checksum=crc32:00000000", "is not a checksum"),
        ("checksum=sha256:900150983cd24fb0d6963f7d28e17f72", "is not a checksum"),
        ("checksum=file:SHA256SUMS", "needs an http or https URL"),
    ] {
        world.get(&format!("{url}?{query}"), "out").failure(2).stderr_has(message);
    }
    assert!(site.requests().is_empty());
    assert_absent(&world, "out");
}
