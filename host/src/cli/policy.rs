//! `cas policy`.

use anyhow::Result;
use cas::{Cas, Project, Rule, Ruling};
use clap::Subcommand;

use crate::console::{Console, count};
use crate::exit::Exit;

#[derive(Subcommand)]
pub enum PolicyCommand {
    /// Judge sources with no network, and exit with 4 if any is denied
    Check {
        /// Addresses [default: all of the project's sources and module calls]
        source: Vec<String>,
    },
    /// Print the rules in force, and the file that each came from
    Show,
}

pub async fn run(cas: &Cas, command: PolicyCommand, console: &Console) -> Result<Exit> {
    match command {
        PolicyCommand::Check { source } => check(cas, &source, console).await,
        PolicyCommand::Show => {
            let show = |rule: &Rule| console.answer(rule, with_file(rule));
            cas.rules().iter().try_for_each(show).map(|()| Exit::Done)
        }
    }
}

async fn check(cas: &Cas, sources: &[String], console: &Console) -> Result<Exit> {
    let (mut rulings, mut exit) = (Vec::new(), Exit::Done);
    if sources.is_empty() {
        rulings = cas.judge_project(&Project::find(".")?).await?;
    }
    for source in sources {
        match async { cas.judge(&source.parse()?).await }.await {
            Ok(ruling) => rulings.push(ruling),
            Err(error) => exit = exit.max(console.error(None, &error)),
        }
    }
    rulings.iter().try_for_each(|ruling| console.answer(ruling, describe(ruling)))?;
    let denied = rulings.iter().filter(|ruling| !ruling.allowed).count();
    if denied == 0 {
        return Ok(exit);
    }
    console.summary(format_args!("{denied} of {} denied", count(rulings.len() as u64, "source")));
    Ok(exit.max(Exit::Refused))
}

fn describe(ruling: &Ruling) -> String {
    let Ruling { source, dest, allowed, rules, reason, help, .. } = ruling;
    let verdict = if *allowed { "allowed" } else { "denied" };
    let dest = dest.as_ref().map(|dest| format!("{dest}: ")).unwrap_or_default();
    let mut lines = vec![format!("{verdict}: {dest}{source}")];
    lines.extend(reason.clone());
    lines.extend(rules.iter().map(with_file));
    lines.extend(rules.is_empty().then(|| "no rule forbids it".into()));
    lines.extend(help.iter().map(|help| format!("help: {help}")));
    lines.join("\n  ")
}

fn with_file(rule: &Rule) -> String {
    format!("{rule}  # {}", rule.file.as_deref().unwrap_or("default"))
}
