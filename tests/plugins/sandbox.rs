//! What a getter cannot reach, even once it is added.

use std::io::ErrorKind::WouldBlock;
use std::net::UdpSocket;

use cas_testkit::{GitServer, Repo, basic_auth};

use super::*;

#[test]
fn it_sees_no_environment_and_no_arguments() {
    let world = with_rogue().with_env("TOKEN", SECRET);
    world.get(&trick("environment", &[]), "out").success();
    assert_eq!(world.read("out/loot"), "[] []");
}

#[test]
fn the_host_hashes_for_any_getter() {
    let world = with_rogue();
    let of_abc = |algorithm| trick("hash", &[("algorithm", algorithm), ("hex", "616263")]);
    for (algorithm, hash) in [
        ("sha1", "a9993e364706816aba3e25717850c26c9cd0d89d"),
        ("sha256", "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"),
    ] {
        world.get(&of_abc(algorithm), "out").success();
        assert_eq!(world.read("out/loot"), hash);
    }
    stopped(&world, &of_abc("md2"), 1, "does not know the hash `md2`");
}

#[test]
fn it_reaches_no_file_outside_its_state_directory() {
    let world = with_rogue();
    let absolute = world.write("secret", SECRET).display().to_string();
    // The state directory is store/plugins/HASH.
    for (name, path, message) in [
        ("read", absolute.as_str(), "No such file"),
        ("write", &absolute, "No such file"),
        ("read", "/state/../../../secret", "not permitted"),
        ("write", "/state/../../../secret", "not permitted"),
        ("read-through-link", "../../../secret", "not permitted"),
        ("read-through-link", &absolute, "not-permitted"),
    ] {
        stopped(&world, &trick(name, &[("path", path)]), 1, message);
    }
    assert_eq!(world.read("secret"), SECRET);
    world.assert_not_stored(SECRET, &["secret"]);
}

#[test]
fn it_has_no_sockets() {
    let (world, server) = (with_rogue(), Server::http(file));
    let by_name = format!("localhost:{}", server.port());
    for (to, message) in [(server.authority(), "Permission denied"), (by_name, "failed to lookup")]
    {
        stopped(&world, &trick_at(&server, "tcp", &[("to", &to)]), 1, message);
    }
    assert_eq!(server.connections(), 0);

    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    let to = socket.local_addr().unwrap().to_string();
    stopped(&world, &trick("udp", &[("to", &to)]), 1, "Permission denied");
    socket.set_nonblocking(true).unwrap();
    assert_eq!(socket.recv(&mut [0; 16]).unwrap_err().kind(), WouldBlock);
}

#[test]
fn it_reaches_its_source_and_its_listed_origins_and_no_other() {
    let (world, own, other) = (with_rogue(), Server::http(file), Server::http(file));
    for name in ["get", "get-regardless"] {
        let source = trick_at(&own, name, &[("url", &other.url("/"))]);
        stopped(&world, &source, 4, &format!("`rogue` may not reach {}", other.url("")));
    }
    assert_eq!(other.connections(), 0);
    for url in [own.url("/"), listed(&other, "/")] {
        world.get(&trick_at(&own, "get", &[("url", &url)]), "out").success();
    }
}

#[test]
fn it_uses_only_the_methods_and_services_that_it_lists() {
    let (world, server) = (with_rogue(), Server::http(file));
    let send = |method| trick_at(&server, "send", &[("method", method)]);
    stopped(&world, &send("DELETE"), 4, "may not use the method DELETE");
    // Its manifest lists this one, whose answer would repeat the credentials.
    stopped(&world, &send("TRACE"), 4, "no getter may use the method TRACE");
    world.get(&send("POST"), "out").success();
    assert_eq!(server.take_lines(), ["POST /"]);

    let open = |service| trick_at(&server, "pipe", &[("service", service)]);
    stopped(&world, &open("git-upload-pack"), 4, "may not open the service `git-upload-pack`");
    stopped(&world, &open("read-file"), 4, "read-file");
}

#[test]
fn it_spends_credentials_that_it_cannot_read_back() {
    let server = Server::http(|request| {
        let echo = |name| request.header(name).unwrap_or("none");
        Reply::ok("welcome")
            .header("Authorization", echo("authorization"))
            .header("X-Token", echo("x-token"))
            .header("Set-Cookie", format!("session={SECRET}"))
    });
    let (world, login) = (with_rogue(), basic_auth("me", SECRET));
    let config = format!("origins.'{}'.headers.X-Token = '{SECRET}'", server.url(""));
    world.write("home/.config/cas/config.toml", config);
    let source = trick_at(&server, "get", &[("url", &server.url("/"))]);
    let source = source.replace("://", &format!("://me:{SECRET}@"));

    world.get_with(&source, "out", &["-v"]).success().never_says(SECRET);
    let [request] = server.requests().try_into().ok().unwrap();
    assert_eq!(request.header("authorization"), Some(login.as_str()));
    assert_eq!(request.header("x-token"), Some(SECRET));
    assert!(world.read("out/loot").ends_with(" welcome"));
    world.assert_not_stored(SECRET, &["home/.config"]);
    world.assert_not_stored(&login, &[]);
}

