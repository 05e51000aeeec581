//! Recorded probes, and `--offline`.

use std::fs;

use cas_testkit::{Reply, Server, tar};

use crate::Setup;

/// How many probes one `cas get` makes.
fn probes(setup: &Setup, source: &str, flags: &[&str]) -> usize {
    let before = setup.server.probes();
    setup.world.get_with(source, "out", flags).success();
    setup.server.probes() - before
}

/// Makes every recorded probe older.
fn age(setup: &Setup, hours: i64) {
    for record in
        fs::read_dir(setup.world.store().join("probes")).unwrap().map(|entry| entry.unwrap().path())
    {
        let mut probed: serde_json::Value =
            serde_json::from_str(&setup.world.read(&record)).unwrap();
        probed["at"] = (probed["at"].as_i64().unwrap() - hours * 3_600_000).into();
        setup.world.write(record, probed.to_string());
    }
}

#[test]
fn only_a_release_tag_is_trusted_without_asking() {
    let setup = Setup::new();
    setup.repo.tag("v1.2.3").tag("1.2.3-rc.1+b").tag("v1.2").tag("stable").branch("v2.0.0");
    for (name, again) in
        [("v1.2.3", 0), ("1.2.3-rc.1+b", 0), ("v1.2", 1), ("stable", 1), ("v2.0.0", 1), ("main", 1)]
    {
        let source = format!("{}?ref={name}", setup.source);
        assert_eq!(
            [probes(&setup, &source, &[]), probes(&setup, &source, &[])],
            [1, again],
            "{name}"
        );
    }
}

#[test]
fn a_record_ends_after_a_day_or_with_refresh_and_outlives_a_token() {
    let setup = Setup::new();
    setup.repo.tag("v1.0.0");
    let with_token = |token: &str| {
        format!("{}?ref=v1.0.0", setup.source.replace("://", &format!("://me:{token}@")))
    };
    assert_eq!(probes(&setup, &with_token("old"), &[]), 1);
    let source = with_token("new");
    assert_eq!(probes(&setup, &source, &["--refresh"]), 1);
    age(&setup, 23);
    assert_eq!(probes(&setup, &source, &[]), 0);
    age(&setup, 1);
    assert_eq!([probes(&setup, &source, &[]), probes(&setup, &source, &[])], [1, 0]);

    setup.server.take_requests();
    setup.world.run(["probe", &source]).success();
    assert!(!setup.server.requests().is_empty());
}

#[test]
fn a_record_from_the_future_is_not_trusted() {
    let (setup, versions) = (Setup::new(), std::sync::Mutex::new(0..));
    let site =
        Server::http(move |_| Reply::ok(versions.lock().unwrap().next().unwrap().to_string()));
    setup.world.get(&site.url("/version"), "first").success();
    age(&setup, -1);
    setup.world.get_with(&site.url("/version"), "second", &["--probe-ttl=9h"]).success();
    assert_ne!(setup.version("first"), setup.version("second"));
}

#[test]
fn probe_ttl_covers_branches() {
    let setup = Setup::new();
    assert_eq!(probes(&setup, &setup.source, &[]), 1);
    setup.push("2");
    assert_eq!(
        (probes(&setup, &setup.source, &["--probe-ttl=2h"]), setup.version("out")),
        (0, "1".into())
    );
    age(&setup, 2);
    assert_eq!(
        (probes(&setup, &setup.source, &["--probe-ttl=2h"]), setup.version("out")),
        (1, "2".into())
    );
}

#[test]
fn offline_takes_records_of_any_age_for_every_getter() {
    let setup = Setup::new();
    let archive = tar::tarball(&[("version", "1")]);
    let site = Server::http(move |request| match request.path() {
        "/tagged.tgz" => Reply::ok(archive.clone()).header("etag", "\"1\""),
        _ => Reply::ok(archive.clone()),
    });
    let short = format!("{}?ref={}", setup.source, &setup.repo.rev_parse("HEAD")[..10]);
    let sources =
        [setup.source.clone(), short, site.url("/tagged.tgz"), site.url("/no-validator.tgz")];
    for source in &sources {
        setup.world.get(source, "online").success();
    }
    age(&setup, 10_000);
    let connections = || setup.server.connections() + site.connections();
    let before = connections();

    for (index, source) in sources.iter().enumerate() {
        let dest = format!("offline-{index}");
        assert_eq!(
            setup.world.get_with(source, &dest, &["--offline"]).json()["cache"],
            "hit",
            "{source}"
        );
        assert_eq!(setup.version(&dest), "1");
    }
    setup
        .world
        .run(["probe", "--offline", &setup.source])
        .success()
        .stdout_has(&setup.repo.rev_parse("HEAD"));
    assert_eq!(connections(), before);
}

#[test]
fn offline_finds_an_old_commit_in_the_bare_repository() {
    let setup = Setup::new();
    let first = setup.repo.rev_parse("HEAD");
    setup.push("2");
    setup.world.get_with(&setup.source, "new", &["--clone-depth=-1"]).success();
    let before = setup.server.connections();
    setup.world.get_with(&format!("{}?ref={first}", setup.source), "old", &["--offline"]).success();
    assert_eq!((setup.version("old"), setup.server.connections()), ("1".into(), before));
}

#[test]
fn offline_lists_all_that_is_missing() {
    let setup = Setup::new();
    setup.world.get(&setup.source, "warm").success();
    let before = setup.server.connections();
    let pinned = format!("$?ref={}", setup.push("2"));
    setup.manifest(&[
        ("held", "$"),
        ("name", "$?ref=other"),
        ("pinned", &pinned),
        ("web", &setup.server.url("/x.zip")),
    ]);

    let outcome = setup.sync(&["--offline"]);
    outcome.failure(3).stderr_has("3 of 4 targets failed: name, pinned, web").never_says("warning");
    assert_eq!((setup.version("held"), setup.server.connections()), ("1".into(), before));
}

#[test]
fn a_signed_redirect_works_offline_and_is_not_stored() {
    let setup = Setup::new();
    let archive = tar::tarball(&[("top/version", "1")]);
    let site = Server::http(move |request| match request.path() {
        "/module/" => Reply::status(204).header("x-terraform-get", "/x.tgz//top?sig=hunter2"),
        _ => Reply::ok(archive.clone()).header("etag", "\"1\""),
    });
    setup.world.get(&site.url("/module/"), "online").success().never_says("hunter2");
    site.stop();
    assert_eq!(
        setup.world.get_with(&site.url("/module/"), "offline", &["--offline"]).json()["cache"],
        "hit"
    );
    assert_eq!(setup.version("offline"), "1");
    setup.world.assert_not_stored("hunter2", &[]);
}
