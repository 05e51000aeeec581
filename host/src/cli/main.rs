//! The `cas` command: arguments and output. All logic is in the library.

mod args;
mod console;
mod exit;
mod help;
mod plugin;
mod policy;
mod process;
mod progress;
mod project;
mod report;
mod screen;
mod store;

use anyhow::Context;
use cas::SyncOptions;
use clap::CommandFactory;

use self::args::{Cli, Command};
use self::console::Console;
use self::exit::Exit;

/// musl's own allocator has one lock, for which all threads would queue.
#[cfg(target_env = "musl")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> Exit {
    let cli = Cli::read().unwrap_or_else(|error| exit::usage(error));
    let console = Console::new(cli.output);
    process::run(run(cli, &console), console.eraser()).unwrap_or_else(|error| console.fail(&error))
}

async fn run(cli: Cli, console: &Console) -> anyhow::Result<Exit> {
    if let Command::Completions { shell } = cli.command {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut Cli::command(), "cas", &mut script);
        return console.print(String::from_utf8_lossy(&script).trim_end()).map(|()| Exit::Done);
    }
    if let Command::Manual { directory } = cli.command {
        clap_mangen::generate_to(help::for_manual(Cli::command()), directory)?;
        return Ok(Exit::Done);
    }
    if let Some(directory) = &cli.fetching.directory {
        let entering = || format!("cannot enter {directory:?}");
        std::env::set_current_dir(directory).with_context(entering)?;
    }
    let builder = cli.sharing.apply(cli.fetching.builder()?).on_event(console.listener());
    let builder = builder.on_probing(console.spinner());
    if let Command::Plugin(command) = cli.command {
        return plugin::run(builder, command, console).await;
    }
    let cas = builder.build()?;
    let checkout = cli.targets.options();
    let sync = SyncOptions::new().checkout(checkout);
    match cli.command {
        Command::Get { source, dest } => {
            console.placed(&cas.get(&args::source_for(&source, &dest)?, dest, checkout).await?)?
        }
        Command::Probe { source } => console.probed(&cas.probe(&source.parse()?).await?)?,
        Command::Project(command) => return project::run(&cas, command, sync, console).await,
        Command::Store(command) => return store::run(&cas, command, console).await,
        Command::Policy(command) => return policy::run(&cas, command, console).await,
        Command::Completions { .. } | Command::Manual { .. } | Command::Plugin(_) => {
            unreachable!("handled above")
        }
    }
    Ok(Exit::Done)
}
