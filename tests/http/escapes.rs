//! A subdirectory with a reserved character in its name reads back from where it is recorded.

use cas_testkit::tar::tarball;

use crate::site::Site;
use crate::{assert_files, world};

/// Each name, and how an address spells it.
const NAMES: [(&str, &str); 4] =
    [("a#b", "a%23b"), ("a?b", "a%3Fb"), ("a%23b", "a%2523b"), ("a b", "a%20b")];

/// Serves `/x.tgz`, in which the file `name` of each directory holds that directory's name.
fn site() -> Site {
    let (site, names) = (Site::new(), ["a", "a#b", "a?b", "a%23b", "a b"]);
    let paths = names.map(|name| format!("{name}/name"));
    site.put("/x.tgz", tarball(&paths.iter().map(String::as_str).zip(names).collect::<Vec<_>>()));
    site
}

#[test]
fn a_recorded_redirect_selects_the_same_subdirectory() {
    let (world, site) = (world(), site());
    for (index, (name, spelling)) in NAMES.into_iter().enumerate() {
        let location = format!("/x.tgz//{spelling}");
        let page = site.put_with(&format!("/page-{index}/"), "", &[("X-Terraform-Get", &location)]);
        for run in ["asked", "recorded"] {
            let dest = format!("{run}-{index}");
            site.take_requests();
            world.get_with(&page, &dest, &["--probe-ttl=1h"]).success();
            assert_files(&world, &dest, &[("name", name)]);
        }
        assert_eq!(site.take_lines(), [] as [&str; 0]);
    }
}

#[test]
fn the_address_that_is_printed_selects_the_same_subdirectory() {
    let (world, site) = (world(), site());
    for (index, (name, spelling)) in NAMES.into_iter().enumerate() {
        let placed =
            world.get(&site.url(&format!("/x.tgz//{spelling}")), &format!("typed-{index}"));
        let dest = format!("printed-{index}");
        world.get(placed.json()["source"].as_str().unwrap(), &dest).success();
        assert_files(&world, &dest, &[("name", name)]);
    }
}

#[test]
fn a_lock_file_that_spells_the_subdirectory_without_escapes_still_holds() {
    let (world, site) = (world(), site());
    world.write("cas.toml", format!("[sources]\nout = '{}'", site.url("/x.tgz//a%23b")));
    world.run(["sync"]).success();
    // As version 0.1.0 wrote it.
    let lock = world.read("cas.lock").replace("//a%23b", "//a#b");
    assert!(lock.contains("x.tgz//a#b\""), "{lock}");
    world.write("cas.lock", &lock);
    world.sh("rm -r out store home/.local");
    world.run(["sync", "--locked"]).success();
    assert_files(&world, "out", &[("name", "a#b")]);
    assert_eq!(world.read("cas.lock"), lock);
}
