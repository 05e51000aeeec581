//! `checksum=`.

use cas_testkit::tar::tarball;

use crate::site::Site;
use crate::{assert_absent, assert_files, sha256, world};

// The hashes of "abc".
const MD5: &str = "900150983cd24fb0d6963f7d28e17f72";
const SHA1: &str = "a9993e364706816aba3e25717850c26c9cd0d89d";
const SHA256: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
const SHA512: &str = "ddaf35a193617abacc417349ae20413112e6fa4e89a97ea20a9eeee64b55d39a\
                      2192992a274fc1a836ba3c23a3feebbd454d4423643ce80e2a9ac94fa54ca49f";
const WRONG: &str = "00000000000000000000000000000000";

#[test]
fn each_hash_is_typed_or_guessed_in_either_case() {
    let (world, site) = (world(), Site::new());
    let url = site.put("/a.txt", "abc");
    let hashes = [("md5", MD5), ("sha1", SHA1), ("sha256", SHA256), ("sha512", SHA512)];
    for (name, hex) in hashes {
        let typed = format!("{name}:{hex}");
        for (checksum, cache) in [(&*typed, "miss"), (&typed.to_uppercase(), "hit"), (hex, "hit")] {
            let result = world.get(&format!("{url}?checksum={checksum}"), "out").json();
            assert_eq!(
                (&result["cache"], &result["revision"]),
                (&cache.into(), &typed.clone().into())
            );
        }
    }
    assert_eq!(site.bytes_sent(), 3);
    for (name, hex) in hashes {
        let wrong = hex.replace('a', "b").replace('9', "8");
        let outcome = world.get(&format!("{url}?checksum={wrong}"), "bad");
        outcome.failure(5).stderr_has(&format!("{name}:{hex}"));
    }
    assert_absent(&world, "bad");
}

#[test]
fn a_verified_checksum_needs_no_network() {
    let (world, site) = (world(), Site::new());
    let url = format!("{}?checksum={SHA256}", site.put_with("/a.txt", "abc", &[]));
    world.get(&url, "one").success();
    assert_eq!(site.traffic(), ["GET 200 3"]);
    site.stop();
    assert_eq!(world.get(&url, "two").json()["cache"], "hit");
    assert_files(&world, "two", &[("a.txt", "abc")]);
}

#[test]
fn a_wrong_checksum_fails_warm_or_cold() {
    let (world, site) = (world(), Site::new());
    let old = tarball(&[("version", "1")]);
    let query = format!("?checksum={}", sha256(&world, &old));
    let (v1, v2) = (site.put("/v1.tgz", old), site.put("/v2.tgz", tarball(&[("version", "2")])));
    for warm_up in [v1 + &query, v2.clone()] {
        world.get(&warm_up, "out").success();
        for _ in 0..2 {
            world.get(&format!("{v2}{query}"), "bad").failure(5).stderr_has("checksum mismatch");
            assert_absent(&world, "bad");
        }
    }
}

#[test]
fn a_new_checksum_fetches_the_new_file() {
    let (world, site) = (world(), Site::new());
    world.get(&site.put("/a.txt", "old"), "out").success();
    world.get(&format!("{}?checksum={MD5}", site.put("/a.txt", "abc")), "out").success();
    assert_files(&world, "out", &[("a.txt", "abc")]);
}

#[test]
fn a_mismatch_explains_an_archive_that_cannot_be_read() {
    let (world, site) = (world(), Site::new());
    let url = site.put("/x.zip", "<html><body>Sign in</body></html>");
    let outcome = world.get(&format!("{url}?checksum={MD5}"), "out");
    outcome.failure(5).stderr_has("checksum mismatch").stderr_has("probably a login");
}

#[test]
fn a_checksum_file_is_read_in_every_form() {
    let (world, site, other) = (world(), Site::new(), Site::new());
    let url = site.put("/v1/linux/my%20tool", "abc");
    for (list, revision) in [
        (format!("{WRONG}  tool\n{SHA256}  my tool\n"), format!("sha256:{SHA256}")),
        (format!("# sums\r\n{SHA1} *my tool\r\n"), format!("sha1:{SHA1}")),
        (format!("MD5 (tool) = {WRONG}\nSHA512 (my tool) = {SHA512}"), format!("sha512:{SHA512}")),
        (
            format!("{WRONG}  mac/my tool\n{WRONG}  my tool\n{MD5}  ./linux/my tool"),
            format!("md5:{MD5}"),
        ),
        (format!("{SHA256}\n"), format!("sha256:{SHA256}")),
        (format!("{SHA1}  -\n"), format!("sha1:{SHA1}")),
    ] {
        let source = format!("{url}?checksum=file:{}", other.put("/SUMS", &list));
        assert_eq!(world.get(&source, "out").json()["revision"], revision, "for {list}");
        assert_eq!(other.take_lines(), ["GET /SUMS"]);
    }
    assert_eq!(site.traffic(), ["GET 200 3"]);
}

#[test]
fn a_checksum_file_is_believed_over_the_store() {
    let (world, site) = (world(), Site::new());
    let source = format!("{}?checksum=file:{}", site.put("/a.txt", "abc"), site.url("/SUMS"));
    world.get(&source, "bad").failure(1).stderr_has("cannot read the checksum file");
    site.put("/SUMS", format!("{MD5}  a.txt"));
    world.get(&source, "out").success();
    assert_eq!(world.get_with(&source, "out", &["--offline"]).json()["cache"], "hit");
    site.put("/SUMS", format!("{WRONG}  a.txt"));
    world.get(&source, "bad").failure(5);
    site.put("/SUMS", format!("{MD5}  b.txt"));
    world.get(&source, "bad").failure(1).stderr_has("no line for `a.txt`");
    assert_absent(&world, "bad");
}

#[test]
fn an_empty_checksum_is_a_mistake_and_not_a_waiver() {
    let (world, site) = (world(), Site::new());
    let url = site.put("/a.txt", "abc");
    world.get(&format!("{url}?checksum="), "out").failure(2).stderr_has("`checksum=` is empty");
    assert_eq!(site.connections(), 0);
}

#[test]
fn a_checksum_outweighs_a_validator_that_did_not_change() {
    let (world, site) = (world(), Site::new());
    world.get(&site.put_with("/a.txt", "old", &[("ETag", "\"1\"")]), "out").success();
    let url = site.put_with("/a.txt", "abc", &[("ETag", "\"1\"")]);
    world.get(&format!("{url}?checksum={MD5}"), "out").success();
    assert_files(&world, "out", &[("a.txt", "abc")]);
}

#[test]
fn a_line_may_name_the_file_in_another_directory() {
    let (world, site) = (world(), Site::new());
    let source = format!("{}?checksum=file:{}", site.put("/v1/a.txt", "abc"), site.url("/SUMS"));
    site.put("/SUMS", format!("{WRONG}  dist/data.txt\n{MD5}  dist/out/a.txt"));
    assert_eq!(world.get(&source, "out").json()["revision"], format!("md5:{MD5}"));
    site.put("/SUMS", format!("{MD5}  linux/a.txt\n{WRONG}  mac/a.txt"));
    world.get(&source, "bad").failure(1).stderr_has("lines that disagree for `a.txt`");
}
