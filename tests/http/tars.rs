//! Tar archives, against what GNU tar makes of them.

use std::fs::{self, File};
use std::os::unix::fs::{FileExt, PermissionsExt};

use cas_testkit::tar::{self, gzip, pack};
use cas_testkit::{Repo, World, assert_same_tree, symlink};

use crate::{assert_absent, assert_files, get_served, sample, sh, world};

#[track_caller]
fn assert_as_gnu_tar(world: &World, name: &str, archive: &[u8]) {
    get_served(world, name, archive, name).success();
    let expected = world.path("expected").join(name);
    tar::unpack(archive, &expected);
    assert_same_tree(world.path(name), expected);
}

#[test]
fn links_and_long_names_survive_in_each_dialect() {
    let world = world();
    sample(&world);
    fs::hard_link(world.path("src/bin/run"), world.path("src/same")).unwrap();
    symlink(world.path("src/far"), format!("{0}/{0}/file", "long".repeat(20)));
    for format in ["gnu", "oldgnu", "pax"] {
        let archive = pack(world.path("src"), &[&format!("--format={format}")]);
        assert_as_gnu_tar(&world, &format!("{format}.tar"), &archive);
    }
    for format in ["ustar", "v7"] {
        let archive = pack(world.path("src/bin"), &[&format!("--format={format}"), "-h"]);
        assert_as_gnu_tar(&world, &format!("{format}.tar"), &archive);
    }
}

#[test]
fn git_archive_gives_the_tree_and_no_stray_header() {
    let world = world();
    sample(&world);
    Repo::init(world.path("src")).commit("all");
    let archive = sh(&world, "git -C src archive --format=tar.gz --prefix=v1/ HEAD", b"");
    assert_as_gnu_tar(&world, "x.tar.gz", &archive);
}

#[test]
fn a_stream_may_have_many_members_and_padding() {
    let world = world();
    let expected = sample(&world);
    let archive = pack(world.path("src"), &[]);
    let pieces = || archive.chunks(100_001);
    let skippable = b"\x50\x2a\x4d\x18\x02\0\0\0hi";
    let frame = |piece| [skippable, &zstd::encode_all(piece, 3).unwrap()[..]].concat();
    let gz: Vec<u8> = pieces().flat_map(gzip).chain(gzip(b"")).chain([0; 999]).collect();
    let zst: Vec<u8> = pieces().flat_map(frame).chain(*skippable).collect();
    for (name, body) in [("x.tgz", gz), ("x.tar.zst", zst)] {
        get_served(&world, name, &body, name).success();
        world.snapshot(name).assert_eq(&expected);
    }
}

#[test]
fn holes_are_filled() {
    let world = world();
    let file = File::create(world.write("src/holes", "")).unwrap();
    file.set_len(3 << 20).unwrap();
    // More islands than GNU's header has room for.
    for offset in (100_000..3_000_000).step_by(90_000) {
        file.write_all_at(b"island", offset).unwrap();
    }
    for format in ["gnu", "pax"] {
        let archive = pack(world.path("src"), &["--sparse", &format!("--format={format}")]);
        assert_as_gnu_tar(&world, &format!("{format}.tar"), &archive);
    }
}

#[test]
fn a_later_entry_replaces_an_earlier_one_but_not_its_hard_links() {
    let world = world();
    let script = "echo old >a; ln a b; tar cf x a b; rm a; echo new >a; tar rf x a; cat x";
    assert_as_gnu_tar(&world, "x.tar", &sh(&world, script, b""));
    assert_files(&world, "x.tar", &[("a", "new\n"), ("b", "old\n")]);
}

#[test]
fn only_the_execute_bit_survives() {
    let world = world();
    world.write("src/tool", "text");
    get_served(&world, "x.tar", &pack(world.path("src"), &["--mode=6777"]), "out").success();
    let mode = world.path("out/tool").metadata().unwrap().permissions().mode();
    assert_eq!(mode & 0o7777, 0o555);
}

#[test]
fn git_directories_are_left_out_with_one_warning() {
    let world = world();
    for path in ["a", ".git/config", ".git/hooks/x", "sub/.GIT/HEAD", "sub/.gitignore"] {
        world.write(format!("src/{path}"), "1");
    }
    let outcome = get_served(&world, "x.tar", &pack(world.path("src"), &[]), "out");
    assert_eq!(outcome.success().stderr.matches("warning:").count(), 1, "{outcome}");
    assert_files(&world, "out", &[("a", "1"), ("sub/.gitignore", "1")]);
    assert_absent(&world, "out/.git");
}

