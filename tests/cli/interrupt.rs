//! Ctrl-C.

use cas_testkit::{Gate, Outcome, Reply, Server, noise, tar};
use rustix::process::{Pid, Signal, kill_process};

use crate::world;

#[test]
fn an_interrupted_fetch_leaves_nothing_behind() {
    for (signal, code) in [(Signal::HUP, 129), (Signal::INT, 130), (Signal::TERM, 143)] {
        let world = world();
        for file in 0..100 {
            world.write(format!("tmp/src/{file}"), noise(file, 30_000));
        }
        let (archive, gate) = (tar::pack(world.path("tmp/src"), &[]), Gate::new());
        let held = gate.clone();
        let server = Server::http(move |request| match request.method.as_str() {
            "GET" => Reply::ok(archive.clone()).held_after(2_000_000, &held),
            _ => Reply::status(405),
        });
        let source = server.url("/x.tar");

        let process = Outcome::spawn(&mut world.cas(["get", &source, "deep/out"]));
        gate.wait_for(1);
        kill_process(Pid::from_child(&process), signal).unwrap();
        Outcome::wait(process).failure(code).never_says("panic");

        assert!(!world.path("deep").exists());
        let blobs = walkdir::WalkDir::new(world.store().join("blobs")).into_iter().flatten();
        assert_eq!(blobs.filter(|entry| entry.file_type().is_file()).count(), 0);
        gate.open();
        assert_eq!(world.get(&source, "deep/out").json()["files"], 100);
    }
}
