//! The body that is kept between fetches, and downloads that break off.

use std::fs;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use cas_testkit::tar::{gzip, pack};
use cas_testkit::{Gate, Outcome, World};

use crate::site::Site;
use crate::{assert_absent, assert_files, sample, world};

fn state_files(world: &World) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(world.store().join("http")).into_iter().flatten();
    let bodies = entries.filter(|entry| entry.file_name().to_string_lossy().ends_with("body"));
    bodies.map(|entry| entry.into_path()).collect()
}

#[test]
fn a_damaged_body_costs_only_a_download() {
    let (world, site) = (world(), Site::new());
    let text = "content ".repeat(100);
    let url = site.put("/a.txt", &text);
    world.get(&url, "out").success();
    let damages: [fn(&mut Vec<u8>); 5] = [
        Vec::clear,
        |bytes| bytes.truncate(8),
        |bytes| bytes.truncate(400),
        |bytes| bytes[400] ^= 1,
        |bytes| bytes.push(0),
    ];
    for (round, damage) in damages.map(Some).into_iter().chain([None]).enumerate() {
        let [body] = &state_files(&world)[..] else { panic!("one body is kept") };
        let mut bytes = fs::read(body).unwrap();
        fs::remove_file(body).unwrap();
        if let Some(damage) = damage {
            damage(&mut bytes);
            fs::write(body, bytes).unwrap();
        }
        site.take_requests();
        world.get(&format!("{url}?filename={round}"), "out").success();
        assert_files(&world, "out", &[(&round.to_string(), &text)]);
        assert_eq!(site.traffic(), ["HEAD 200 0", "GET 200 800"]);
    }
}

#[test]
fn a_run_killed_while_downloading_leaves_nothing_to_trust() {
    let gate = Gate::new();
    let holding = gate.clone();
    let site = Site::wrapped(move |_, reply| reply.held_after(200_000, &holding));
    let world = world();
    let expected = sample(&world);
    let url = site.put("/x.tgz", gzip(&pack(world.path("src"), &[])));
    let mut child = Outcome::spawn(&mut world.cas(["get", &url, "out"]));
    gate.wait_for(1);
    child.kill().unwrap();
    child.wait().unwrap();
    gate.open();
    assert_absent(&world, "out");

    world.get(&url, "out").success();
    world.snapshot("out").assert_eq(&expected);
    assert_eq!(state_files(&world).len(), 1);
}

#[test]
fn a_connection_that_breaks_is_not_blamed_on_the_archive() {
    let world = world();
    let expected = sample(&world);
    let tar = pack(world.path("src"), &[]);
    let zst = zstd::encode_all(&tar[..], 3).unwrap();
    for (name, body) in [("x.tgz", gzip(&tar)), ("x.tzst", zst), ("x.tar", tar)] {
        let first = AtomicBool::new(true);
        let site = Site::wrapped(move |request, reply| {
            let breaks = request.method == "GET" && first.swap(false, SeqCst);
            if breaks { reply.cut_after(100_000) } else { reply }
        });
        // With no validator the host cannot resume, so the whole fetch starts again.
        world.get(&site.put_with(&format!("/{name}"), body, &[]), name).success();
        world.snapshot(name).assert_eq(&expected);
    }
}

#[test]
fn a_short_body_is_never_stored() {
    let (world, site) = (world(), Site::wrapped(|_, reply| reply.cut_after(2)));
    let url = site.put_with("/a.txt", "whole", &[]);
    world.get(&url, "out").failure(1);
    world.get_with(&url, "out", &["--offline"]).failure(3);
    assert_absent(&world, "out");
    assert!(state_files(&world).is_empty());
}

#[test]
fn a_login_page_is_named_and_not_cached() {
    let (world, site) = (world(), Site::new());
    let page = "\u{feff}\n<!DOCTYPE html>\n<title>Sign in</title>".to_owned() + &" ".repeat(600);
    for name in ["x.zip", "x.tar", "x.tgz", "x.tbz2", "x.txz", "x.tzst", "x.gz"] {
        let url = site.put_with(&format!("/{name}"), &page, &[("ETag", "\"1\"")]);
        world.get(&url, "out").failure(1).stderr_has("got a web page, probably a login");
    }
    assert_absent(&world, "out");
    assert!(state_files(&world).is_empty());
    world.get(&site.put_with("/x.gz", gzip(b"real"), &[("ETag", "\"1\"")]), "out").success();
    assert_files(&world, "out", &[("x", "real")]);
}
