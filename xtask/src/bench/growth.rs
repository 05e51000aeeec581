//! Ten times the work should cost about ten times the time.

use anyhow::Result;

use super::cases::units;
use super::peers::Home::Fresh;
use super::race::{Contender, Track};
use super::report::Report;
use super::workloads::{self, synthetic};

/// Ten, and a fifth for noise and for directories that grow deeper indexes.
const ABOUT_TEN: f64 = 12.0;

pub fn growth(track: &Track, report: &mut Report) -> Result<()> {
    let mut compare = |what: &str, contenders: [Contender<'_>; 2]| -> Result<()> {
        let measures = track.race(3, contenders)?;
        report.table(&format!("Growth in {what}, cold"), &measures);
        report.goal(
            &format!("Ten times the {what}"),
            measures[1].median() / measures[0].median(),
            ABOUT_TEN,
            "x the time",
        );
        Ok(())
    };
    for (what, sizes) in [
        (
            "files",
            [
                ("2,000 files", synthetic(2_000, 1_000, 0)?),
                ("20,000 files", synthetic(20_000, 1_000, 0)?),
            ],
        ),
        (
            "bytes",
            [("20 MB", synthetic(20, 1_000_000, 0)?), ("200 MB", synthetic(20, 10_000_000, 0)?)],
        ),
        (
            "refs",
            [
                ("10,000 refs", synthetic(20, 1_000, 10_000)?),
                ("100,000 refs", synthetic(20, 1_000, 100_000)?),
            ],
        ),
    ] {
        compare(
            what,
            sizes.each_ref().map(|(name, workload)| {
                track.cas_get(name, Fresh, track.address(workload, "main"), workload)
            }),
        )?;
    }
    let module = workloads::module()?;
    let sizes = [
        ("200 targets", units(track, &module, 200)),
        ("2,000 targets", units(track, &module, 2_000)),
    ];
    compare(
        "targets",
        sizes.each_ref().map(|(name, units)| track.cas_sync(name, Fresh, units, &module)),
    )
}
