//! The commands of a round.

use std::fs;
use std::path::PathBuf;
use std::process::Child;

use cas_testkit::{Outcome, World};
use fastrand::Rng;

use super::origin::{Origin, VERSIONS};
use crate::power::save;

/// Rounds take turns among this many sets of targets. An update waits for the next second if the
/// last one was in this second, and a fault during that wait would test little.
const SETS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Job {
    NewTarget,
    LinkedUpdate,
    MutableUpdate,
    /// `cas update`, on a branch and an archive that move.
    ProjectUpdate,
    /// `cas sync`, where each new version takes the place of a dropped target.
    ProjectSync,
    Gc,
}

/// A command, and what its targets should then hold.
#[derive(Debug)]
pub struct Task {
    pub job: Job,
    pub directory: PathBuf,
    arguments: Vec<String>,
    pub targets: Vec<Target>,
}

#[derive(Debug)]
pub struct Target {
    /// Relative to the task's directory.
    pub name: String,
    pub version: usize,
}

impl Task {
    /// Chooses versions for every job but gc, and prepares the origin and the projects for them.
    pub fn fetches(world: &World, origin: &Origin, round: usize, rng: &mut Rng) -> Vec<Self> {
        let set = world.path(format!("set-{}", round % SETS));
        let _ = fs::remove_dir_all(set.join("new"));
        let [latest, tag] = [(); 2].map(|()| rng.usize(..VERSIONS));
        origin.move_to(latest);

        let project = |job, command: &str, sources: String, names: &[&str], version| {
            let directory = set.join(command);
            save(&directory.join("cas.toml"), format!("[sources]\n{sources}").as_bytes());
            let targets = names.iter().map(|&name| Target { name: name.into(), version }).collect();
            Self { job, directory, arguments: vec![command.into()], targets }
        };
        let mut get = |job, name: &str, flags: &[&str]| {
            let version = rng.usize(..VERSIONS);
            let source = origin.address(version, rng);
            let arguments = [&["get", &source, name], flags].concat();
            let arguments = arguments.into_iter().map(String::from).collect();
            let targets = vec![Target { name: name.into(), version }];
            Self { job, directory: set.clone(), arguments, targets }
        };
        let (git, archive) = (origin.url("/r.git"), origin.url("/latest.tar.gz"));
        let moving = format!("git = '{git}'\ntar = {{ source = '{archive}', mutable = true }}");
        let name = format!("v{tag}");
        let tagged = format!("{name} = '{git}?ref={name}.0.0'");
        vec![
            get(Job::NewTarget, "new", &[]),
            get(Job::LinkedUpdate, "linked", &[]),
            get(Job::MutableUpdate, "mutable", &["--mutable"]),
            project(Job::ProjectUpdate, "update", moving, &["git", "tar"], latest),
            project(Job::ProjectSync, "sync", tagged, &[&name], tag),
        ]
    }

    pub fn gc(world: &World, rng: &mut Rng) -> Self {
        let bound = ["0", "100KB", "400KB", "1GB"][rng.usize(..4)];
        let arguments = ["store", "gc", "--max-size", bound].map(String::from).into();
        Self { job: Job::Gc, directory: world.root().into(), arguments, targets: Vec::new() }
    }

    pub fn spawn(&self, world: &World) -> Child {
        Outcome::spawn(world.cas(&self.arguments).current_dir(&self.directory))
    }

    /// The text of its project's lock file, if there is one.
    pub fn lock_file(&self) -> Option<String> {
        let bytes = fs::read(self.directory.join("cas.lock")).ok()?;
        Some(String::from_utf8_lossy(&bytes).into())
    }
}
