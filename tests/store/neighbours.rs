//! A fetch that fails takes nothing from another that shares its files.

use std::thread;
use std::time::Duration;

use cas_testkit::{Gate, Outcome, Reply, Server, World, noise, tar};
use rustix::process::{Pid, Signal, kill_process};

use crate::{blob, world};

const SHARED: &str = "in both archives";

/// `a.tar` starts with a file that `b.tar` also has. It stops at `a`, and is damaged after that.
struct Archives {
    server: Server,
    a: Gate,
    b: Gate,
}

impl Archives {
    fn new(world: &World) -> Self {
        for archive in ["a", "b"] {
            world.write(format!("tmp/{archive}/0-shared"), SHARED);
        }
        for file in 100..300 {
            world.write(format!("tmp/a/{file}"), noise(file, 20_000));
        }
        let [mut first, second] = ["tmp/a", "tmp/b"].map(|from| tar::pack(world.path(from), &[]));
        first[3_500_000..].fill(b'x');
        let (a, b) = (Gate::new(), Gate::new());
        let gates = (a.clone(), b.clone());
        let server = Server::http(move |request| match (&*request.method, request.path()) {
            ("GET", "/a.tar") => Reply::ok(first.clone()).held_after(3_000_000, &gates.0),
            ("GET", _) => Reply::ok(second.clone()).header("ETag", "\"b\"").held(&gates.1),
            _ => Reply::status(405),
        });
        Self { server, a, b }
    }

    /// Lets `b.tar` come once the fetch of `a.tar` has stored the file that they share.
    fn serve_b_during_a(&self, world: &World) {
        self.a.wait_for(1);
        until("the shared file is stored", || blob(world, SHARED).exists());
        self.b.open();
    }
}

fn until(what: &str, holds: impl Fn() -> bool) {
    let mut polls = (0..30_000).inspect(|_| thread::sleep(Duration::from_millis(10)));
    assert!(polls.any(|_| holds()), "waited in vain until {what}");
}

fn assert_b_is_whole(world: &World, source: &str) {
    world.run(["store", "verify"]).success();
    world.get_with(source, "again", &["--offline"]).success();
    assert_eq!(world.read("again/0-shared"), SHARED);
}

#[test]
fn an_interrupted_fetch_leaves_the_files_that_another_process_has_used() {
    let world = world();
    let archives = Archives::new(&world);
    let [a, b] = ["/a.tar", "/b.tar"].map(|path| archives.server.url(path));
    let stalled = Outcome::spawn(&mut world.cas(["get", &a, "a"]));
    archives.serve_b_during_a(&world);
    world.get_with(&b, "b", &["--mutable"]).success();
    kill_process(Pid::from_child(&stalled), Signal::INT).unwrap();
    Outcome::wait(stalled).failure(130);
    archives.a.open();
    assert_b_is_whole(&world, &b);
}

#[test]
fn a_failed_fetch_leaves_the_files_that_another_target_of_the_sync_has_used() {
    let world = world();
    let archives = Archives::new(&world);
    let [a, b] = ["/a.tar", "/b.tar"].map(|path| archives.server.url(path));
    world.write("cas.toml", format!("[sources]\na = '{a}'\nb = '{b}'"));
    let sync = Outcome::spawn(&mut world.cas(["sync", "--mutable"]));
    archives.serve_b_during_a(&world);
    until("b is placed", || world.path("b").exists());
    archives.a.open();
    Outcome::wait(sync).failure(1).stderr_has("a.tar");
    assert_b_is_whole(&world, &b);
}