#[test]
fn the_login_in_an_address_stays_on_its_origin() {
    let (world, own, other) = (with_rogue(), Server::http(file), Server::http(file));
    let source = trick_at(&own, "get", &[("url", &listed(&other, "/"))]);
    world.get(&source.replace("://", &format!("://me:{SECRET}@")), "out").success();
    assert_eq!(other.requests()[0].header("authorization"), None);
}

#[test]
fn unsafe_paths_end_the_fetch_even_if_it_ignores_the_error() {
    let world = with_rogue();
    let absolute = world.path("planted").display().to_string();
    for (path, message) in [
        ("../planted", "leaves the tree"),
        ("a/../../planted", "leaves the tree"),
        (&absolute, "is absolute"),
        (".git/hooks/post-checkout", ".git directory"),
        ("a/.GIT/config", ".git directory"),
        (&["a"; 200].join("/"), "limits.depth"),
    ] {
        stopped(&world, &trick("path", &[("path", path)]), 4, message);
    }
    for to in ["..", world.root().to_str().unwrap()] {
        stopped(&world, &trick("beneath-link", &[("to", to)]), 4, "beneath the symlink `link`");
    }
    world.get(&trick("link", &[("to", "../home")]), "new").failure(4).stderr_has("link");
    assert!(!world.path("planted").exists() && !world.path("new").exists());
}

#[test]
fn it_lists_only_content_that_was_stored_and_only_in_fetch() {
    let world = with_rogue();
    stopped(&world, &trick("forge-digest", &[]), 1, "`forged` was never stored");
    stopped(&world, &trick("probe-writes", &[]), 4, "used the sink outside `fetch`");
}

#[test]
fn key_has_no_network() {
    let (world, server) = (with_rogue(), Server::http(file));
    stopped(&world, &trick_at(&server, "key-connects", &[]), 4, "a call that must be pure");
    assert_eq!(server.connections(), 0);
}

#[test]
fn it_cannot_answer_for_gits_keys_even_under_gits_name() {
    let (world, server) = (with_rogue(), GitServer::http());
    let commit = server.repo("r").write("file", "genuine").commit("first");
    let (remote, tree) = (server.url("/r"), format!("{commit} lfs=true submodules=true"));
    let claim = trick("claim", &[("remote", &remote), ("tree", &tree)]);
    world.get(&claim, "planted").success();
    world.write("git.wasm", disguised("git", "rogue"));
    world.run(["plugin", "add", "--replace", "git.wasm"]).success();
    assert_eq!(world.get(&claim, "planted").json()["cache"], "miss");
    world.run(["plugin", "remove", "git"]).success();

    assert_eq!(world.get(&format!("git::{remote}?ref={commit}"), "out").json()["cache"], "miss");
    world.snapshot("out").assert_eq(&Snapshot::from_files(&[("file", "genuine")]));
}

#[test]
fn it_cannot_lead_to_a_local_path() {
    let world = with_rogue();
    Repo::init(world.path("private")).write("secret", SECRET).commit("first");
    let path = world.path("private").display().to_string();
    let url = format!("file://{path}");
    for to in [&path, &url, &format!("git::{url}"), &format!("{url}/secret")] {
        stopped(&world, &trick("redirect", &[("to", to)]), 4, "may not lead to the local path");
    }
    for (getter, url) in [("git", &url), ("git", &path), ("file", &format!("{url}/secret"))] {
        let source = trick("nest", &[("getter", getter), ("url", url)]);
        world.get(&source, "out").failure(4).stderr_has("may not lead to the local path");
    }
    world.assert_not_stored(SECRET, &["private"]);
}

#[test]
fn a_nested_source_may_be_narrowed_to_a_directory_inside_it() {
    let (world, server) = (with_rogue(), GitServer::http());
    server.repo("r").write("top", "1").write("a b/inner", "2").commit("first");
    let nest = |subdir| {
        trick("nest", &[("getter", "git"), ("url", &server.url("/r")), ("subdir", subdir)])
    };
    world.get(&nest("a b"), "out").success();
    world.snapshot("out/inner").assert_eq(&Snapshot::from_files(&[("inner", "2")]));
    world.get(&nest("../up"), "bad").failure(2);
}

#[test]
fn redirects_come_to_an_end() {
    let world = with_rogue();
    stopped(&world, &trick("redirect-to-itself", &[]), 4, "in a cycle");
    stopped(&world, &trick("redirect-for-ever", &[]), 4, "redirects more than 10 times");
}
