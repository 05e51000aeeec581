//! Rounds of harm on one machine, and what must hold after each.

use std::collections::{BTreeMap, VecDeque};
use std::path::PathBuf;
use std::thread;

use cas_testkit::{Disk, Outcome, Snapshot, World};
use fastrand::Rng;

use super::harm::{Harm, KILLED, Spans};
use super::origin::Origin;
use super::tally::{Count, Goal, Tally};
use super::task::{Job, Task};
use super::user::UserFiles;
use crate::{files_in, world, world_on};

/// How many of the last commands a failure shows.
const HISTORY: usize = 45;

pub struct Trial<'a> {
    world: World,
    disk: Option<&'a Disk>,
    origin: Origin,
    user_files: UserFiles,
    rng: Rng,
    spans: Spans,
    tally: &'a Tally,
    history: VecDeque<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Fault {
    Kills,
    KillsAndCutConnections,
    KillsAndThefts,
    PowerCut,
    FullDisk,
}

impl<'a> Trial<'a> {
    pub fn new(disk: Option<&'a Disk>, rng: Rng, tally: &'a Tally) -> Self {
        let (world, origin) = (disk.map_or_else(world, world_on), Origin::new());
        let (user_files, spans, history) = Default::default();
        Self { world, disk, origin, user_files, rng, spans, tally, history }
    }

    pub fn run(mut self, goal: Goal) {
        let (tally, has_disk) = (self.tally, self.disk.is_some());
        (0..).take_while(|_| tally.wants_more(goal, has_disk)).for_each(|round| self.round(round));

        let world = &self.world;
        world.run(["store", "verify", "--repair"]).success();
        world.run(["store", "verify"]).success();
        world.run(["store", "gc", "--max-size=0"]).success();
        let mut left = files_in(&world.store());
        left.retain(|path| !path.ends_with("format") && !path.ends_with("lock"));
        assert_eq!(left, [] as [PathBuf; 0]);
    }

    fn round(&mut self, round: usize) {
        self.tally.add(Count::Round, 1);
        let mut tasks = Task::fetches(&self.world, &self.origin, round, &mut self.rng);
        tasks.push(Task::gc(&self.world, &mut self.rng));
        self.rng.shuffle(&mut tasks);
        let locks: Vec<_> = tasks.iter().map(Task::lock_file).collect();

        let fault = self.choose_fault();
        let outcomes = self.strike(fault, &tasks);
        self.note(&format!("round {round}, {fault:?}"), &tasks, &outcomes);
        for ((task, outcome), lock) in tasks.iter().zip(&outcomes).zip(locks) {
            match (outcome.code, fault) {
                (KILLED, _) | (_, Fault::PowerCut) => {}
                (1 | 5, Fault::KillsAndCutConnections | Fault::KillsAndThefts)
                | (1, Fault::FullDisk) => self.tally.add(Count::FailedRun, 1),
                _ => self.check_targets(task, outcome),
            }
            self.check_lock_file(task, lock, fault);
        }
        self.tally.add(Count::UserFileCompared, self.user_files.assert_intact());

        // Half of the time, what was interrupted on its way to one version must reach another.
        if self.rng.bool() {
            tasks = Task::fetches(&self.world, &self.origin, round, &mut self.rng);
        }
        tasks.retain(|task| task.job != Job::Gc);
        self.recover(&tasks);
    }

    /// Store files are damaged only where the power stays on, since no store could make up for
    /// losing both its blobs and its note of which ones are at risk.
    fn choose_fault(&mut self) -> Fault {
        match (self.disk, self.rng.u8(..10)) {
            (_, 0) | (None, 1) => Fault::KillsAndCutConnections,
            (None, 2 | 3) => Fault::KillsAndThefts,
            (None, _) | (Some(_), 1 | 2) => Fault::Kills,
            (Some(_), 3 | 4) => Fault::FullDisk,
            (Some(_), _) => Fault::PowerCut,
        }
    }

    fn strike(&mut self, fault: Fault, tasks: &[Task]) -> Vec<Outcome> {
        if fault == Fault::KillsAndCutConnections {
            self.origin.start_storm(self.rng.fork());
        }
        let Self { world, rng, spans, tally, disk, .. } = self;
        let mut harm = Harm { world, rng, spans, tally };
        let outcomes = match fault {
            Fault::Kills | Fault::KillsAndCutConnections => harm.kill(tasks, 0),
            Fault::KillsAndThefts => harm.kill(tasks, 4),
            Fault::PowerCut => harm.cut_power(tasks, disk.unwrap()),
            Fault::FullDisk => harm.fill_disk(tasks, disk.unwrap()),
        };
        if disk.is_none() {
            for _ in 0..harm.rng.usize(..4) {
                let how = [Count::DeletedFile, Count::TruncatedFile][harm.rng.usize(..2)];
                harm.damage_store(how);
            }
        }
        self.tally.add(Count::CutConnection, self.origin.end_storm());
        outcomes
    }

