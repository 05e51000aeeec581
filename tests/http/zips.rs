//! Zip archives. The comparisons with unzip are in `interop`.

use cas_testkit::{Node, Repo, Snapshot};

use crate::site::Site;
use crate::zip::{self, Member};
use crate::{assert_absent, assert_files, get_served, sample, sh, world};

#[test]
fn git_archive_gives_one_tree_as_zip_or_tar() {
    let world = world();
    sample(&world);
    Repo::init(world.path("src")).commit("all");
    let [zip, tar] = ["zip", "tar"].map(|format| {
        let archive = sh(&world, &format!("git -C src archive --format={format} HEAD"), b"");
        get_served(&world, &format!("x.{format}"), &archive, format).json()
    });
    assert_eq!(zip["tree"], tar["tree"]);
}

#[test]
fn modes_and_links_come_from_finder() {
    let world = world();
    get_served(&world, "x.zip", &zip::finder(), "out").success();
    let mut expected =
        Snapshot::from_files(&[("app/café.txt", "coffee\n"), ("__MACOSX/app/._run", "fork")]);
    expected.0.extend([
        ("app/run".into(), Node::Executable("#!/bin/sh\n".into())),
        ("app/current".into(), Node::Symlink("run".into())),
        ("app/hollow".into(), Node::EmptyDirectory),
    ]);
    world.snapshot("out").assert_eq(&expected);
}

#[test]
fn names_from_windows_are_translated() {
    let world = world();
    get_served(&world, "x.zip", &zip::windows(), "out").success();
    assert_eq!(world.snapshot("out").paths(), ["app/bin/run.exe", "app/hollow"]);
    let members = [Member::windows(b"caf\x82", b"1"), Member::unix("a\\b", 0o100644, b"2")];
    get_served(&world, "x.zip", &zip::pack(&members), "out").success();
    assert_files(&world, "out", &[("café", "1"), ("a\\b", "2")]);
}

#[test]
fn an_empty_archive_is_an_empty_directory() {
    let world = world();
    get_served(&world, "x.zip", &zip::pack(&[]), "out").success();
    assert_files(&world, "out", &[]);
}

#[test]
fn unsafe_entries_are_refused_by_name() {
    let world = world();
    let file = |name| Member::unix(name, 0o100644, b"1");
    for (member, message) in [
        (file("../escaped"), "`../escaped` lies outside"),
        (Member::windows(b"..\\escaped", b"1"), "`../escaped` lies outside"),
        (Member { flags: 1, ..file("secret") }, "`secret` is encrypted"),
        (
            Member::unix("link", 0o120777, &[b'a'; 5000]),
            "`link` is a link whose target is too long",
        ),
    ] {
        get_served(&world, "x.zip", &zip::pack(&[member]), "out").failure(4).stderr_has(message);
        assert_absent(&world, "out");
        assert_absent(&world, "escaped");
    }
}

#[test]
fn an_entry_for_the_root_is_passed_over() {
    let world = world();
    let members = [Member::unix("/", 0o40755, b""), Member::unix("a", 0o100644, b"1")];
    get_served(&world, "x.zip", &zip::pack(&members), "out").success();
    assert_files(&world, "out", &[("a", "1")]);
}

#[test]
fn directories_may_be_marked_by_their_attributes_alone() {
    let world = world();
    let dos = |name| Member { attributes: 0x10, ..Member::windows(name, b"") };
    let unix = |name| Member::unix(name, 0o40755, b"");
    for (full, hollow) in [(unix("d"), unix("hollow")), (dos(b"d"), dos(b"hollow"))] {
        let members = [full, hollow, Member::unix("d/a", 0o100644, b"1")];
        get_served(&world, "x.zip", &zip::pack(&members), "out").success();
        let mut expected = Snapshot::from_files(&[("d/a", "1")]);
        expected.0.insert("hollow".into(), Node::EmptyDirectory);
        world.snapshot("out").assert_eq(&expected);
    }
}

#[test]
fn an_absolute_name_starts_at_the_target() {
    let world = world();
    get_served(&world, "x.zip", &zip::pack(&[Member::unix("/d/a", 0o100644, b"1")]), "out")
        .success();
    assert_files(&world, "out", &[("d/a", "1")]);
}

#[test]
fn a_wildcard_passes_over_what_macos_adds() {
    let (world, site) = (world(), Site::new());
    let file = |name| Member::unix(name, 0o100644, b"1");
    let added = ["__MACOSX/app/._a", "._app", ".DS_Store"].map(file);
    let url = site.put("/x.zip", zip::pack(&[&added[..], &[file("app/a")]].concat()));
    world.get(&format!("{url}//*"), "out").success();
    assert_files(&world, "out", &[("a", "1")]);
    world.get(&format!("{url}//__MAC*"), "named").success();
    assert_files(&world, "named", &[("app/._a", "1")]);
}