#[test]
fn unsafe_entries_are_refused_by_name() {
    let world = world();
    for (script, message) in [
        ("tar -cP --transform='s,^,../escaped-,' a", "`../escaped-a` lies outside"),
        ("tar -cP --transform='s,^,x/../../escaped-,' a", "lies outside"),
        ("tar -cP --transform='s,^,/../escaped-,' a", "lies outside"),
        ("tar -c -C / dev/null", "`dev/null` is a device"),
        ("mkfifo pipe; tar -c pipe", "`pipe` is a named pipe"),
        ("ln a b; tar -cP --transform='s,^a,../a,RSh' a b", "`b` is a hard link to `../a`"),
        ("ln -s .. up; tar -c --transform='s,^a,up/escaped-a,' up a", "up/escaped-a"),
    ] {
        world.write("a", "1");
        let archive = sh(&world, script, b"");
        get_served(&world, "x.tar", &archive, "out").failure(4).stderr_has(message);
        assert_absent(&world, "out");
        assert_absent(&world, "escaped-a");
    }
}

#[test]
fn an_archive_cut_short_anywhere_is_an_error() {
    let world = world();
    world.write("src/a", "1".repeat(700));
    world.write("src/b", "2");
    let tar = pack(world.path("src"), &[]);
    let gz = gzip(&tar);
    let zst = zstd::encode_all(&tar[..], 3).unwrap();
    for (name, body) in [
        ("empty.tar", &tar[..0]),
        ("in-header.tar", &tar[..600]),
        ("in-file.tar", &tar[..1536]),
        ("between-files.tar", &tar[..2048]),
        ("empty.tgz", &gz[..0]),
        ("no-trailer.tgz", &gz[..gz.len() - 8]),
        ("one-byte.tgz", &gz[..gz.len() - 1]),
        ("one-byte.gz", &gz[..gz.len() - 1]),
        ("one-byte.tzst", &zst[..zst.len() - 1]),
        ("inside.tgz", &gzip(&tar[..1536])),
    ] {
        get_served(&world, name, body, "out").failure(1).stderr_has("not a valid");
        assert_absent(&world, "out");
    }
}

#[test]
fn a_line_break_in_a_long_name_is_part_of_it() {
    let world = world();
    let name = format!("{}\n20 path=elsewhere\nend", "n".repeat(120));
    world.write(format!("src/{name}"), "1");
    symlink(world.path("src/link"), &name);
    for format in ["gnu", "pax"] {
        let archive = pack(world.path("src"), &[&format!("--format={format}")]);
        assert_as_gnu_tar(&world, &format!("{format}.tar"), &archive);
    }
}

#[test]
fn the_content_tells_the_compression_and_not_the_name() {
    let world = world();
    sample(&world);
    let plain = pack(world.path("src"), &[]);
    assert_as_gnu_tar(&world, "plain.tgz", &plain);
    assert_as_gnu_tar(&world, "gzip.tar", &gzip(&plain));
    assert_as_gnu_tar(&world, "gzip.tar.xz", &gzip(&plain));
    let script = "echo 1 >BZh91AY; tar -c BZh91AY";
    assert_as_gnu_tar(&world, "lookalike.tbz2", &sh(&world, script, b""));
}

#[test]
fn an_absolute_name_starts_at_the_target() {
    let world = world();
    let root = world.root().display();
    let script = format!("echo 1 >a; ln a b; tar -cP --transform='s,^,{root}/escaped-,' a b");
    assert_as_gnu_tar(&world, "x.tar", &sh(&world, &script, b""));
    assert_eq!(world.snapshot("x.tar").paths().len(), 2);
    assert_absent(&world, "escaped-a");
}

#[test]
fn text_may_follow_the_stream_only_if_the_archive_has_ended() {
    let world = world();
    world.write("src/a", "1");
    let tar = pack(world.path("src"), &[]);
    let followed = |bytes: Vec<u8>| [&bytes[..], b"<!-- served in 3 ms -->"].concat();
    let zst = zstd::encode_all(&tar[..], 3).unwrap();
    for (name, body) in [("x.tgz", gzip(&tar)), ("x.tzst", zst)] {
        get_served(&world, name, &followed(body), name).success();
        assert_files(&world, name, &[("a", "1")]);
    }
    for name in ["unended.tgz", "single.gz"] {
        let outcome = get_served(&world, name, &followed(gzip(&tar[..1536])), "out");
        outcome.failure(1).stderr_has("other bytes follow");
    }
}

#[test]
fn what_is_not_supported_is_not_called_damaged() {
    let world = world();
    for (body, reason) in [
        (&b"LZIP\x01\x0c"[..], "it is compressed with lzip"),
        // A frame header that asks for a window of 2 GiB.
        (b"\x28\xb5\x2f\xfd\x00\xa8\x01\0\0", "it needs a zstd window"),
    ] {
        get_served(&world, "x.tzst", body, "out").failure(4).stderr_has(reason).never_says("valid");
    }
}

#[test]
fn a_compressed_archive_needs_no_mark_at_its_end() {
    let world = world();
    world.write("src/a", "1");
    assert_as_gnu_tar(&world, "x.tgz", &gzip(&pack(world.path("src"), &[])[..1536]));
}
