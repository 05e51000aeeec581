//! Archives from the real compressors and from zip, against GNU tar and unzip.

use std::fs;

use cas_testkit::assert_same_tree;
use cas_testkit::tar::{self, pack};

use crate::altered::{self, Guard};
use crate::site::Site;
use crate::zip::Member;
use crate::{assert_absent, assert_files, get_served, sample, sh, world, zip};

#[test]
#[ignore = "needs pigz, bzip2, xz and zstd: run cargo xtask interop"]
fn every_compressor_gives_what_gnu_tar_gives() {
    let world = world();
    sample(&world);
    let archive = pack(world.path("src"), &[]);
    tar::unpack(&archive, world.path("expected"));
    for (name, command) in [
        ("pigz.tar.gz", "pigz --independent --blocksize 32"),
        ("x.tar.bz2", "bzip2"),
        ("streams.tbz2", "split -b 100000 --filter=bzip2"),
        ("x.tar.xz", "xz"),
        ("blocks.txz", "xz -T2 --block-size=65536 --check=sha256"),
        ("streams.txz", "split -b 100000 --filter='xz --x86 --lzma2'; head -c 8 /dev/zero"),
        ("x.tar.zst", "zstd -19"),
        ("long.tzst", "zstd --long"),
        ("frames.tzst", "pzstd -p2 -c"),
    ] {
        let compressed = sh(&world, command, &archive);
        get_served(&world, name, &compressed, name).success();
        assert_same_tree(world.path(name), world.path("expected"));
    }
}

#[test]
#[ignore = "needs bzip2, xz and zstd: run cargo xtask interop"]
fn a_single_file_is_decompressed_only_if_whole() {
    let world = world();
    for (name, command) in [("a.txt.bz2", "bzip2"), ("a.txt.xz", "xz"), ("a.txt.zst", "zstd")] {
        let compressed = sh(&world, command, b"text");
        get_served(&world, name, &compressed, name).success();
        assert_files(&world, name, &[("a.txt", "text")]);
        for length in 0..compressed.len() {
            get_served(&world, name, &compressed[..length], "cut").failure(1);
        }
        assert_absent(&world, "cut");
    }
}

#[test]
#[ignore = "needs bzip2 and xz: run cargo xtask interop"]
fn altered_bzip2_and_xz() {
    let world = world();
    let archive = altered::small_tar(&world);
    for (format, command) in [("tar.bz2", "bzip2"), ("tar.xz", "xz")] {
        altered::check(&world, format, &sh(&world, command, &archive), Guard::Checksum, 60);
    }
}

#[test]
#[ignore = "needs zip, 7z and unzip: run cargo xtask interop"]
fn every_zip_gives_what_unzip_gives() {
    let world = world().with_env("LC_ALL", "C.UTF-8");
    sample(&world);
    let zipped = |flags: &str| {
        sh(
            &world,
            &format!("cd src; zip -qry {flags} ../made.zip .; cat ../made.zip; rm ../made.zip"),
            b"",
        )
    };
    for (name, archive) in [
        ("plain", zipped("")),
        ("stored", zipped("-0")),
        ("zip64", zipped("-fz")),
        ("bzip2", zipped("-Z bzip2")),
        (
            "deflate64",
            sh(&world, "cd src; 7z a -bso0 -snl -mm=Deflate64 ../7.zip; cat ../7.zip", b""),
        ),
        ("no-directories", zipped("-D")),
        // Debian 12's zip cannot write a symlink to a pipe.
        ("streamed", sh(&world, "cd src; find . ! -type l >../list; zip -q - -@ <../list", b"")),
        ("self-extracting", [b"#!/bin/sh\n", &zipped("")[..]].concat()),
        ("finder", zip::finder()),
        ("windows", zip::windows()),
        ("absolute", zip::pack(&[Member::unix("/d/a", 0o100644, b"1")])),
        ("lone-directory-bit", zip::pack(&[Member::unix("d", 0o40644, b"")])),
    ] {
        get_served(&world, "x.zip", &archive, name).success();
        world.write("x.zip", archive);
        // 1 is unzip's code for warnings.
        sh(&world, "unzip -q x.zip -d expected || test $? = 1", b"");
        assert_same_tree(world.path(name), world.path("expected"));
        fs::remove_dir_all(world.path("expected")).unwrap();
    }
}

#[test]
#[ignore = "needs zip: run cargo xtask interop"]
fn a_zip_with_a_password_is_refused() {
    let world = world();
    world.write("a", "1");
    let archive = sh(&world, "zip -q -P password - a", b"");
    get_served(&world, "x.zip", &archive, "out").failure(4).stderr_has("`a` is encrypted");
}

#[test]
#[ignore = "needs 7z: run cargo xtask interop"]
fn a_zip_method_is_unpacked_or_named() {
    let world = world().with_env("LC_ALL", "C.UTF-8");
    let expected = sample(&world);
    let zipped = |method: &str| {
        let script =
            format!("cd src; 7z a -bso0 -snl -mm={method} ../7.zip; cat ../7.zip; rm ../7.zip");
        sh(&world, &script, b"")
    };
    for method in ["LZMA", "LZMA:eos=off", "XZ"] {
        get_served(&world, "x.zip", &zipped(method), method).success();
        world.snapshot(method).assert_eq(&expected);
    }
    let outcome = get_served(&world, "x.zip", &zipped("PPMd"), "out");
    outcome.failure(4).stderr_has("zip method 98, which cas does not support").never_says("valid");
}

#[test]
#[ignore = "needs bzip2, xz and tofu: run cargo xtask interop"]
fn text_after_the_stream_is_passed_over_as_by_tofu() {
    let world = world().with_env("CHECKPOINT_DISABLE", "1");
    world.write("src/main.tf", "# module\n");
    let (site, archive) = (Site::new(), pack(world.path("src"), &[]));
    for (name, tool) in [("tgz", "gzip"), ("tar.bz2", "bzip2"), ("txz", "xz")] {
        let body = sh(&world, &format!("{tool}; echo served in 3 ms"), &archive);
        let url = site.put(&format!("/x.{name}"), body);
        world.write(format!("{tool}/main.tf"), format!("module \"m\" {{ source = \"{url}\" }}"));
        sh(&world, &format!("tofu -chdir={tool} get"), b"");
        world.get(&url, name).success();
        assert_same_tree(world.path(name), world.path(tool).join(".terraform/modules/m"));
    }
}
