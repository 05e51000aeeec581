//! Projects with very many hosts or targets.

use cas_testkit::{Gate, Outcome, Reply, Server};
use rustix::process::{Pid, Signal, kill_process};

use crate::Setup;

#[test]
fn three_hundred_hosts_need_few_open_files() {
    let serve = |_| Server::http(|_| Reply::ok("1").header("etag", "\"1\""));
    let hosts: Vec<_> = (0..300).map(serve).collect();
    let target = |host: &Server| (format!("units/{}", host.port()), host.url("/file.txt"));
    let targets: Vec<_> = hosts.iter().map(target).collect();
    // The soft limit alone, which a process may raise, and then the hard one too.
    for limit in ["ulimit -Sn 256", "ulimit -n 256"] {
        let setup = Setup::new();
        setup.manifest(&targets);
        setup.world.run_after(limit, &["sync", "-q"]).success();
        assert_eq!(setup.world.read("cas.lock").matches("tree = ").count(), hosts.len());
        assert_eq!(setup.world.snapshot("units").paths().len(), hosts.len());
    }
}

/// What makes a stop slow is work that was begun for every target and must be undone. `-v` has a
/// line for each target that was begun.
#[test]
fn a_signal_finds_only_a_few_of_many_targets_begun() {
    const TARGETS: usize = 10_000;
    let (setup, gate) = (Setup::new(), Gate::new());
    let held = gate.clone();
    let site = Server::http(move |_| Reply::not_found().held(&held));
    let target = |index| (format!("units/{index}"), site.url("/x.tgz"));
    setup.manifest(&(0..TARGETS).map(target).collect::<Vec<_>>());

    let sync = Outcome::spawn(&mut setup.world.cas(["sync", "-v"]));
    gate.wait_for(1);
    kill_process(Pid::from_child(&sync), Signal::TERM).unwrap();
    let stopped = Outcome::wait(sync);
    gate.open();
    assert_eq!(stopped.code, 143);
    let lines = stopped.stderr.matches("x.tgz").count();
    assert!((1..TARGETS / 2).contains(&lines), "{lines} lines name the source");
    assert!(!setup.world.path("units").exists() && !setup.world.path("cas.lock").exists());
}
