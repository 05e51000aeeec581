//! What the commands on a project print.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::path::Path;

use anyhow::Result;
use cas::{
    Cache, Change, Drift, Edition, Failed, OutdatedReport, PinChange, Placed, RootReport, Standing,
    SyncReport, TargetStatus,
};

use crate::console::{Console, count, describe};
use crate::exit::Exit;

/// How many paths of one kind the text form lists.
const PATHS_SHOWN: usize = 10;

/// Whether a report is of a sync or of a dry run.
#[derive(Clone, Copy, PartialEq)]
pub enum Mood {
    Did,
    Would,
}

impl Mood {
    pub fn of(dry_run: bool) -> Self {
        if dry_run { Self::Would } else { Self::Did }
    }
}

pub fn synced(report: &SyncReport, mood: Mood, console: &Console) -> Result<Exit> {
    let printed = match mood {
        Mood::Did => print_done(report, console),
        Mood::Would => print_foreseen(report, console),
    };
    let verb = if mood == Mood::Did { "discarded" } else { "would discard" };
    for (Placed { dest, .. }, change) in changes(report) {
        for path in &change.discarded {
            console.notice(format_args!("{verb} {}", dest.join(path).display()));
        }
    }
    let printed =
        printed.and_then(|()| report.pins.iter().try_for_each(|it| print_pin(it, mood, console)));
    let of_pins = report.pins.iter().filter_map(|it| Some((&it.pin, it.change.as_ref()?)));
    let all = changes(report).map(|(placed, change)| (&placed.source, change)).chain(of_pins);
    let moved = all.filter(|(_, change)| change.moved);
    let moved: BTreeSet<_> = moved
        .filter_map(|(source, it)| Some(moved_tag(source, it.from.as_ref()?, &it.to)))
        .collect();
    let succeeded = report.placed.iter().map(|it| &it.dest).chain(&report.removed);
    let succeeded = succeeded.chain(report.roots.iter().map(|it| &it.root)).count();
    let exit = failures(&report.failed, succeeded, console);
    moved.iter().for_each(|warning| console.notice(warning));
    printed.and(exit)
}

fn moved_tag(source: &str, from: &Edition, to: &Edition) -> String {
    format!(
        "warning: TAG MOVED: {source} was locked at {from}, and now has other content at {to}\n\
         help: a release should never change; find out why before you lock it anew"
    )
}

fn print_pin(change: &PinChange, mood: Mood, console: &Console) -> Result<()> {
    let (pin, details) = (&change.pin, change.change.as_ref().map(|it| details(it, "\n  ")));
    match (mood, details) {
        (Mood::Did, None) => console.done(change, format_args!("unlocked {pin}")),
        (Mood::Did, Some(details)) => {
            console.done(change, format_args!("locked {pin} anew{details}"))
        }
        (Mood::Would, None) => console.answer(change, format_args!("would unlock {pin}")),
        (Mood::Would, Some(details)) => {
            console.answer(change, format_args!("would lock {pin} anew{details}"))
        }
    }
}

fn print_done(report: &SyncReport, console: &Console) -> Result<()> {
    for placed in &report.placed {
        let details = placed.change.as_ref().map(|change| details(change, "\n  "));
        console.done(placed, describe(placed) + &details.unwrap_or_default())?;
    }
    for root in &report.roots {
        match console.is_json() {
            true => root.packages.iter().try_for_each(|package| console.placed(package))?,
            false => console.done(&(), describe_root(root))?,
        }
    }
    report.removed.iter().for_each(|dest| console.note(format_args!("removed {}", dest.display())));
    Ok(())
}

fn print_foreseen(report: &SyncReport, console: &Console) -> Result<()> {
    for placed in packages_and_targets(report) {
        let dest = placed.dest.display();
        match &placed.change {
            None if console.is_json() => console.answer(placed, "")?,
            None => {}
            Some(change) => {
                let (verb, files) =
                    (if change.created { "create" } else { "change" }, count(placed.files, "file"));
                let details = details(change, "\n  ");
                console.answer(
                    placed,
                    format_args!("would {verb} {dest}: {files} at {}{details}", change.to),
                )?;
            }
        }
    }
    for dest in &report.removed {
        let json = serde_json::json!({ "dest": dest.to_string_lossy(), "removed": true });
        console.answer(&json, format_args!("would remove {}", dest.display()))?;
    }
    let is_same =
        changes(report).next().is_none() && report.removed.is_empty() && report.pins.is_empty();
    if is_same && report.failed.is_empty() {
        console.note("nothing would change");
    }
    Ok(())
}

fn packages_and_targets(report: &SyncReport) -> impl Iterator<Item = &Placed> {
    report.placed.iter().chain(report.roots.iter().flat_map(|root| &root.packages))
}

fn changes(report: &SyncReport) -> impl Iterator<Item = (&Placed, &Change)> {
    packages_and_targets(report).filter_map(|placed| Some((placed, placed.change.as_ref()?)))
}

