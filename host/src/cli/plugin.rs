//! `cas plugin`.

use std::path::PathBuf;

use anyhow::Result;
use cas::{Builder, Finding, GetterInfo};
use clap::Subcommand;

use crate::console::{Console, count};
use crate::exit::Exit;

#[derive(Subcommand)]
pub enum PluginCommand {
    /// List the getters, with what each may use
    List,
    /// Add a getter, pinned by its digest, and grant what it asks for
    Add {
        /// A WebAssembly component
        file: PathBuf,
        /// Let it take another getter's name or scheme
        #[arg(long)]
        replace: bool,
        /// Only show its digest and what it asks for
        #[arg(long)]
        dry_run: bool,
    },
    /// Remove a getter that was added
    Remove {
        /// Its name
        name: String,
    },
    /// Try a getter on a source, in a throw-away store, and say which rules it breaks
    Check {
        /// A WebAssembly component
        file: PathBuf,
        /// An address that it serves, which does not change meanwhile
        source: String,
        /// Grant the origins, services and credentials that it asks for
        #[arg(long)]
        trust: bool,
    },
    /// Write a small Rust getter to start from
    New {
        /// A new or empty directory, whose name the getter takes
        dir: PathBuf,
    },
}

pub async fn run(builder: Builder, command: PluginCommand, console: &Console) -> Result<Exit> {
    match command {
        PluginCommand::List => builder
            .build()?
            .getters()
            .await?
            .iter()
            .try_for_each(|getter| console.answer(getter, describe(getter)))?,
        PluginCommand::Add { file, dry_run: true, .. } => {
            let getter = builder.build()?.inspect_getter(file).await?;
            console.answer(&getter, describe(&getter))?;
        }
        PluginCommand::Add { file, replace, dry_run: false } => {
            let getter = builder.build()?.add_getter(file, replace).await?;
            console.done(&getter, format_args!("added {}", describe(&getter)))?;
        }
        PluginCommand::Remove { name } => {
            builder.build()?.remove_getter(&name).await?;
            console.note(format_args!("removed {name}"));
        }
        PluginCommand::Check { file, source, trust } => {
            if !trust {
                console
                    .note("without --trust, the getter has its source's origin and nothing more");
            }
            return report(&builder.check_getter(file, &source.parse()?, trust).await?, console);
        }
        PluginCommand::New { dir } => {
            cas::new_getter(&dir)?;
            console
                .note(format_args!("wrote {}; its README.md says how to build it", dir.display()));
        }
    }
    Ok(Exit::Done)
}

fn report(findings: &[Finding], console: &Console) -> Result<Exit> {
    for finding @ Finding { rule, statement, fault, .. } in findings {
        match fault {
            None => console.done(finding, format_args!("ok      {rule}"))?,
            Some(fault) => console
                .answer(finding, format_args!("BROKEN  {rule}: {statement}\n        {fault}"))?,
        }
    }
    match findings.iter().filter(|finding| finding.fault.is_some()).count() {
        0 => Ok(Exit::Done),
        broken => {
            console.summary(format_args!("the getter breaks {}", count(broken as u64, "rule")));
            Ok(Exit::Failed)
        }
    }
}

fn describe(getter: &GetterInfo) -> String {
    let pin = getter.digest.map_or("built in".into(), |digest| digest.to_string());
    let rights = [
        ("schemes", &getter.schemes),
        ("origins", &getter.origins),
        ("services", &getter.services),
        ("credentials", &getter.credentials),
        ("methods", &getter.methods),
    ];
    let lines = rights
        .iter()
        .filter(|(_, words)| !words.is_empty())
        .map(|(right, words)| format!("\n  {right:<12} {}", words.join(", ")));
    format!("{} {} ({pin}){}", getter.name, getter.version, lines.collect::<String>())
}