    /// The next runs, with no `--force` and no cleaning. The user then works in the targets.
    fn recover(&mut self, tasks: &[Task]) {
        let locks: Vec<_> = tasks.iter().map(Task::lock_file).collect();
        let children: Vec<_> = tasks.iter().map(|task| task.spawn(&self.world)).collect();
        let outcomes: Vec<_> = children.into_iter().map(Outcome::wait).collect();
        self.note("the next run", tasks, &outcomes);
        for ((task, outcome), before) in tasks.iter().zip(&outcomes).zip(locks) {
            self.check_targets(task, outcome);
            if let Some(lock) = task.lock_file() {
                let wanted = self.wanted_pins(task);
                assert_eq!(pins(&lock), wanted, "{task:?}");
                for name in before.iter().flat_map(|before| pins(before).into_keys()) {
                    let is_there = task.directory.join(&name).exists();
                    assert_eq!(is_there, wanted.contains_key(&name), "{name} of {task:?}");
                }
            }
            if !matches!(task.job, Job::NewTarget | Job::ProjectSync) && self.rng.u8(..3) == 0 {
                let target = &task.targets[self.rng.usize(..task.targets.len())];
                self.user_files.add(&task.directory.join(&target.name), &mut self.rng);
            }
        }
    }

    fn check_targets(&self, task: &Task, outcome: &Outcome) {
        assert_eq!(outcome.code, 0, "{task:?}\n{outcome}");
        for target in &task.targets {
            let (path, version) = (task.directory.join(&target.name), target.version);
            let expected = self.user_files.beside(&self.origin.versions[version].files, &path);
            let found = Snapshot::of(&path);
            if found != expected {
                println!("{path:?} is wrong after {task:?}\n{outcome}");
                found.assert_eq(&expected);
            }
            self.tally.add(Count::TreeCompared, 1);
        }
    }

    /// It is the old file or the new one. Where one target can fail alone, so is each entry.
    fn check_lock_file(&self, task: &Task, before: Option<String>, fault: Fault) {
        let after = task.lock_file();
        self.tally.add(Count::LockFileCompared, after.is_some().into());
        if after == before {
            return;
        }
        let found = pins(&after.unwrap_or_else(|| panic!("the lock file of {task:?} is gone")));
        let (old, new) = (before.as_deref().map(pins).unwrap_or_default(), self.wanted_pins(task));
        if matches!(fault, Fault::Kills | Fault::PowerCut) {
            assert_eq!(found, new, "{task:?}");
        }
        for (name, digest) in &found {
            assert!([old.get(name), new.get(name)].contains(&Some(digest)), "{name} of {task:?}");
        }
    }

    fn wanted_pins(&self, task: &Task) -> BTreeMap<String, String> {
        let digest = |version: usize| self.origin.versions[version].digest.clone();
        task.targets.iter().map(|target| (target.name.clone(), digest(target.version))).collect()
    }

    fn note(&mut self, when: &str, tasks: &[Task], outcomes: &[Outcome]) {
        let lines =
            tasks.iter().zip(outcomes).map(|(task, ran)| format!("{when}: {task:?}\n{ran}"));
        self.history.extend(lines);
        self.history.drain(..self.history.len().saturating_sub(HISTORY));
    }
}

impl Drop for Trial<'_> {
    fn drop(&mut self) {
        if thread::panicking() {
            self.tally.add(Count::FailedTrial, 1);
            let (on, history) = (self.disk.map(Disk::file_system), self.history.make_contiguous());
            println!("--- the last commands of the failed trial on {on:?}\n{}", history.concat());
        }
    }
}

/// The tree of each target in a lock file.
fn pins(lock: &str) -> BTreeMap<String, String> {
    let file: toml::Table = lock.parse().unwrap_or_default();
    assert!(file.contains_key("version"), "the lock file is torn: {lock:?}");
    let targets = file.get("targets").and_then(toml::Value::as_table).into_iter().flatten();
    targets.map(|(name, entry)| (name.clone(), entry["tree"].as_str().unwrap().into())).collect()
}
