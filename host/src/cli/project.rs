//! `cas sync`, `cas update` and `cas status`.

use std::path::PathBuf;

use anyhow::Result;
use cas::{Cas, Drift, Project, SyncOptions, SyncReport};

use crate::console::{Console, count};
use crate::exit::Exit;

/// How many of a target's changed paths the text form lists.
const PATHS_SHOWN: usize = 10;

pub async fn sync(cas: &Cas, options: SyncOptions, console: &Console) -> Result<Exit> {
    show(&cas.sync(&Project::find(".")?, options).await?, console)
}

/// `targets` are relative to the working directory, as a shell completes them.
pub async fn update(
    cas: &Cas,
    targets: &[PathBuf],
    options: SyncOptions,
    console: &Console,
) -> Result<Exit> {
    let (project, here) = (Project::find(".")?, std::env::current_dir()?);
    let in_project = |target: &PathBuf| {
        here.join(target).strip_prefix(project.root()).unwrap_or(target).to_owned()
    };
    let targets: Vec<_> = match targets {
        [] => project.targets().map(PathBuf::from).collect(),
        named => named.iter().map(in_project).collect(),
    };
    show(&cas.update(&project, targets, options).await?, console)
}

pub async fn status(cas: &Cas, console: &Console) -> Result<Exit> {
    let drifted = cas.status(&Project::find(".")?).await?;
    for target in &drifted {
        let status = match target.status {
            Drift::Unlocked => "not in cas.lock",
            Drift::Missing => "missing",
            Drift::Dropped => "dropped from cas.toml",
            Drift::Unknown => "cannot be compared until it is synced on this machine",
            _ => "changed",
        };
        let mut text = format!("{}: {status}", target.dest.display());
        text.extend(target.paths.iter().take(PATHS_SHOWN).map(|path| format!("\n  {path}")));
        if let more @ 1.. = target.paths.len().saturating_sub(PATHS_SHOWN) {
            text += &format!("\n  and {more} more");
        }
        console.answer(target, text)?;
    }
    if drifted.is_empty() {
        console.note("every target matches cas.lock");
    }
    Ok(if drifted.is_empty() { Exit::Done } else { Exit::Failed })
}

fn show(report: &SyncReport, console: &Console) -> Result<Exit> {
    let printed = report.placed.iter().try_for_each(|placed| console.placed(placed));
    for removed in &report.removed {
        console.note(format_args!("removed {}", removed.display()));
    }
    let worst = report
        .failed
        .iter()
        .map(|failed| console.error(Some(&failed.dest.display()), &failed.error))
        .max();
    if worst.is_some() {
        let names: Vec<_> =
            report.failed.iter().map(|failed| failed.dest.display().to_string()).collect();
        let all =
            count((report.placed.len() + report.removed.len() + names.len()) as u64, "target");
        console.summary(format_args!("{} of {all} failed: {}", names.len(), names.join(", ")));
    }
    printed.map(|()| worst.unwrap_or(Exit::Done))
}
