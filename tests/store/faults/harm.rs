//! Doing harm to running commands, to the store and to the disk.

use std::collections::HashMap;
use std::fs::{self, File};
use std::process::Child;
use std::thread;
use std::time::{Duration, Instant};

use cas_testkit::{Disk, FileSystem, Outcome, World};
use fastrand::Rng;
use rustix::fs::{FallocateFlags, fallocate};

use super::tally::{Count, Tally};
use super::task::{Job, Task};
use crate::{files_in, power};

pub const KILLED: i32 = 128 + 9;

/// How long each job seems to run. Faults are spread across that time.
#[derive(Default)]
pub struct Spans(HashMap<Job, Duration>);

/// The means to harm one round.
pub struct Harm<'a> {
    pub world: &'a World,
    pub rng: &'a mut Rng,
    pub spans: &'a mut Spans,
    pub tally: &'a Tally,
}

enum Blow {
    Kill { task: usize },
    Theft,
}

impl Spans {
    fn of(&mut self, job: Job) -> &mut Duration {
        self.0.entry(job).or_insert(Duration::from_millis(200))
    }

    /// The factors settle where about four signals in five find their process running.
    fn learn(&mut self, job: Job, was_running: bool) {
        let span = self.of(job);
        *span = span.mul_f64(if was_running { 1.04 } else { 0.85 });
    }
}

impl Harm<'_> {
    /// Kills most of the tasks, while `thefts` files vanish from the store.
    pub fn kill(&mut self, tasks: &[Task], thefts: usize) -> Vec<Outcome> {
        let mut blows = Vec::new();
        for (index, task) in tasks.iter().enumerate() {
            if self.rng.u8(..6) > 0 {
                blows.push((self.moment(task.job), Blow::Kill { task: index }));
            }
        }
        blows.extend((0..thefts).map(|_| (self.moment(Job::NewTarget), Blow::Theft)));
        blows.sort_by_key(|(at, _)| *at);

        let (start, mut children) = (Instant::now(), self.spawn(tasks));
        for (at, blow) in blows {
            thread::sleep(at.saturating_sub(start.elapsed()));
            match blow {
                Blow::Kill { task } => self.stop(&tasks[task], &mut children[task]),
                Blow::Theft => self.damage_store(Count::DeletedFile),
            }
        }
        let outcomes: Vec<_> = children.into_iter().map(Outcome::wait).collect();
        let kills = outcomes.iter().filter(|outcome| outcome.code == KILLED).count();
        self.tally.add(Count::Kill, kills as u64);
        outcomes
    }

    /// Cuts the power while the tasks run or just after, and starts the disk again.
    pub fn cut_power(&mut self, tasks: &[Task], disk: &Disk) -> Vec<Outcome> {
        let (moment, mut children) = (self.moment(Job::ProjectUpdate), self.spawn(tasks));
        if self.rng.bool() {
            thread::sleep(moment);
        } else {
            children.iter_mut().for_each(|child| _ = child.wait().unwrap());
        }
        match self.rng.u8(..5) {
            0 => disk.cut_power(),
            1 | 2 => power::cut_after_a_save(disk),
            _ => power::cut_during_a_sync(disk, Duration::from_micros(self.rng.u64(..4000))),
        }
        children.iter_mut().for_each(|child| child.kill().unwrap());
        let outcomes = children.into_iter().map(Outcome::wait).collect();
        disk.remount();
        let is_xfs = disk.file_system() == FileSystem::Xfs;
        self.tally.add(if is_xfs { Count::PowerCutOnXfs } else { Count::PowerCutOnExt4 }, 1);
        self.tally.add(Count::TornBlob, power::torn_blobs(self.world) as u64);
        outcomes
    }

    /// Runs the tasks with little or no space, and gives the space back.
    pub fn fill_disk(&mut self, tasks: &[Task], disk: &Disk) -> Vec<Outcome> {
        let (ballast, mut length) = (File::create(disk.path().join("ballast")).unwrap(), 0);
        for step in (12..28).rev().map(|power| 1 << power) {
            while fallocate(&ballast, FallocateFlags::empty(), length, step).is_ok() {
                length += step;
            }
        }
        ballast.set_len(length - self.rng.u64(..600_000)).unwrap();
        let outcomes: Vec<_> = self.spawn(tasks).into_iter().map(Outcome::wait).collect();
        ballast.set_len(0).unwrap();
        self.tally.add(Count::FullDisk, outcomes.iter().any(|outcome| outcome.code != 0).into());
        outcomes
    }

    /// Deletes or truncates a file. Each of the store's directories is as likely to suffer, or
    /// nearly all harm would be to blobs.
    pub fn damage_store(&mut self, how: Count) {
        let areas = ["blobs", "blobs", "trees", "keys", "probes", "git", "git", "http", "."];
        let files = files_in(&self.world.store().join(areas[self.rng.usize(..areas.len())]));
        let (choice, share) = (self.rng.usize(..) % files.len().max(1), self.rng.f64());
        let Some(file) = files.get(choice) else { return };
        let Ok(bytes) = fs::read(file).and_then(|bytes| fs::remove_file(file).map(|()| bytes))
        else {
            return;
        };
        // As a new file: writing through a hard link would be a user's change to a target.
        if how == Count::TruncatedFile {
            fs::write(file, &bytes[..(bytes.len() as f64 * share) as usize]).unwrap();
        }
        self.tally.add(how, 1);
    }

    fn spawn(&self, tasks: &[Task]) -> Vec<Child> {
        tasks.iter().map(|task| task.spawn(self.world)).collect()
    }

    fn moment(&mut self, job: Job) -> Duration {
        self.spans.of(job).mul_f64(self.rng.f64())
    }

    fn stop(&mut self, task: &Task, child: &mut Child) {
        self.spans.learn(task.job, child.try_wait().unwrap().is_none());
        child.kill().unwrap();
    }
}
