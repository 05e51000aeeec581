//! Fetches, updates and gc at once, with kills, cut connections and damaged files.
//!
//! A round starts five processes on one store and does them harm. It then damages the store, runs
//! each fetch again, and compares every target with the files that were served. The seed fixes all
//! choices, but not how far a process has got when its signal comes.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use cas_testkit::{GitServer, Outcome, Reply, Repo, Snapshot, World, noise, tar};
use fastrand::Rng;

use crate::{files_in, world};

const VERSIONS: usize = 6;
const KILLED: i32 = 128 + 9;

#[test]
fn the_next_run_after_any_fault_gives_the_right_tree() {
    let setting = |name, default| env::var(name).map_or(default, |text| text.parse().unwrap());
    let (kills, seed) = (setting("FAULT_KILLS", 12), setting("FAULT_SEED", 1));
    let mut trial = Trial::new(seed);
    while trial.tally["kills"] < kills {
        trial.round();
    }
    let cuts = trial.origin.weather.lock().unwrap().cuts;
    println!("seed {seed}: {cuts} cut connections, {:?}", trial.tally);

    let world = &trial.world;
    world.run(["store", "verify", "--repair"]).success();
    world.run(["store", "verify"]).success();
    world.run(["store", "gc", "--max-size=0"]).success();
    let mut left = files_in(&world.store());
    left.retain(|path| !path.ends_with("format") && !path.ends_with("lock"));
    assert_eq!(left, [] as [PathBuf; 0]);
}

/// A repository and archives, with the same files in each version.
struct Origin {
    server: GitServer,
    repo: Repo,
    commits: Vec<String>,
    trees: Vec<Snapshot>,
    weather: Arc<Mutex<Weather>>,
}

#[derive(Default)]
struct Weather {
    archives: Vec<Vec<u8>>,
    latest: usize,
    /// While there is one, it picks connections to cut.
    storm: Option<Rng>,
    cuts: u64,
}

/// A command, and the version that each of its targets should then hold.
struct Task {
    directory: &'static str,
    arguments: Vec<String>,
    targets: Vec<(&'static str, usize)>,
}

struct Trial {
    world: World,
    origin: Origin,
    rng: Rng,
    /// How long the last round's fetches took, across which the next round's kills are spread.
    span: Duration,
    tally: BTreeMap<&'static str, u64>,
}

impl Origin {
    fn new() -> Self {
        let weather = Arc::new(Mutex::new(Weather::default()));
        let shared = weather.clone();
        let server = GitServer::wrapped(None, move |git, request| {
            let archive = request.path().strip_suffix(".tar.gz").map(|name| &name[1..]);
            let reply = archive.map(|name| shared.lock().unwrap().archive(name));
            let reply = reply.unwrap_or_else(|| git.handle(request));
            shared.lock().unwrap().strike(reply)
        });
        let (repo, mut commits, mut trees) = (server.repo("r.git"), Vec::new(), Vec::new());
        for version in 0..VERSIONS {
            write_version(&repo, version);
            commits.push(repo.commit("next"));
            repo.tag(&format!("v{version}.0.0"));
            trees.push(Snapshot::of(repo.path()));
            let archive = tar::gzip(&tar::pack(repo.path(), &["--exclude=.git"]));
            weather.lock().unwrap().archives.push(archive);
        }
        Self { server, repo, commits, trees, weather }
    }

    fn move_to(&self, version: usize) {
        self.repo.git(&["update-ref", "refs/heads/main", &self.commits[version]]);
        self.weather.lock().unwrap().latest = version;
    }

    fn address(&self, version: usize, rng: &mut Rng) -> String {
        self.server.url(&match rng.u8(..3) {
            0 => format!("/r.git?ref=v{version}.0.0"),
            1 => format!("/r.git?ref={}", self.commits[version]),
            _ => format!("/{version}.tar.gz"),
        })
    }
}

impl Weather {
    fn archive(&self, name: &str) -> Reply {
        let version = name.parse().unwrap_or(self.latest);
        Reply::ok(self.archives[version].clone()).header("ETag", format!("\"{version}\""))
    }

