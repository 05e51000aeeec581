//! The races, and the goal that each is held to. Cold is an empty store on a fresh machine. Warm is
//! a full store, a branch and a new target.

use anyhow::Result;

use super::peers::Home::{Fresh, Kept};
use super::race::{Contender, Measure, Track};
use super::report::Report;
use super::workloads::{self, TAGS, Workload};
use crate::run;

const MIB: f64 = 1_048_576.0;

pub fn module(track: &Track, report: &mut Report) -> Result<()> {
    let module = workloads::module()?;
    let (branch, commit) =
        (track.address(&module, "main"), track.address(&module, &module.commit("main")?));
    let (home, terragrunt_home) = (track.warm_home(&branch)?, track.directory()?);
    let later_cold = Contender::new("cas, cold, not its first run", |directory| {
        Ok(track.cas(directory, Kept(&home), &["get", "--store=store", &branch, "out"]))
    });
    let measures = track.race(
        21,
        [
            track.cas_get("cas, cold", Fresh, branch.clone(), &module),
            later_cold.making("out", &module.path),
            track.git_clone(&module),
            track.tofu_get(vec![branch.clone()]),
            track.terragrunt_run("Terragrunt, cold", Fresh, branch.clone()),
            track.cas_get("cas, warm", Kept(&home), branch.clone(), &module),
            track.cas_get("cas, pinned", Kept(&home), commit, &module),
            track.terragrunt_run("Terragrunt, warm", Kept(&terragrunt_home), branch.clone()),
            track.ls_remote(&module),
            track.cp_al(&home),
        ],
    )?;
    report.table("Module: 111 files, 0.9 MB", &measures);
    let [cold, later, clone, tofu, terragrunt, warm, pinned, _, ls_remote, cp] = &measures;
    report.chart("Module, 111 files", &[cold, clone, tofu, terragrunt, warm, pinned]);
    report.ratio("Module, cold", cold, clone, 0.65);
    report.goal(
        "Module, warm",
        warm.median() / (ls_remote.median() + cp.median()),
        1.0,
        "x (git ls-remote + cp -al)",
    );
    report.ratio("Module, pinned", pinned, ls_remote, 0.5);
    report.goal("Module, pinned", pinned.requests as f64, 0.0, "requests");
    report.goal(
        "First run ever",
        cold.median() - later.median(),
        50.0,
        "ms more than a later cold run",
    );
    Ok(())
}

pub fn repository(track: &Track, report: &mut Report) -> Result<()> {
    let repository = workloads::repository()?;
    let (branch, commit) = (
        track.address(&repository, "main"),
        track.address(&repository, &repository.commit("main")?),
    );
    let (home, terragrunt_home) = (track.warm_home(&branch)?, track.directory()?);
    let filled = home.join("out").display().to_string();
    let up_to_date = Contender::new("cas, pinned, up to date", |directory| {
        Ok(track.cas(directory, Kept(&home), &["get", &commit, &filled]))
    });
    let measures = track.race(
        7,
        [
            track.cas_get("cas, cold", Fresh, branch.clone(), &repository),
            track.git_clone(&repository),
            track.terragrunt_run("Terragrunt, cold", Fresh, branch.clone()),
            track.cas_get("cas, warm", Kept(&home), branch.clone(), &repository),
            track.cas_get("cas, pinned", Kept(&home), commit.clone(), &repository),
            up_to_date.making(&filled, &repository.path),
            track.terragrunt_run("Terragrunt, warm", Kept(&terragrunt_home), branch.clone()),
            track.cp_al(&home),
        ],
    )?;
    report.table("Repository: 5,666 files in 2,555 directories, 23 MB", &measures);
    let [cold, clone, _, warm, pinned, up_to_date, terragrunt, cp] = &measures;
    report.chart("Repository, 5,666 files", &[cold, clone, warm, terragrunt, pinned, cp]);
    report.ratio("Repository, cold", cold, clone, 0.6);
    report.ratio("Repository, pinned", pinned, cp, 0.8);
    report.ratio("Repository, pinned, up to date", up_to_date, cp, 0.4);
    Ok(())
}

pub fn next_commit(track: &Track, report: &mut Report) -> Result<()> {
    let repository = workloads::repository()?;
    let [previous, main] = ["previous", "main"].map(|name| track.address(&repository, name));
    let next = Contender::new("cas, next commit", |directory| {
        run(&mut track.cas(directory, Fresh, &["get", &previous, "out"]))?;
        Ok(track.cas(directory, Fresh, &["get", &main, "out"]))
    });
    let measures = track.race(
        21,
        [
            track.cas_get("cas, cold", Fresh, main.clone(), &repository),
            next.making("out", &repository.path),
        ],
    )?;
    report.table("The repository's next commit, 10 files changed, into the same target", &measures);
    let [cold, next] = &measures;
    report.ratio("Next commit", next, cold, 0.25);
    report.goal(
        "Next commit",
        next.transferred as f64 / cold.transferred as f64,
        0.02,
        "x cold, in bytes",
    );
    Ok(())
}

pub fn tarball(track: &Track, report: &mut Report) -> Result<()> {
    let repository = workloads::repository()?;
    let url = track.server.url(&format!("/{}", workloads::tarball(&repository)?));
    let curl = track
        .plain("curl and tar xz", &["sh", "-c", "curl -fsS \"$0\" | tar xz --no-same-owner", &url]);
    let measures = track.race(
        21,
        [
            track.cas_get("cas, cold", Fresh, url.clone(), &repository),
            curl,
            track.tofu_get(vec![url.clone()]),
        ],
    )?;
    report.table("The repository as a .tar.gz", &measures);
    let [cold, curl, tofu] = &measures;
    report.chart("Tarball, 5,666 files", &[cold, curl, tofu]);
    report.ratio("Tarball, cold", cold, curl, 0.8);
    Ok(())
}

