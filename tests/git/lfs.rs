//! Git LFS, against a small server for the batch API.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use cas_testkit::{GitServer, Reply, Repo, Request, noise};
use serde_json::{Value, json};

use crate::{change, checksum, source, world};

pub const RULE: &str = "*.bin filter=lfs diff=lfs merge=lfs -text\n";

/// LFS objects by id, and the handler that serves them.
#[derive(Clone, Default)]
pub struct Objects(Arc<Mutex<HashMap<String, Vec<u8>>>>);

impl Objects {
    /// Keeps `content`, and returns its pointer.
    pub fn add(&self, content: impl AsRef<[u8]>) -> String {
        let (content, oid) = (content.as_ref(), checksum("sha256sum", content.as_ref()));
        self.0.lock().unwrap().insert(oid.clone(), content.into());
        format!(
            "version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize {}\n",
            content.len()
        )
    }

    /// Serves repositories, and these objects for each of them.
    pub fn server(&self) -> GitServer {
        let objects = self.clone();
        GitServer::wrapped(None, move |backend, request| {
            objects.handle(request).unwrap_or_else(|| backend.handle(request))
        })
    }

    pub fn handle(&self, request: &Request) -> Option<Reply> {
        let objects = self.0.lock().unwrap();
        if let Some(oid) = request.path().strip_prefix("/content/") {
            let is_granted = request.header("authorization") == Some("Token gr4nt")
                && objects[oid] != b"withheld";
            return Some(if is_granted {
                Reply::ok(objects[oid].clone())
            } else {
                Reply::status(403)
            });
        }
        request.path().strip_suffix("/objects/batch")?;
        let asked: Value = serde_json::from_slice(&request.body).unwrap();
        assert_eq!(asked["operation"], "download");
        let answer = |object: &Value| {
            let (mut answer, oid) = (object.clone(), object["oid"].as_str().unwrap());
            let href =
                format!("http://{}/content/{oid}?sig=gr4nt", request.header("host").unwrap());
            if objects.contains_key(oid) {
                answer["actions"] =
                    json!({"download": {"href": href, "header": {"Authorization": "Token gr4nt"}}});
            } else {
                answer["error"] = json!({"code": 404, "message": "Object does not exist"});
            }
            answer
        };
        let answers: Vec<_> =
            asked["objects"].as_array().unwrap().iter().rev().map(answer).collect();
        let body = json!({"objects": answers}).to_string();
        Some(Reply::ok(body).header("content-type", "application/vnd.git-lfs+json"))
    }
}

/// The LFS requests since the last call.
fn lfs_requests(server: &GitServer) -> Vec<String> {
    server.take_lines().into_iter().filter(|line| !line.contains("git-upload-pack")).collect()
}

#[test]
fn pointers_become_their_content_and_are_downloaded_once() {
    let objects = Objects::default();
    let (world, server) = (world(), objects.server());
    let repo = server.repo("r");
    let (content, pointer) = (noise(1, 700_000), objects.add(noise(1, 700_000)));
    repo.write(".gitattributes", RULE).write("a.bin", &pointer).executable("copy.bin", &pointer);
    repo.write("not-tracked.txt", &pointer).write("not-a-pointer.bin", "plain").commit("first");

    world.get(&source(&server, "main"), "out").success();
    for (name, expected) in [
        ("a.bin", &content[..]),
        ("copy.bin", &content),
        ("not-tracked.txt", pointer.as_bytes()),
        ("not-a-pointer.bin", b"plain"),
    ] {
        assert!(std::fs::read(world.path("out").join(name)).unwrap() == expected, "{name}");
    }
    let requests = lfs_requests(&server);
    assert_eq!((&*requests[0], requests.len()), ("POST /r.git/info/lfs/objects/batch", 2));
    world.assert_not_stored("gr4nt", &[]);

    change(&repo, "second");
    assert!(world.get(&source(&server, "main"), "next").json()["bytes"].as_u64() > Some(1_400_000));
    assert_eq!(lfs_requests(&server), [""; 0]);
}

#[test]
fn many_files_go_in_batches() {
    let objects = Objects::default();
    let (world, server) = (world(), objects.server());
    let repo = server.repo("r");
    for n in 0..101 {
        repo.write(format!("{n}.bin"), objects.add(n.to_string()));
    }
    repo.write(".gitattributes", RULE).commit("many");
    world.get(&source(&server, "main"), "out").success();
    (0..101).for_each(|n| assert_eq!(world.read(format!("out/{n}.bin")), n.to_string()));
    assert_eq!(lfs_requests(&server).len(), 101 + 2);
}

#[test]
fn lfs_false_keeps_the_pointers_in_submodules_too() {
    let objects = Objects::default();
    let (world, server) = (world(), objects.server());
    let pointer = objects.add("content");
    let pinned =
        server.repo("sub").write(".gitattributes", RULE).write("a.bin", &pointer).commit("sub");
    let repo = server.repo("r");
    repo.write(".gitattributes", RULE)
        .write("a.bin", &pointer)
        .submodule("sub", "../sub", &pinned)
        .commit("parent");

    for (name, expected, requests) in
        [("main&lfs=false", &*pointer, 0), ("main", "content", 4), ("main&lfs=false", &pointer, 0)]
    {
        world.get(&source(&server, name), "out").success();
        assert_eq!([world.read("out/a.bin"), world.read("out/sub/a.bin")], [expected; 2]);
        assert_eq!(lfs_requests(&server).len(), requests);
    }
}

#[test]
fn wrong_or_absent_content_is_an_error() {
    let objects = Objects::default();
    let (world, server) = (world(), objects.server());
    server
        .repo("r")
        .write(".gitattributes", RULE)
        .write("a.bin", objects.add("content"))
        .commit("first");
    let oid = checksum("sha256sum", b"content");
    let serve = |content: &str| objects.0.lock().unwrap().insert(oid.clone(), content.into());
    for wrong in ["c0ntent", "conten", "content and more"] {
        serve(wrong);
        world.get(&source(&server, "main"), "out").failure(5).stderr_has("`a.bin`");
    }
    serve("withheld");
    world.get(&source(&server, "main"), "out").failure(1).stderr_has("403").never_says("gr4nt");
    objects.0.lock().unwrap().clear();
    world
        .get(&source(&server, "main"), "out")
        .failure(1)
        .stderr_has("Object does not exist")
        .stderr_has("lfs=false");
    serve("content");
    world.get(&source(&server, "main"), "out").success();
    assert_eq!((&*world.read("out/a.bin"), server.fetches()), ("content", 1));
}

#[test]
fn a_local_repository_has_lfs_only_through_lfsconfig() {
    let objects = Objects::default();
    let (world, server) = (world(), objects.server());
    let repo = Repo::init(world.path("repo"));
    repo.write(".gitattributes", RULE).write("a.bin", objects.add("content")).commit("first");
    world
        .get("git::./repo", "out")
        .failure(1)
        .stderr_has("not supported for a local repository")
        .stderr_has("lfs=false");

    repo.write(".lfsconfig", format!("[lfs]\nurl = {}\n", server.url("/elsewhere")))
        .commit("second");
    world.get("git::./repo", "out").success();
    assert_eq!(world.read("out/a.bin"), "content");
    assert_eq!(lfs_requests(&server)[0], "POST /elsewhere/objects/batch");
}