    fn strike(&mut self, reply: Reply) -> Reply {
        let Some(rng) = self.storm.as_mut() else { return reply };
        if rng.u8(..3) > 0 {
            return reply;
        }
        self.cuts += 1;
        let mut length = 0;
        let reply = reply.map_body(|body| {
            length = body.len() as u64;
            body
        });
        if length == 0 { Reply::hang_up() } else { reply.cut_after(rng.u64(..length)) }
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

impl Trial {
    fn new(seed: u64) -> Self {
        let (world, origin) = (world(), Origin::new());
        let (git, archive) = (origin.server.url("/r.git"), origin.server.url("/latest.tar.gz"));
        world.write("moving/cas.toml", format!("[sources]\ngit = '{git}'\ntar = '{archive}'"));
        let (span, tally) = (Duration::from_millis(200), [("kills", 0)].into());
        Self { world, origin, rng: Rng::with_seed(seed), span, tally }
    }

    fn round(&mut self) {
        self.count("rounds");
        let (is_stormy, has_thief) = (self.rng.u8(..5) == 0, self.rng.u8(..5) == 0);
        let mut tasks = self.tasks();
        let bound = ["0", "100KB", "400KB", "1GB"][self.rng.usize(..4)];
        let arguments = ["store", "gc", "--max-size", bound].map(String::from).into();
        tasks.push(Task { directory: ".", arguments, targets: Vec::new() });
        self.rng.shuffle(&mut tasks);

        self.origin.weather.lock().unwrap().storm = is_stormy.then_some(self.rng.fork());
        let outcomes = self.run_and_kill(&tasks, has_thief);
        self.origin.weather.lock().unwrap().storm = None;
        for (task, outcome) in tasks.iter().zip(outcomes) {
            match outcome.code {
                KILLED => self.count("kills"),
                1 | 5 if is_stormy || has_thief => self.count("runs that a fault made fail"),
                _ => self.check(task, &outcome),
            }
        }

        for _ in 0..self.rng.usize(..4) {
            let may_truncate = self.rng.bool();
            self.damage(may_truncate);
        }
        // Half of the time, what was interrupted on its way to one version must reach another.
        if self.rng.bool() {
            tasks = self.tasks();
        }
        tasks.retain(|task| !task.targets.is_empty());
        let start = Instant::now();
        let children: Vec<_> = tasks.iter().map(|task| self.spawn(task)).collect();
        let outcomes: Vec<_> = children.into_iter().map(Outcome::wait).collect();
        self.span = start.elapsed();
        tasks.iter().zip(outcomes).for_each(|(task, outcome)| self.check(task, &outcome));
    }

    /// A new target, an update in place, a project on a moving branch, and one with fixed sources.
    fn tasks(&mut self) -> Vec<Task> {
        let [new, kept, latest] = [(); 3].map(|()| self.rng.usize(..VERSIONS));
        let fixed = self.tally["rounds"] as usize / 4 % VERSIONS;
        self.origin.move_to(latest);
        let source = self.origin.server.url(&format!("/r.git?ref=v{fixed}.0.0"));
        self.world.write("fixed/cas.toml", format!("[sources]\ngit = '{source}'"));
        for gone in ["new", "fixed/git"] {
            let _ = fs::remove_dir_all(self.world.path(gone));
        }
        let mut get = |dest: &'static str, version| Task {
            directory: ".",
            arguments: vec!["get".into(), self.origin.address(version, &mut self.rng), dest.into()],
            targets: vec![(dest, version)],
        };
        let project = |directory, command: &str, targets| Task {
            directory,
            arguments: vec![command.into()],
            targets,
        };
        vec![
            get("new", new),
            get("kept", kept),
            project("moving", "update", vec![("git", latest), ("tar", latest)]),
            project("fixed", "sync", vec![("git", fixed)]),
        ]
    }

    /// With a thief, files also vanish from the store while the processes run.
    fn run_and_kill(&mut self, tasks: &[Task], has_thief: bool) -> Vec<Outcome> {
        let mut children: Vec<_> = tasks.iter().map(|task| self.spawn(task)).collect();
        let victims = (0..tasks.len()).filter(|_| self.rng.u8(..5) > 0).map(Some);
        let events: Vec<_> = victims.chain(vec![None; if has_thief { 4 } else { 0 }]).collect();
        let timed = events.into_iter().map(|event| (self.span.mul_f64(self.rng.f64()), event));
        let (mut timed, start) = (Vec::from_iter(timed), Instant::now());
        timed.sort();
        for (at, event) in timed {
            thread::sleep(at.saturating_sub(start.elapsed()));
            match event {
                Some(victim) => children[victim].kill().unwrap(),
                None => self.damage(false),
            }
        }
        children.into_iter().map(Outcome::wait).collect()
    }

    /// Each of the store's directories is as likely to suffer, or nearly all harm would be to blobs.
    fn damage(&mut self, truncate: bool) {
        let areas = ["blobs", "blobs", "trees", "keys", "probes", "git", "git", "http", "."];
        let files = files_in(&self.world.store().join(areas[self.rng.usize(..areas.len())]));
        let choice = self.rng.usize(..) % files.len().max(1);
        let Some(file) = files.get(choice) else { return };
        let Ok(bytes) = fs::read(file).and_then(|bytes| fs::remove_file(file).map(|()| bytes))
        else {
            return;
        };
        // As a new file: writing through a hard link would be a user's change to a target.
        if truncate {
            fs::write(file, &bytes[..(bytes.len() as f64 * self.rng.f64()) as usize]).unwrap();
        }
        self.count(if truncate { "truncated files" } else { "deleted files" });
    }

    fn spawn(&self, task: &Task) -> std::process::Child {
        Outcome::spawn(self.world.cas(&task.arguments).current_dir(self.world.path(task.directory)))
    }

    fn check(&mut self, task: &Task, outcome: &Outcome) {
        assert_eq!(outcome.code, 0, "{:?} after {:?}\n{outcome}", task.arguments, self.tally);
        for &(dest, version) in &task.targets {
            let found = self.world.snapshot(format!("{}/{dest}", task.directory));
            found.assert_eq(&self.origin.trees[version]);
            self.count("trees compared");
        }
    }

    fn count(&mut self, what: &'static str) {
        *self.tally.entry(what).or_default() += 1;
    }
}
