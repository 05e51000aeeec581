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
        sizes.each_ref().map(|(name, units)| track.cas_sync(name, Fresh, units, &module.path)),
    )
}

/// Each target is one directory of the source, which so grows with their number.
pub fn subdirectories(track: &Track, report: &mut Report) -> Result<()> {
    let sizes = [(100, synthetic(2_000, 1_000, 0)?), (1_000, synthetic(20_000, 1_000, 0)?)];
    for kind in ["a local directory", "a local tar", "a commit", "a commit, sparse"] {
        let mut projects = Vec::new();
        for (count, workload) in &sizes {
            let tarball = workloads::root().join(workloads::tarball(workload)?);
            let address = |directory: usize| match kind {
                "a local directory" => format!("{}//{directory}", workload.path.display()),
                "a local tar" => format!("{}//{directory}", tarball.display()),
                _ => track.subdirectory(workload, &directory.to_string()),
            };
            let last = workload.path.join((count - 1).to_string());
            projects.push((
                format!("{count} targets"),
                Vec::from_iter((0..*count).map(address)),
                last,
            ));
        }
        let sparse = if kind.ends_with("sparse") { "1" } else { "0" };
        let contenders = [&projects[0], &projects[1]].map(|(name, addresses, last)| {
            track.cas_sync(name, Fresh, addresses, last).with_variable("CAS_SPARSE", sparse)
        });
        let measures = track.race(1, contenders)?;
        report.table(&format!("Growth in the subdirectories of {kind}, cold"), &measures);
        let ([few, many], case) = (&measures, format!("Ten times the subdirectories of {kind}"));
        report.goal(&case, many.processor.div_duration_f64(few.processor), ABOUT_TEN, "x the CPU");
        report.goal(&case, many.peak_memory as f64 / few.peak_memory as f64, 3.0, "x the memory");
    }
    Ok(())
}
