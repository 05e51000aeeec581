//! `cas plugin`.

use std::path::PathBuf;

use anyhow::Result;
use cas::{Cas, GetterInfo};
use clap::Subcommand;

use crate::console::Console;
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
    },
    /// Remove a getter that was added
    Remove {
        /// Its name
        name: String,
    },
}

pub async fn run(cas: &Cas, command: PluginCommand, console: &Console) -> Result<Exit> {
    match command {
        PluginCommand::List => cas
            .getters()
            .await?
            .iter()
            .try_for_each(|getter| console.answer(getter, describe(getter)))?,
        PluginCommand::Add { file, replace } => {
            let getter = cas.add_getter(file, replace).await?;
            console.done(&getter, format_args!("added {}", describe(&getter)))?;
        }
        PluginCommand::Remove { name } => {
            cas.remove_getter(&name).await?;
            console.note(format_args!("removed {name}"));
        }
    }
    Ok(Exit::Done)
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
