//! The races in which round trips and bytes count for more than the processor.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use super::peers::Home::Fresh;
use super::race::{Contender, Measure, Track};
use super::report::Report;
use super::workloads::{self, Workload};
use crate::run;

const FETCH_TAGS: &str = r#"git init --quiet --bare out && git -C out fetch --quiet --depth=1 "$0" 'refs/tags/*:refs/tags/*'"#;

const CLONE_SPARSE: &str = r#"git clone --quiet --depth=1 --branch=main --filter=blob:none --sparse "$0" out && git -C out sparse-checkout set "$1""#;

pub fn many_tags(track: &Track, report: &mut Report) -> Result<()> {
    let module = workloads::releases()?;
    let addresses = |url: &str| {
        Vec::from_iter((0..workloads::RELEASES).map(|tag| format!("git::{url}?ref=v1.0.{tag}")))
    };
    let (url, ssh_url) = (track.url(&module), format!("ssh://127.0.0.1{}", module.path.display()));
    let (over_http, over_ssh) = (addresses(&url), addresses(&ssh_url));
    let synced = |directory: &Path| {
        super::peers::write_project(directory, &over_http)?;
        run(&mut track.cas(directory, Fresh, &["sync"]))
    };
    let origin = track.directory()?;
    synced(&origin)?;
    let locked = Contender::new("cas, locked", |directory| {
        for file in ["cas.toml", "cas.lock"] {
            fs::copy(origin.join(file), directory.join(file))?;
        }
        Ok(track.cas(directory, Fresh, &["sync", "--locked"]))
    });
    let update = Contender::new("cas update, nothing new", |directory| {
        synced(directory).map(|()| track.cas(directory, Fresh, &["update"]))
    });
    track.set_delay(50);
    let measures = track.race(
        7,
        [
            track.cas_sync("cas, cold", Fresh, &over_http, &module.path),
            locked.making("units/0", &module.path),
            update.making("units/0", &module.path),
            track.plain("git fetch --depth 1", &["sh", "-c", FETCH_TAGS, &url]),
            track.cas_sync("cas, cold, over ssh", Fresh, &over_ssh, &module.path),
            track.plain("git fetch, over ssh", &["sh", "-c", FETCH_TAGS, &ssh_url]),
        ],
    )?;
    track.set_delay(0);
    report.table("40 tags of the module, with 50 ms added to each HTTP request", &measures);
    let [cold, locked, update, fetch, ssh, _] = &measures;
    report.chart("40 tags, 50 ms a request", &[cold, locked, fetch]);
    report.ratio("40 tags, cold", cold, fetch, 2.0);
    report.ratio("40 tags, locked", locked, fetch, 2.0);
    for (name, measure, most) in
        [("cold", cold, 4.0), ("locked", locked, 3.0), ("update", update, 2.0)]
    {
        report.goal(&format!("40 tags, {name}"), measure.requests as f64, most, "requests");
    }
    report.goal("40 tags, over ssh", ssh.logins as f64, 2.0, "logins");
    Ok(())
}

pub fn sparse(track: &Track, report: &mut Report) -> Result<()> {
    let repository = workloads::repository()?;
    let directories = workloads::directories(&repository)?;
    let fits = |(_, files): &&(String, usize)| (40..=120).contains(files);
    let (directory, _) = directories.iter().find(fits).context("no directory has that size")?;
    one_directory(track, report, ("Repository", &repository), directory, 21)?;

    let small = directories.iter().filter(|(_, files)| *files < 10).take(200);
    let (paths, _): (Vec<_>, Vec<_>) = small.cloned().unzip();
    let addresses = Vec::from_iter(paths.iter().map(|path| track.subdirectory(&repository, path)));
    let last = repository.path.join(&paths[paths.len() - 1]);
    let url = track.url(&repository);
    let all = CLONE_SPARSE.replace(r#""$1""#, "$1");
    let measures = track.race(
        3,
        [
            track
                .cas_sync("cas, sparse", Fresh, &addresses, &last)
                .with_variable("CAS_SPARSE", "1"),
            track.plain("git clone --sparse", &["sh", "-c", &all, &url, &paths.join(" ")]),
        ],
    )?;
    report.table("200 subdirectories of the repository", &measures);
    report.goal("200 subdirectories, sparse", measures[0].requests as f64, 6.0, "requests");
    Ok(())
}

pub fn sparse_linux(track: &Track, report: &mut Report) -> Result<()> {
    one_directory(track, report, ("Linux", &workloads::linux()?), "drivers/gpio", 7)
}

fn one_directory(
    track: &Track,
    report: &mut Report,
    (name, workload): (&str, &Workload),
    directory: &str,
    rounds: usize,
) -> Result<()> {
    let (address, expected) =
        (track.subdirectory(workload, directory), workload.path.join(directory));
    let get = Contender::new("cas, sparse", |at| {
        Ok(track.cas(at, Fresh, &["get", "--sparse", &address, "out"]))
    });
    let clone = ["sh", "-c", CLONE_SPARSE, &track.url(workload), directory];
    let measures = track
        .race(rounds, [get.making("out", &expected), track.plain("git clone --sparse", &clone)])?;
    report.table(&format!("{name}: only {directory}"), &measures);
    let ([own, peer], case) = (&measures, format!("{name}, sparse"));
    report.ratio(&case, own, peer, 0.8);
    report.goal(&case, bytes(own, peer), 1.2, "x git clone --sparse, in bytes");
    Ok(())
}

pub fn long_history(track: &Track, report: &mut Report) -> Result<()> {
    let history = workloads::history()?;
    let (binary, url) = (track.binary.to_string_lossy(), track.url(&history));
    let each =
        |command| format!("for n in $(seq {}); do {command} || exit; done", workloads::COMMITS);
    // One target would change faster than its files' dates can, and each update would wait for that.
    let get = each(r#""$1" -q get "git::$0?ref=c$n" out$n"#);
    let last = format!("out{}", workloads::COMMITS);
    let fetch = each(r#"git fetch --quiet --depth=1 "$0" tag c$n && git checkout --quiet c$n"#);
    let first = Contender::new("cas, the first", |directory| {
        Ok(track.cas(directory, Fresh, &["get", &track.address(&history, "c1"), "out"]))
    });
    let measures = track.race(
        1,
        [
            first,
            track
                .plain("cas, all", &["sh", "-c", &get, &url, &binary])
                .making(&last, &history.path),
            track.plain(
                "git fetch, all",
                &["sh", "-c", &format!("git init --quiet && {fetch}"), &url],
            ),
        ],
    )?;
    report.table("100 commits of a 2 MB repository, one by one", &measures);
    report.goal("100 commits", bytes(&measures[1], &measures[0]), 1.5, "x the first, in bytes");
    Ok(())
}

fn bytes(own: &Measure, other: &Measure) -> f64 {
    own.transferred as f64 / other.transferred as f64
}
