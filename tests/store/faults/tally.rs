//! What the trials have done between them, and when that is enough.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Mutex;

/// The least that a run must do.
#[derive(Clone, Copy)]
pub struct Goal {
    pub faults: u64,
    pub kills: u64,
    pub power_cuts: u64,
    pub full_disks: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Count {
    /// Only a signal that ends a process counts.
    Kill,
    CutConnection,
    DeletedFile,
    TruncatedFile,
    PowerCutOnExt4,
    PowerCutOnXfs,
    /// It counts only if it makes a run fail.
    FullDisk,
    Round,
    FailedRun,
    TornBlob,
    TreeCompared,
    UserFileCompared,
    LockFileCompared,
    FailedTrial,
}

const FAULTS: &[Count] = &[
    Count::Kill,
    Count::CutConnection,
    Count::DeletedFile,
    Count::TruncatedFile,
    Count::PowerCutOnExt4,
    Count::PowerCutOnXfs,
    Count::FullDisk,
];

#[derive(Default)]
pub struct Tally(Mutex<BTreeMap<Count, u64>>);

impl Tally {
    pub fn add(&self, count: Count, amount: u64) {
        *self.0.lock().unwrap().entry(count).or_default() += amount;
    }

    /// Whether a trial should do another round. Rounds on a disk cost the most, so they stop
    /// once they have done what no others can.
    pub fn wants_more(&self, goal: Goal, has_disk: bool) -> bool {
        let lacks_any = self.sum(FAULTS) < goal.faults || self.sum(&[Count::Kill]) < goal.kills;
        let lacks_disk = self.sum(&[Count::PowerCutOnExt4, Count::PowerCutOnXfs]) < goal.power_cuts
            || self.sum(&[Count::FullDisk]) < goal.full_disks;
        self.sum(&[Count::FailedTrial]) == 0 && if has_disk { lacks_disk } else { lacks_any }
    }

    fn sum(&self, counts: &[Count]) -> u64 {
        let all = self.0.lock().unwrap();
        counts.iter().filter_map(|count| all.get(count)).sum()
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:>8} faults", self.sum(FAULTS))?;
        self.0.lock().unwrap().iter().try_for_each(|(count, amount)| {
            let indent = if FAULTS.contains(count) { "  " } else { "" };
            writeln!(f, "{amount:>8} {indent}{}", count.label())
        })
    }
}

impl Count {
    fn label(self) -> &'static str {
        match self {
            Self::Kill => "kills",
            Self::CutConnection => "cut connections",
            Self::DeletedFile => "deleted files",
            Self::TruncatedFile => "truncated files",
            Self::PowerCutOnExt4 => "power cuts on ext4",
            Self::PowerCutOnXfs => "power cuts on XFS",
            Self::FullDisk => "full disks",
            Self::Round => "rounds",
            Self::FailedRun => "runs that a fault made fail",
            Self::TornBlob => "torn blobs found after a power cut",
            Self::TreeCompared => "trees compared",
            Self::UserFileCompared => "files of the user's compared",
            Self::LockFileCompared => "lock files compared",
            Self::FailedTrial => "failed trials",
        }
    }
}