fn describe_root(RootReport { root, packages, .. }: &RootReport) -> String {
    let modules = count(packages.len() as u64, "remote module");
    let how = if packages.iter().any(|it| it.cache == Cache::Miss) { "fetched" } else { "cached" };
    let mut text = format!("{}: {modules} ({how})", root.display());
    for Placed { dest, change, .. } in packages {
        let details = change.as_ref().map(|change| details(change, "\n    ")).unwrap_or_default();
        let key = dest.file_name().unwrap_or_default().display();
        text.extend((!details.is_empty()).then(|| format!("\n  module {key}:{details}")));
    }
    text
}

/// Lines that each start with `lead`: the old and new version, and then the files.
fn details(change: &Change, lead: &str) -> String {
    let mut text = String::new();
    if let Some(from) = change.from.as_ref().filter(|from| **from != change.to) {
        text += &format!("{lead}{from} -> {}", change.to);
    }
    let kinds =
        [("added", &change.added), ("changed", &change.changed), ("removed", &change.removed)];
    for (kind, paths) in kinds {
        text += &list(paths, format_args!("{lead}{kind:<8}"));
    }
    text
}

fn list(paths: &[String], lead: impl Display) -> String {
    let shown = paths.iter().take(PATHS_SHOWN).map(|path| format!("{lead}{path}"));
    let more =
        paths.len().checked_sub(PATHS_SHOWN + 1).map(|it| format!("{lead}and {} more", it + 1));
    shown.chain(more).collect()
}

/// Prints each failure, and then a line that names them all.
fn failures(failed: &[Failed], succeeded: usize, console: &Console) -> Result<Exit> {
    let worst = failed.iter().map(|it| console.error(Some(&it.dest.display()), &it.error)).max();
    let mut names = Vec::from_iter(failed.iter().map(|it| it.dest.display().to_string()));
    names.dedup();
    if !names.is_empty() {
        let all = count((succeeded + names.len()) as u64, "target");
        console.summary(format_args!("{} of {all} failed: {}", names.len(), names.join(", ")));
    }
    failed.iter().filter(|_| console.is_json()).try_for_each(|it| console.answer(it, ""))?;
    Ok(worst.unwrap_or(Exit::Done))
}

pub fn status(drifted: &[TargetStatus], console: &Console) -> Result<Exit> {
    for target in drifted {
        let status = match target.status {
            Drift::Unlocked => "not in cas.lock",
            Drift::Missing => "missing",
            Drift::Dropped if !target.paths.is_empty() => "pins modules that are no longer called",
            Drift::Dropped if is_package(&target.dest) => "no longer called",
            Drift::Dropped => "dropped from cas.toml",
            Drift::Unknown => "cannot be compared until it is synced on this machine",
            _ => "changed",
        };
        let (dest, paths) = (target.dest.display(), list(&target.paths, "\n  "));
        console.answer(target, format_args!("{dest}: {status}{paths}"))?;
    }
    if drifted.iter().any(|it| it.status == Drift::Changed && it.paths.is_empty()) {
        console.note("help: `cas sync --exact --dry-run` names the files that differ");
    }
    if drifted.is_empty() {
        console.note("every target matches cas.lock");
    }
    Ok(if drifted.is_empty() { Exit::Done } else { Exit::Failed })
}

/// Only `modules.json` shows that a package is no longer called.
fn is_package(dest: &Path) -> bool {
    dest.parent().is_some_and(|folder| folder.ends_with(".terraform/modules"))
}

pub fn outdated(report: &OutdatedReport, console: &Console) -> Result<Exit> {
    let row = |it: &Standing| {
        let call =
            it.constraint.as_ref().map_or(it.source.clone(), |c| format!("{} ({c})", it.source));
        let name = it.dest.as_ref().map_or(call, |dest| dest.display().to_string());
        let locked = it.locked.as_ref().map_or("-".into(), ToString::to_string);
        let mark = if it.outdated { "*" } else { " " };
        [format!("{mark} {name}"), locked, it.wanted.to_string(), it.newest.to_string()]
    };
    let heads = ["  Source", "Locked", "Wanted", "Newest"].map(String::from);
    let rows = Vec::from_iter(report.sources.iter().map(row));
    let width =
        |column: usize| rows.iter().chain([&heads]).map(|it| it[column].chars().count()).max();
    let [first, second, third] = [0, 1, 2].map(|column| width(column).unwrap_or_default());
    let line = |[name, locked, wanted, newest]: &[String; 4]| {
        format!("{name:first$}  {locked:second$}  {wanted:third$}  {newest}")
    };
    if !rows.is_empty() && !console.is_json() {
        console.print(line(&heads))?;
    }
    report.sources.iter().zip(&rows).try_for_each(|(it, row)| console.answer(it, line(row)))?;
    for Standing { source, locked, wanted, .. } in report.sources.iter().filter(|it| it.moved) {
        locked.iter().for_each(|locked| console.notice(moved_tag(source, locked, wanted)));
    }
    match report.sources.iter().filter(|it| it.outdated).count() {
        0 if report.failed.is_empty() => console.note("every source is up to date"),
        0 => {}
        number => console.note(format_args!(
            "{} marked *; `cas update` locks what is wanted, and the newest may need another constraint",
            count(number as u64, "source")
        )),
    }
    failures(&report.failed, rows.len(), console)
}
