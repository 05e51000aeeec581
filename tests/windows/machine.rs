//! Folders, other processes, and the programs that `cas` starts.

use cas_testkit::{Ca, Gate, GitServer, Outcome, Reply, Server, basic_auth, tar, wants_pack};
use rustix::process::{Pid, Signal, kill_process};

use crate::Pc;

#[test]
#[ignore = "needs Wine: run cargo xtask wine"]
fn the_store_is_in_local_application_data() {
    let pc = Pc::new();
    let mut info = pc.world.cas(["store", "info"]);
    let info = Outcome::of(info.env_remove("HOME").env_remove("CAS_STORE"));
    info.success().stdout_has(r"AppData\Local\cas\cache");
}

#[test]
#[ignore = "needs Wine: run cargo xtask wine"]
fn a_second_process_waits_for_the_first() {
    let (mut pc, gate) = (Pc::new(), Gate::new());
    let held = gate.clone();
    pc.server = GitServer::wrapped(None, move |backend, request| {
        let reply = backend.handle(request);
        if wants_pack(request) { reply.held(&held) } else { reply }
    });
    pc.repo = pc.server.repo("r.git");
    let source = pc.release(&[("a", "1")]);
    let first = Outcome::spawn(&mut pc.world.cas(["get", &source, "out"]));
    gate.wait_for(1);
    let mut second = Outcome::spawn(&mut pc.world.cas(["get", &source, "out"]));
    Outcome::await_stderr(&mut second, "another process");
    gate.open();
    for process in [first, second] {
        Outcome::wait(process).success();
    }
    assert_eq!(pc.server.fetches(), 1);
    pc.assert_holds("out", &[("a", "1")]);
}

#[test]
#[ignore = "needs Wine: run cargo xtask wine"]
fn ctrl_c_leaves_nothing_behind() {
    let (pc, gate) = (Pc::new(), Gate::new());
    let (archive, held) = (tar::tarball(&[("a", "1")]), gate.clone());
    let server = Server::http(move |_| Reply::ok(archive.clone()).held(&held));
    let process = Outcome::spawn(&mut pc.world.cas(["get", &server.url("/x.tar.gz"), "deep/out"]));
    gate.wait_for(1);
    kill_process(Pid::from_child(&process), Signal::INT).unwrap();
    Outcome::wait(process).failure(130);
    assert!(!pc.world.path("deep").exists());
}

#[test]
#[ignore = "needs Wine: run cargo xtask wine"]
fn a_credential_helper_may_be_a_batch_file() {
    let (mut pc, ca) = (Pc::new(), Ca::new());
    pc.world = pc.world.trusting(&ca);
    let registry = Server::https(&ca, |request| match request.header("authorization") {
        Some(login) if login == basic_auth("me", "s3cret") => Reply::not_found(),
        _ => Reply::status(401).header("WWW-Authenticate", "Basic realm=\"r\""),
    });
    pc.world.write("home/.docker/config.json", r#"{"credsStore": "mine"}"#);
    let answer = r#"@echo {"Username": "me", "Secret": "s3cret"}"#;
    pc.world.write("bin/docker-credential-mine.cmd", answer);
    let path = pc.spelled("bin");
    pc.world.set_env("WINEPATH", path);
    let source = format!("oci://{}/m?tag=v1", registry.authority());
    pc.world.get(&source, "out").failure(1).never_says("s3cret");
    assert!(registry.requests().iter().any(|it| it.status == 404));
}

#[test]
#[ignore = "needs Wine: run cargo xtask wine"]
fn ssh_is_found_on_the_path() {
    let mut pc = Pc::new();
    pc.world.write("bin/ssh.cmd", "@echo %* > asked\r\n@echo no such key 1>&2\r\n@exit 255\r\n");
    let path = pc.spelled("bin");
    pc.world.set_env("WINEPATH", path);
    pc.world.get("git::ssh://me@127.0.0.1:2222/r.git", "out").stderr_has("no such key");
    let asked = pc.world.read("asked");
    assert!(
        ["-p 2222", "me@127.0.0.1", "git-upload-pack"].iter().all(|it| asked.contains(it)),
        "{asked}"
    );
}
