//! Fetches, updates and gc at once, with kills, cut connections, damaged files, power cuts and a
//! full disk.
//!
//! A round starts six processes on one store and does them harm. It then runs each fetch again,
//! and compares every target with the files that were served and those that the user put there.
//! The seed fixes each trial's choices, but not how far a process has got when its fault comes.

mod harm;
mod origin;
mod tally;
mod task;
mod trial;
mod user;

use std::{env, thread};

use cas_testkit::{Disk, FileSystem};

use self::tally::{Goal, Tally};
use self::trial::Trial;

const FILE_SYSTEMS: [FileSystem; 2] = [FileSystem::Ext4, FileSystem::Xfs];

/// `cargo xtask faults` sets the variables.
#[test]
fn the_next_run_after_any_fault_gives_the_right_tree() {
    let setting = |name, default| env::var(name).map_or(default, |text| text.parse().unwrap());
    let mut goal = Goal {
        faults: setting("FAULT_TOTAL", 0),
        kills: setting("FAULT_KILLS", 12),
        power_cuts: setting("FAULT_POWER_CUTS", 0),
        full_disks: 0,
    };
    // A trial spends much of its time waiting, since updates of one target are a second apart.
    let mut disks: Vec<_> = (0..setting("FAULT_TRIALS", 1)).map(|_| None).collect();
    if goal.power_cuts > 0 {
        match FILE_SYSTEMS.into_iter().map(Disk::try_new).collect::<Result<Vec<_>, _>>() {
            Ok(mounted) => disks.extend(mounted.into_iter().map(Some)),
            Err(reason) => {
                println!("no power cuts and no full disks are run or counted: {reason}");
                goal.power_cuts = 0;
            }
        }
    }
    run(goal, setting("FAULT_SEED", 1), &disks);
}

mod interop {
    use super::{Disk, FILE_SYSTEMS, Goal, run};

    #[test]
    #[ignore = "needs root, mkfs.ext4 and xfs_io: run cargo xtask interop"]
    fn the_next_run_after_a_power_cut_or_a_full_disk_gives_the_right_tree() {
        for file_system in FILE_SYSTEMS {
            let goal = Goal { faults: 0, kills: 0, power_cuts: 6, full_disks: 2 };
            run(goal, 1, &[Some(Disk::new(file_system))]);
        }
    }
}

/// Runs a trial for each of `disks` at once. `None` stands for the temporary directory.
fn run(goal: Goal, seed: u64, disks: &[Option<Disk>]) {
    let (tally, mut rng) = (Tally::default(), fastrand::Rng::with_seed(seed));
    let has_passed = thread::scope(|scope| {
        let start = |disk| {
            let (tally, rng) = (&tally, rng.fork());
            scope.spawn(move || Trial::new(disk, rng, tally).run(goal))
        };
        let trials: Vec<_> = disks.iter().map(Option::as_ref).map(start).collect();
        trials.into_iter().filter_map(|trial| trial.join().err()).count() == 0
    });
    println!("seed {seed}\n{tally}");
    assert!(has_passed, "a trial failed, as shown above");
}
