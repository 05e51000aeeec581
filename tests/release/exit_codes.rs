//! Exit codes.

use cas_testkit::{Gate, Outcome, Reply, Server};
use rustix::process::{Pid, Signal, kill_process};

use crate::world;

#[test]
fn each_kind_of_failure_keeps_its_code() {
    let server = Server::http(|request| match request.path() {
        "/file" => Reply::ok("content"),
        "/private" => Reply::status(401),
        _ => Reply::not_found(),
    });
    let world = world();
    world.write("source/a", "theirs");
    world.write("occupied/a", "mine");
    world.write("cas.toml", "[sources]\nout = './source'");
    world.write("nothing.toml", "sources.allow = []");
    world.write("small.toml", "limits.bytes = '1B'");
    world.write("wrong.toml", "no-such-key = 1");
    cas_testkit::symlink(world.path("escaping/link"), "../source");
    for (code, line) in [
        (0, "get URL/file fetched"),
        (1, "get URL/absent out"),
        (1, "get URL/private out"),
        (1, "get ./source occupied"),
        (1, "status"),
        (2, "get"),
        (2, "get not-an-address out"),
        (2, "get ./source out --policy=wrong.toml"),
        (3, "get URL/other out --offline"),
        (4, "get URL/file out --policy=nothing.toml"),
        (4, "get ./source out --policy=small.toml"),
        (4, "get ./escaping out"),
        (5, "get URL/file?checksum=md5:00000000000000000000000000000000 out"),
        (5, "sync --locked"),
        (5, "store import cas.toml"),
    ] {
        world.run(line.replace("URL", &server.url("")).split(' ')).failure(code);
    }
}

#[test]
fn of_several_failures_the_highest_code_is_used() {
    let (world, server) = (world(), Server::http(|_| Reply::not_found()));
    cas_testkit::symlink(world.path("escaping/link"), "/");
    let absent = server.url("/absent");
    world.write("cas.toml", format!("[sources]\na = '{absent}'\nb = './escaping'\nc = '{absent}'"));
    world.run(["sync"]).failure(4);
}

#[test]
fn each_signal_keeps_its_code() {
    for (signal, code) in [(Signal::HUP, 129), (Signal::INT, 130), (Signal::TERM, 143)] {
        let (world, gate) = (world(), Gate::new());
        let held = gate.clone();
        let server = Server::http(move |_| Reply::ok("content").held(&held));
        let process = Outcome::spawn(&mut world.cas(["get", &server.url("/file"), "out"]));
        gate.wait_for(1);
        kill_process(Pid::from_child(&process), signal).unwrap();
        Outcome::wait(process).failure(code);
        gate.open();
    }
}
