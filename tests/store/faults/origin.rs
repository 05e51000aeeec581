//! The server of the fault test, which can cut its connections.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use cas_testkit::{GitBackend, GitServer, Reply, Repo, Request, Snapshot, noise, tar, write};
use fastrand::Rng;

use crate::world;

pub const VERSIONS: usize = 6;

/// A repository and archives, with the same files in each version.
pub struct Origin {
    server: GitServer,
    repo: Repo,
    pub versions: Vec<Version>,
    served: Arc<Mutex<Served>>,
}

pub struct Version {
    commit: String,
    pub files: Snapshot,
    /// As a lock file has it.
    pub digest: String,
}

#[derive(Default)]
struct Served {
    archives: Vec<Vec<u8>>,
    latest: usize,
    /// Git's answers, since running it for each request would take much of the test's time.
    answers: HashMap<Question, Reply>,
    storm: Option<Storm>,
}

#[derive(PartialEq, Eq, Hash)]
struct Question {
    latest: usize,
    target: String,
    body: Vec<u8>,
}

/// It picks connections to cut.
struct Storm {
    rng: Rng,
    cuts: u64,
}

impl Origin {
    pub fn new() -> Self {
        let served = Arc::new(Mutex::new(Served::default()));
        let shared = served.clone();
        let server = GitServer::wrapped(None, move |git, request| {
            shared.lock().unwrap().reply(git, request)
        });
        let (repo, world) = (server.repo("r.git"), world());
        let publish = |version| {
            write_version(&repo, version);
            let commit = repo.commit("next");
            repo.tag(&format!("v{version}.0.0"));
            let archive = tar::gzip(&tar::pack(repo.path(), &["--exclude=.git"]));
            served.lock().unwrap().archives.push(archive);
            let placed = world.get(repo.path().to_str().unwrap(), &format!("v{version}")).json();
            let digest = placed["tree"].as_str().unwrap().into();
            Version { commit, files: Snapshot::of(repo.path()), digest }
        };
        let versions = (0..VERSIONS).map(publish).collect();
        Self { server, repo, versions, served }
    }

    pub fn url(&self, path: &str) -> String {
        self.server.url(path)
    }

    /// Points the branch and `latest.tar.gz` at a version.
    pub fn move_to(&self, version: usize) {
        let mut served = self.served.lock().unwrap();
        write(self.repo.path().join(".git/refs/heads/main"), &self.versions[version].commit);
        served.latest = version;
        // Over a long run the log would grow without bound.
        self.server.take_requests();
    }

    /// One of the addresses of a version.
    pub fn address(&self, version: usize, rng: &mut Rng) -> String {
        self.url(&match rng.u8(..3) {
            0 => format!("/r.git?ref=v{version}.0.0"),
            1 => format!("/r.git?ref={}", self.versions[version].commit),
            _ => format!("/{version}.tar.gz"),
        })
    }

    /// Cuts one connection in three from now on.
    pub fn start_storm(&self, rng: Rng) {
        self.served.lock().unwrap().storm = Some(Storm { rng, cuts: 0 });
    }

    /// Says how many connections were cut.
    pub fn end_storm(&self) -> u64 {
        self.served.lock().unwrap().storm.take().map_or(0, |storm| storm.cuts)
    }
}

impl Served {
    fn reply(&mut self, git: &GitBackend, request: &Request) -> Reply {
        let reply = match request.path().strip_suffix(".tar.gz") {
            Some(name) => {
                let version = name[1..].parse().unwrap_or(self.latest);
                Reply::ok(self.archives[version].clone()).header("ETag", format!("\"{version}\""))
            }
            None => {
                let (target, body) = (request.target.clone(), request.body.clone());
                let answer = self.answers.entry(Question { latest: self.latest, target, body });
                answer.or_insert_with(|| git.handle(request)).copy()
            }
        };
        match &mut self.storm {
            Some(storm) => storm.strike(reply),
            None => reply,
        }
    }
}

impl Storm {
    fn strike(&mut self, reply: Reply) -> Reply {
        if self.rng.u8(..3) > 0 {
            return reply;
        }
        self.cuts += 1;
        let mut length = 0;
        let reply = reply.map_body(|body| {
            length = body.len() as u64;
            body
        });
        if length == 0 { Reply::hang_up() } else { reply.cut_after(self.rng.u64(..length)) }
    }
}

/// From one version to the next, files change, come and go, and trade places with directories.
fn write_version(repo: &Repo, version: usize) {
    if version > 0 {
        repo.remove("shape").remove("link").remove(&format!("only-{}", version - 1));
    }
    for file in 0..40 {
        let age = version / (file % 4 + 1);
        let path = format!("d{}/f{file}", file % 5);
        repo.write(path, noise((file * 100 + age) as u64, 100 + file * 50));
    }
    repo.write(if version.is_multiple_of(2) { "shape" } else { "shape/inner" }, "shape")
        .write(format!("only-{version}/file"), "only")
        .write("empty", "")
        .executable("run", format!("echo {version}"))
        .symlink("link", format!("d{}", version % 5));
}
