//! Every way to reach a repository, in both protocol versions and with both hashes.

use std::io::Read;
use std::net::TcpListener;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::{env, thread};

use cas_testkit::{Ca, GitDaemon, GitServer, Repo, World, git};

use crate::{
    assert_gets, bare, batches, both_versions, change, cloned, fsck, in_bare, sample, source, world,
};

/// Takes repositories under `root`, reached at `base`, through a first fetch, a later one, a tag,
/// an old commit, a short id, a wrong name, a batch, a sparse fetch and a submodule.
pub fn exercise(new_world: impl Fn() -> World, root: &Path, base: &str) {
    for (name, init) in [("sha1", Repo::init as fn(PathBuf) -> Repo), ("sha256", Repo::init_sha256)]
    {
        let (world, repo) = (new_world(), init(root.join(name)));
        let at = |query: &str| format!("git::{base}/{name}{query}");
        let (oldest, older) = (change(&repo, "oldest"), change(&repo, "older"));
        let tagged = change(&repo, "tagged");
        repo.annotated_tag("v1", "HEAD");
        let first = sample(&repo);
        assert_gets(&world, &at(""), &repo, &first);

        repo.write("one.bin", [&cas_testkit::noise(1, 20_000)[..], b"changed"].concat())
            .remove("empty");
        let second = repo.commit("second");
        for (query, commit) in [
            ("?ref=main".into(), &second),
            ("?ref=v1".into(), &tagged),
            (format!("?ref={older}"), &older),
            (format!("?ref={}", &oldest[..8]), &oldest),
        ] {
            assert_gets(&world, &at(&query), &repo, commit);
            fsck(&world);
        }
        world.get(&at("?ref=mian"), "none").failure(1).stderr_has("did you mean `main`?");

        let world = new_world();
        batches::project(&world, &format!("{base}/{name}"), &["v1".into(), "main".into()]);
        world.run(["sync"]).success().never_says("warning");
        world.snapshot("out/v1").assert_eq(&cloned(&repo, "v1"));
        world.snapshot("out/main").assert_eq(&cloned(&repo, "main"));
        assert_eq!(in_bare(&world, &["count-objects", "-v"]).matches("packs: 1").count(), 1);

        let world = new_world();
        repo.config("uploadpack.allowFilter", "true");
        repo.config("uploadpack.allowAnySHA1InWant", "true");
        world.get_with(&at("//deep"), "out", &["--sparse"]).success().never_says("warning");
        assert_eq!(
            [world.read("out/link"), world.read("out/er/naïve file.tf")],
            ["hello\n", "x = 1\n"]
        );
        assert!(!bare(&world).join("objects").exists(), "nothing was fetched whole");

        let parent = init(root.join(format!("{name}-parent")));
        let commit = parent.submodule("sub", &format!("../{name}"), &first).commit("parent");
        assert_gets(&new_world(), &at("-parent"), &parent, &commit);
    }
    new_world().get(&format!("git::{base}/absent"), "none").failure(1).stderr_has("help: ");
}

#[test]
fn http_v2() {
    let server = GitServer::http();
    exercise(world, server.root(), &server.url(""));
}

#[test]
fn http_v0() {
    let server = GitServer::v0();
    exercise(world, server.root(), &server.url(""));
}

#[test]
fn https() {
    let ca = Ca::new();
    let server = GitServer::https(&ca);
    exercise(|| world().trusting(&ca), server.root(), &server.url(""));
}

#[test]
fn daemon_v2() {
    let host = world();
    let daemon = GitDaemon::start(host.root());
    exercise(world, host.root(), &daemon.url(""));
}

/// `git daemon` cannot be held to version 0, so this does its part and hands over to `upload-pack`.
#[test]
fn daemon_v0() {
    let host = world();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (base, root) =
        (format!("git://{}", listener.local_addr().unwrap()), host.root().to_owned());
    thread::spawn(move || {
        for mut socket in listener.incoming().map(Result::unwrap) {
            let mut read = |length| {
                let mut bytes = vec![0; length];
                socket.read_exact(&mut bytes).unwrap();
                String::from_utf8(bytes).unwrap()
            };
            let length = usize::from_str_radix(&read(4), 16).unwrap();
            let request = read(length - 4);
            let path =
                request.strip_prefix("git-upload-pack /").unwrap().split('\0').next().unwrap();
            let socket = OwnedFd::from(socket);
            let mut upload = git(&root);
            upload.args(["upload-pack", path]).stdin(socket.try_clone().unwrap()).stdout(socket);
            upload.stderr(std::process::Stdio::null()).status().unwrap();
        }
    });
    exercise(world, host.root(), &base);
}

/// A stand-in for ssh that runs `prelude` and then the remote command, here.
pub fn ssh_world(prelude: &str) -> World {
    let world = world();
    let ssh = format!("#!/bin/sh\n{prelude}\nfor command; do :; done\nexec sh -c \"$command\"\n");
    let ssh = world.write_executable("bin/ssh", ssh);
    world.with_env("GIT_SSH_COMMAND", ssh)
}

#[test]
fn ssh_v2() {
    let host = world();
    let base = format!("ssh://git@127.0.0.1{}", host.root().display());
    exercise(|| ssh_world(r#"[ "$GIT_PROTOCOL" = version=2 ] || exit 9"#), host.root(), &base);
}

#[test]
fn scp_style_v0() {
    let host = world();
    let prelude = format!("unset GIT_PROTOCOL; cd '{}'", host.root().display());
    exercise(|| ssh_world(&prelude), &host.path("team"), "git@127.0.0.1:team");
}

#[test]
fn file_v2() {
    let host = world();
    exercise(world, host.root(), &format!("file://{}", host.root().display()));
}

#[test]
fn local_path_v0() {
    let host = world();
    let path = env::var("PATH").unwrap();
    host.write_executable(
        "bin/git",
        format!("#!/bin/sh\nunset GIT_PROTOCOL\nPATH='{path}' exec git \"$@\"\n"),
    );
    let path = format!("{}:{path}", host.path("bin").display());
    exercise(|| world().with_env("PATH", &path), host.root(), host.root().to_str().unwrap());
}

#[test]
fn a_relative_path_gives_the_commit_and_not_the_work_tree() {
    let world = world();
    let repo = Repo::init(world.path("my repo"));
    let commit = sample(&repo);
    repo.write("README.md", "not committed");
    assert_gets(&world, "git::./my repo", &repo, &commit);
}

#[test]
fn http_needs_no_git_on_the_path() {
    let (world, server) = (world().with_env("PATH", ""), GitServer::http());
    let repo = server.repo("r");
    let commit = sample(&repo);
    assert_gets(&world, &source(&server, "main"), &repo, &commit);
}

#[test]
fn no_more_requests_than_git_makes() {
    for server in both_versions() {
        let (world, repo) = (world(), server.repo("r"));
        sample(&repo);
        let by_git = |arguments: &[&str]| {
            cas_testkit::stdout_of(git(world.root()).args(arguments).arg(server.url("/r")), b"");
            server.take_lines().len()
        };
        let (clone, ls_remote) = (by_git(&["clone", "--depth=1"]), by_git(&["ls-remote"]));

        assert_eq!(world.get(&source(&server, "main"), "cold").json()["cache"], "miss");
        assert!(server.take_lines().len() <= clone);
        assert_eq!(world.get(&source(&server, "main"), "warm").json()["cache"], "hit");
        assert_eq!(server.take_lines().len(), ls_remote);
        world.snapshot("warm").assert_eq(&cloned(&repo, "main"));
    }
}
