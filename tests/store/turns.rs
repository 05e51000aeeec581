//! gc gets its turn on a store that is never idle.

use std::process::Child;

use cas_testkit::{Gate, Outcome, Reply, Server, World, tar};

use crate::world;

/// A fetch that is held at the gate, and a gc that waits for it.
struct Queue {
    world: World,
    gate: Gate,
    fetch: Child,
    gc: Child,
    _server: Server,
}

impl Queue {
    fn new() -> Self {
        let (world, gate, archive) = (world(), Gate::new(), tar::tarball(&[("file", "text")]));
        let held = gate.clone();
        let server = Server::http(move |_| Reply::ok(archive.clone()).held_after(20, &held));
        let fetch = Outcome::spawn(&mut world.cas(["get", &server.url("/a.tgz"), "first"]));
        gate.wait_for(1);
        let mut gc = Outcome::spawn(&mut world.cas(["store", "gc", "--json", "--max-size=0"]));
        Outcome::await_stderr(&mut gc, "waiting for");
        world.write("src/other", "other");
        Self { world, gate, fetch, gc, _server: server }
    }
}

#[test]
fn a_run_that_starts_while_gc_waits_goes_after_it_and_says_so() {
    let queue = Queue::new();
    let mut late = Outcome::spawn(&mut queue.world.cas(["get", "./src", "late"]));
    Outcome::await_stderr(&mut late, "waiting for");
    assert!(!queue.world.path("late").exists());

    queue.gate.open();
    Outcome::wait(queue.fetch).success();
    assert_eq!(Outcome::wait(queue.gc).json()["trees"], 1, "only the first fetch came before gc");
    Outcome::wait(late).success();
    assert_eq!(queue.world.read("late/other"), "other");
}

#[test]
fn a_gc_that_is_killed_while_it_waits_holds_nobody_back() {
    let mut queue = Queue::new();
    queue.gc.kill().unwrap();
    Outcome::wait(queue.gc).failure(128 + 9);
    queue.world.get("./src", "late").success().never_says("waiting for");
    queue.gate.open();
    Outcome::wait(queue.fetch).success();
}
