//! Work is shared between targets and between processes, as counted at the server.

use std::io::{BufRead, BufReader};

use cas_testkit::{Gate, GitServer, Outcome, Reply, Server, tar};

use crate::Setup;

fn targets(count: usize, address: impl Fn(usize) -> String) -> Vec<(String, String)> {
    (0..count).map(|index| (format!("units/{index}"), address(index))).collect()
}

#[test]
fn two_hundred_targets_on_one_branch_make_one_probe_and_one_fetch() {
    let setup = Setup::new();
    setup.manifest(&targets(200, |index| {
        ["$?ref=main", "$//sub?ref=main", "$?depth=1&ref=main"][index % 3].into()
    }));
    assert_eq!(setup.sync(&["--json", "--jobs=1"]).success().json_lines().len(), 200);
    assert_eq!((setup.server.probes(), setup.server.fetches()), (1, 1));
    assert_eq!(setup.version("units/198"), "1");
}

#[test]
fn ten_tags_make_ten_fetches() {
    let setup = Setup::new();
    for tag in 0..10 {
        setup.push(&format!("tag {tag}"));
        setup.repo.tag(&format!("v1.0.{tag}"));
    }
    setup.manifest(&targets(200, |index| format!("$?ref=v1.0.{}", index % 10)));
    setup.sync(&[]).success().never_says("waiting");
    assert!(setup.server.probes() <= 10 && setup.server.fetches() <= 10);
    for index in 0..200 {
        assert_eq!(setup.version(&format!("units/{index}")), format!("tag {}", index % 10));
    }
}

#[test]
fn two_thousand_targets_need_few_open_files() {
    let setup = Setup::new();
    let site = Server::http(|request| Reply::ok(request.path()).header("etag", "\"1\""));
    setup.manifest(&targets(2000, |index| {
        if index < 300 { site.url(&format!("/{index}")) } else { "$".into() }
    }));
    for _ in ["cold", "locked"] {
        setup.world.run_after("ulimit -n 256", &["sync", "-q"]).success();
    }
    assert_eq!([setup.world.read("units/299/299"), setup.version("units/1999")], ["/299", "1"]);
}

fn run_sixteen(setup: &Setup, source: &str) {
    let spawn =
        |index| Outcome::spawn(&mut setup.world.cas(["get", source, &format!("out-{index}")]));
    for (index, process) in (0..16).map(spawn).collect::<Vec<_>>().into_iter().enumerate() {
        Outcome::wait(process).success();
        assert_eq!(setup.version(&format!("out-{index}")), "1");
    }
}

#[test]
fn sixteen_processes_on_one_cold_url_make_one_fetch() {
    let setup = Setup::new();
    run_sixteen(&setup, &setup.source);
    assert_eq!(setup.server.fetches(), 1);
}

#[test]
fn that_holds_even_where_the_server_gives_no_validator() {
    let (setup, probed) = (Setup::new(), Gate::new());
    let (gate, archive) = (probed.clone(), tar::tarball(&[("version", "1")]));
    let site = Server::http(move |request| match request.method.as_str() {
        "HEAD" => Reply::status(405).held(&gate),
        _ => Reply::ok(archive.clone()),
    });
    std::thread::scope(|scope| {
        scope.spawn(|| {
            probed.wait_for(16);
            probed.open();
        });
        run_sixteen(&setup, &site.url("/x.tgz"));
    });
    assert_eq!(site.requests().iter().filter(|request| request.method == "GET").count(), 1);
}

#[test]
fn a_process_that_waits_says_what_for() {
    let gate = Gate::new();
    let held = gate.clone();
    let setup = Setup::on(GitServer::wrapped(None, move |backend, request| {
        if String::from_utf8_lossy(&request.body).contains("command=fetch") {
            held.pass();
        }
        backend.handle(request)
    }));
    let first = Outcome::spawn(&mut setup.world.cas(["get", &setup.source, "first"]));
    gate.wait_for(1);
    let mut second =
        Outcome::spawn(&mut setup.world.cas(["get", "--json", &setup.source, "second"]));
    let mut said = String::new();
    BufReader::new(second.stderr.as_mut().unwrap()).read_line(&mut said).unwrap();
    assert_eq!(
        said.trim_end(),
        format!("waiting for another process that is fetching {}", setup.source)
    );

    gate.open();
    Outcome::wait(first).success();
    assert_eq!(Outcome::wait(second).json()["cache"], "hit");
}