/// Addresses for `count` targets, spread over the module's tags.
pub fn units(track: &Track, module: &Workload, count: usize) -> Vec<String> {
    (0..count).map(|unit| track.address(module, &format!("v1.0.{}", unit % TAGS))).collect()
}

pub fn many_targets(track: &Track, report: &mut Report) -> Result<()> {
    let module = workloads::module()?;
    let (units, home, terragrunt_home) =
        (units(track, &module, 200), track.directory()?, track.directory()?);
    let measures = track.race(
        3,
        [
            track.cas_sync("cas, cold", Fresh, &units, &module.path),
            track.cas_sync("cas, warm", Kept(&home), &units, &module.path),
            track.tofu_get(units.clone()),
            track.terragrunt_stack("Terragrunt, cold", Fresh, &units),
            track.terragrunt_stack("Terragrunt, warm", Kept(&terragrunt_home), &units),
        ],
    )?;
    report.table("200 targets over 10 tags of the module", &measures);
    report.chart("200 targets", &measures.each_ref());
    let [cold, warm, tofu, ..] = &measures;
    report.ratio("200 targets, cold", cold, tofu, 0.1);
    report.ratio("200 targets, warm", warm, tofu, 0.04);
    Ok(())
}

pub fn latency(track: &Track, report: &mut Report) -> Result<()> {
    let module = workloads::module()?;
    let branch = track.address(&module, "main");
    let home = track.warm_home(&branch)?;
    let (cold, warm) = (
        track.cas_get("cas, cold", Fresh, branch.clone(), &module),
        track.cas_get("cas, warm", Kept(&home), branch, &module),
    );
    track.set_delay(30);
    let measures =
        track.race(7, [cold, track.git_clone(&module), warm, track.ls_remote(&module)])?;
    track.set_delay(0);
    report.table("The module, with 30 ms added to each request", &measures);
    let [cold, clone, warm, ls_remote] = &measures;
    report.goal(
        "Round trips, cold",
        cold.requests as f64,
        clone.requests as f64,
        "requests, as git clone makes",
    );
    report.goal(
        "Round trips, warm",
        warm.requests as f64,
        ls_remote.requests as f64,
        "requests, as git ls-remote makes",
    );
    Ok(())
}

pub fn large_file(track: &Track, report: &mut Report) -> Result<()> {
    let large = workloads::large_file()?;
    let url = track.server.url(&format!("/{}", workloads::tarball(&large)?));
    let git = track.cas_get("cas, from git", Fresh, track.address(&large, "main"), &large);
    let measures =
        track.race(1, [track.cas_get("cas, from a .tar.gz", Fresh, url, &large), git])?;
    report.table("One file of 2 GiB", &measures);
    for measure in &measures {
        memory(report, &format!("2 GiB file: {}", measure.name), measure, 200.0);
    }
    Ok(())
}

pub fn large_delta(track: &Track, report: &mut Report) -> Result<()> {
    let large = workloads::large_delta()?;
    let [previous, main] = ["previous", "main"].map(|name| track.address(&large, name));
    let next = Contender::new("cas, next commit", |directory| {
        run(&mut track.cas(directory, Fresh, &["get", &previous, "out"]))?;
        Ok(track.cas(directory, Fresh, &["get", &main, "out"]))
    });
    let git = Contender::new("git fetch and checkout", |directory| {
        let clone =
            ["clone", "--quiet", "--depth=1", "--branch=previous", &track.url(&large), "out"];
        run(track.command("git", directory).args(clone))?;
        let mut command = track.command("sh", directory);
        command.args([
            "-c",
            "cd out && git fetch -q --depth=1 origin main && git checkout -q FETCH_HEAD",
        ]);
        Ok(command)
    });
    let measures = track.race(1, [next.making("out", &large.path), git])?;
    report.table("A commit that changes 10 bytes of a 400 MiB file", &measures);
    memory(report, "400 MiB file, next commit", &measures[0], 200.0);
    Ok(())
}

pub fn linux(track: &Track, report: &mut Report) -> Result<()> {
    let linux = workloads::linux()?;
    let (branch, commit) =
        (track.address(&linux, "main"), track.address(&linux, &linux.commit("main")?));
    let home = track.warm_home(&branch)?;
    let (cold, pinned) = (
        track.cas_get("cas, cold", Fresh, branch, &linux),
        track.cas_get("cas, pinned", Kept(&home), commit, &linux),
    );
    let measures = track.race(3, [cold, track.git_clone(&linux), pinned, track.cp_al(&home)])?;
    report.table("Linux 6.1: 78,000 files, 1.3 GB", &measures);
    report.chart("Linux 6.1, 78,000 files", &measures.each_ref());
    let [cold, clone, pinned, cp] = &measures;
    report.ratio("Linux, cold", cold, clone, 0.55);
    memory(report, "Linux, cold", cold, 400.0);
    report.ratio("Linux, pinned", pinned, cp, 1.1);
    Ok(())
}

fn memory(report: &mut Report, case: &str, measure: &Measure, most: f64) {
    report.goal(case, measure.peak_memory as f64 / MIB, most, "MiB of memory");
}
