//! The servers and oracles do what the other suites rely on, with git as the client.

use std::io::{Read, Write};
use std::net::TcpStream;

use cas_testkit::{
    Ca, Gate, GitDaemon, GitServer, Outcome, Reply, Server, World, assert_same_tree, noise, tar,
};

fn clone(world: &World, url: &str, dest: &str) {
    Outcome::of(world.command("git").args(["clone", "--recurse-submodules", url, dest])).success();
}

fn send(server: &Server, request: &str) -> TcpStream {
    let mut stream = TcpStream::connect(server.authority()).unwrap();
    stream.write_all(request.as_bytes()).unwrap();
    stream
}

fn rest(mut stream: TcpStream) -> String {
    let mut text = String::new();
    stream.read_to_string(&mut text).unwrap();
    text
}

#[test]
fn git_clones_from_every_server() {
    let ca = Ca::new();
    for server in [GitServer::http(), GitServer::v0(), GitServer::https(&ca)] {
        let world = World::new("git").trusting(&ca);
        let repo = server.repo("a.git");
        repo.write("d/big", noise(1, 300_000)).executable("run", "x").symlink("link", "d/big");
        repo.commit("one");
        clone(&world, &server.url("/a.git"), "http");
        assert_same_tree(world.path("http"), repo.path());
        assert_eq!((server.probes(), server.fetches()), (1, 1));
        assert!(server.bytes_sent() > 300_000);

        let daemon = GitDaemon::start(server.root());
        clone(&world, &daemon.url("/a.git"), "daemon");
        assert_same_tree(world.path("daemon"), repo.path());
    }
}

#[test]
fn submodules_and_compressed_requests_are_served() {
    let (world, server) = (World::new("git"), GitServer::http());
    let commit = server.repo("sub").write("f", "inner").commit("one");
    let top = server.repo("top");
    top.submodule("m", "../sub", &commit).commit("one");
    // git compresses a request only once it is long.
    for index in 0..30 {
        top.branch(&format!("b{index}")).commit("more");
    }
    clone(&world, &server.url("/top"), "out");
    assert_eq!(world.read("out/m/f"), "inner");
    assert!(server.requests().iter().any(|request| request.header("content-encoding").is_some()));
}

#[test]
fn one_connection_carries_a_chunked_request_and_then_a_reply_cut_short() {
    let server = Server::http(|request| match request.path() {
        "/echo" => Reply::ok(request.body.clone()),
        _ => Reply::ok("abcdef").cut_after(2),
    });
    let requests = "POST /echo HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n\
        1\r\nh\r\n1\r\ni\r\n0\r\n\r\nGET /cut?q HTTP/1.1\r\n\r\n";
    assert_eq!(
        rest(send(&server, requests)),
        "HTTP/1.1 200 \r\nContent-Length: 2\r\n\r\nhiHTTP/1.1 200 \r\nContent-Length: 6\r\n\r\nab"
    );
    assert_eq!((server.connections(), server.bytes_sent()), (1, 4));
    assert_eq!(server.take_lines(), ["POST /echo", "GET /cut?q"]);
}

#[test]
fn a_gate_holds_the_rest_of_a_body() {
    let gate = Gate::new();
    let held = gate.clone();
    let server = Server::http(move |_| Reply::ok("abcdef").held_after(2, &held));
    let stream = send(&server, "GET / HTTP/1.1\r\nConnection: close\r\n\r\n");
    gate.wait_for(1);
    assert_eq!(server.bytes_sent(), 2);
    gate.open();
    assert!(rest(stream).ends_with("abcdef"));
}

#[test]
fn a_snapshot_shows_all_that_tar_keeps() {
    let world = World::new("tar");
    world.write_executable("in/bin/run", "x");
    world.write("in/empty/.git/HEAD", "ignored");
    cas_testkit::symlink(world.path("in/link"), "gone");
    tar::unpack(&tar::gzip(&tar::pack(world.path("in"), &[])), world.path("out"));
    assert_eq!(
        world.snapshot("out").to_string(),
        "bin/run: executable \"x\"\nempty: empty directory\nlink: link to gone\n"
    );
    assert_eq!(cas_testkit::files_containing(world.path("out"), "ignored").len(), 1);
}

#[test]
fn ports_and_temporary_paths_are_masked() {
    let outcome = World::new("sh").run(["-c", "echo $HOME; echo 127.0.0.1:1234 >&2; exit 3"]);
    let expected = "exit code: 3\n--- stdout\n[TMP]/home\n--- stderr\n127.0.0.1:[PORT]\n";
    assert_eq!(outcome.to_string(), expected);
}
