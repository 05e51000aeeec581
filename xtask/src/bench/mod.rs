//! `cas` against its peers: whole processes, taken in turn, on one loopback server.

mod bucket;
mod cases;
mod chart;
mod growth;
mod modules;
mod network;
mod peers;
mod race;
mod report;
mod workloads;

use std::path::PathBuf;

use anyhow::{Result, bail};
use cas_testkit::getters::workspace;

use self::race::Track;
use self::report::Report;
use crate::{cargo, run, target_dir};

type Case = fn(&Track, &mut Report) -> Result<()>;

const CASES: &[(&str, Case)] = &[
    ("module", cases::module),
    ("repository", cases::repository),
    ("next-commit", cases::next_commit),
    ("tarball", cases::tarball),
    ("targets", cases::many_targets),
    ("roots", modules::roots),
    ("latency", cases::latency),
    ("tags", network::many_tags),
    ("sparse", network::sparse),
    ("sparse-linux", network::sparse_linux),
    ("history", network::long_history),
    ("bucket", bucket::prefix),
    ("growth", growth::growth),
    ("subdirectories", growth::subdirectories),
    ("large-file", cases::large_file),
    ("large-delta", cases::large_delta),
    ("linux", cases::linux),
];

/// Runs the named cases. With none it runs all, and draws the chart for the docs.
pub fn bench(arguments: &[&str]) -> Result<()> {
    let (binary, names) = match arguments {
        ["--binary", binary, names @ ..] => (Some(std::path::absolute(binary)?), names),
        names => (None, names),
    };
    if let Some(unknown) = names.iter().find(|name| !CASES.iter().any(|(known, _)| known == *name))
    {
        bail!(
            "there is no case `{unknown}`; they are {:?}",
            CASES.iter().map(|case| case.0).collect::<Vec<_>>()
        );
    }
    let binary = binary.map_or_else(release_build, Ok)?;
    let (track, mut report) = (Track::new(binary)?, Report::default());
    for (_, case) in CASES.iter().filter(|(name, _)| names.is_empty() || names.contains(name)) {
        case(&track, &mut report)?;
    }
    report.print_goals();
    if names.is_empty() {
        std::fs::write(workspace().join("docs/performance.svg"), chart::draw(&report.charted))?;
    }
    Ok(())
}

fn release_build() -> Result<PathBuf> {
    run(cargo().args(["build", "--release"]))?;
    Ok(target_dir().join("release/cas"))
}
