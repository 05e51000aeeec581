//! Local directories, archives and files.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;

use cas_testkit::tar::{gzip, pack, tarball};

use crate::site::Site;
use crate::{assert_absent, assert_files, get_served, sample, sh, sha256, world, zip};

#[test]
fn a_directory_and_its_archive_are_one_tree_by_any_address() {
    let world = world();
    let expected = sample(&world);
    let archive = gzip(&pack(world.path("src"), &[]));
    world.write("my files/x%20y.tgz", &archive);
    let served = get_served(&world, "x.tgz", &archive, "served").json();
    let root = world.root().display();
    let sources = [
        "./src".into(),
        format!("{root}/src/"),
        format!("file://{root}/src"),
        "./my files/x%20y.tgz".into(),
        format!("file://{root}/my%20files/x%2520y.tgz"),
    ];
    for (index, source) in sources.iter().enumerate() {
        let dest = format!("out/{index}");
        assert_eq!(world.get(source, &dest).json()["tree"], served["tree"], "for {source}");
        world.snapshot(dest).assert_eq(&expected);
    }
}

#[test]
fn the_users_files_are_copied_and_left_as_they_were() {
    let world = world();
    let file = world.write("src/a", "mine");
    let state = || {
        let it = file.metadata().unwrap();
        (it.ino(), it.nlink(), it.mode(), it.modified().unwrap())
    };
    let before = state();
    for (source, dest) in [("./src", "directory"), ("./src/a", "file")] {
        world.get(source, dest).success();
        assert_eq!(state(), before);
    }
    world.write("src/a", "edited");
    assert_files(&world, "directory", &[("a", "mine")]);
    assert_files(&world, "file", &[("a", "mine")]);
}

#[test]
fn an_edit_is_seen_though_size_and_time_stay() {
    let world = world();
    let file = world.write("src/a", "one");
    let modified = file.metadata().unwrap().modified().unwrap();
    for text in ["one", "two"] {
        fs::write(&file, text).unwrap();
        File::open(&file).unwrap().set_modified(modified).unwrap();
        for (source, dest) in [("./src", "directory"), ("./src/a", "file")] {
            world.get(source, dest).success();
            assert_files(&world, dest, &[("a", text)]);
        }
    }
}

#[test]
fn an_unchanged_archive_is_not_unpacked_again() {
    let world = world();
    for (text, cache) in [("1", "miss"), ("1", "hit"), ("2", "miss"), ("1", "hit")] {
        world.write("x.tgz", tarball(&[("a", text)]));
        assert_eq!(world.get("./x.tgz", "out").json()["cache"], cache);
        assert_files(&world, "out", &[("a", text)]);
    }
}

#[test]
fn offline_sees_local_sources_as_they_are_now() {
    let world = world();
    for text in ["1", "2"] {
        world.write("x.tgz", tarball(&[("a", text)]));
        world.write("src/a", text);
        for (source, dest) in [("./x.tgz", "archive"), ("./src", "directory")] {
            world.get_with(source, dest, &["--offline"]).success();
            assert_files(&world, dest, &[("a", text)]);
        }
    }
}

#[test]
fn git_the_store_and_the_target_are_left_out_of_a_directory() {
    let world = world();
    for path in ["a", ".git/config", "sub/.git", "sub/b"] {
        world.write(format!("src/{path}"), "1");
    }
    for _ in 0..2 {
        world.get_with("./src", "src/out", &["--store", "src/store"]).success();
        assert_files(&world, "src/out", &[("a", "1"), ("sub/b", "1")]);
        assert_absent(&world, "src/out/.git");
        assert_absent(&world, "src/out/sub/.git");
    }
}

#[test]
fn a_file_takes_the_same_parameters_as_a_url() {
    let (world, site) = (world(), Site::new());
    let archive = zip::finder();
    world.write("blob", &archive);
    let sum = sha256(&world, &archive);
    let list = site.put("/SUMS", format!("{sum}  blob\n"));
    for (source, first) in [
        ("./blob".into(), "blob"),
        ("./blob?filename=x.zip".into(), "x.zip"),
        ("./blob//app?archive=zip".into(), "café.txt"),
        (format!("./blob//app?archive=zip&checksum=sha256:{sum}"), "café.txt"),
        (format!("./blob?checksum=file:{list}"), "blob"),
    ] {
        world.get(&source, "out").success();
        assert_eq!(world.snapshot("out").paths()[0], first, "for {source}");
    }
    world.get(&format!("./blob?checksum={}", "0".repeat(64)), "bad").failure(5);
    assert_absent(&world, "bad");
}

#[test]
fn what_cannot_be_read_is_named() {
    let world = world();
    world.write("bad.tgz", "not gzip at all");
    world.write("src/a", "1");
    sh(&world, "mkfifo pipe", b"");
    for (source, message) in
        [("./missing", "missing"), ("./bad.tgz", "not a valid tar.gz file"), ("./pipe", "pipe")]
    {
        world.get(source, "out").failure(1).stderr_has(message);
    }
    world.get(&format!("./src?checksum={}", "0".repeat(64)), "out").failure(2);
    assert_absent(&world, "out");
}
