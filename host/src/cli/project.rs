//! The commands on a project, and `cas modules`.

use std::path::{MAIN_SEPARATOR, Path, PathBuf};

use anyhow::Result;
use cas::{Cas, Project, SyncOptions, Tool};
use clap::builder::FalseyValueParser;
use clap::{Args, Subcommand, ValueEnum};

use crate::console::{Console, count};
use crate::exit::Exit;
use crate::report::{self, Mood};

#[derive(Subcommand)]
pub enum ProjectCommand {
    /// Install the modules that OpenTofu or Terraform roots call, so that init downloads none
    Modules {
        /// The roots [default: those of cas.toml in or beneath this directory, or else this one]
        dir: Vec<PathBuf>,
        #[command(flatten)]
        locked: Locked,
        /// The program that will use them [default: as in cas.toml, or else opentofu]
        #[arg(long)]
        tool: Option<ToolName>,
    },
    /// Write a cas.toml here, with the roots that lie beneath
    Init,
    /// Add a source to cas.toml, lock it, and fill its target
    Add {
        /// An address, in go-getter's syntax
        source: String,
        /// The target; one that exists gets the new source [default: vendor/NAME]
        dest: Option<PathBuf>,
    },
    /// Take targets out of cas.toml and cas.lock, and remove them
    Remove {
        /// The targets
        #[arg(required = true)]
        dest: Vec<PathBuf>,
    },
    /// Make every target in cas.toml match cas.lock, adding new sources to the lock
    Sync {
        /// Only the targets and roots in these directories [default: all]
        dest: Vec<PathBuf>,
        #[command(flatten)]
        locked: Locked,
        /// Also delete or overwrite what cas did not place in a target, and name each file
        #[arg(long)]
        exact: bool,
        /// Only say what would change
        #[arg(long)]
        dry_run: bool,
    },
    /// Resolve sources anew, rewrite cas.lock, and sync
    Update {
        /// The targets and roots to update, or directories that hold them [default: all]
        dest: Vec<PathBuf>,
        /// Only say what would change
        #[arg(long)]
        dry_run: bool,
    },
    /// Show the locked, wanted and newest version of each source and module call
    Outdated,
    /// List the targets that are missing or changed, and exit with 1 if there are any
    Status {
        /// Only the targets and roots in these directories [default: all]
        dest: Vec<PathBuf>,
        /// Hash every file, and count extra ones; needs no store
        #[arg(long)]
        exact: bool,
    },
}

#[derive(Args)]
pub struct Locked {
    /// Fail rather than change cas.lock
    #[arg(long, env = "CAS_LOCKED", value_parser = FalseyValueParser::new())]
    locked: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum ToolName {
    #[value(alias = "tofu")]
    Opentofu,
    Terraform,
}

pub async fn run(
    cas: &Cas,
    command: ProjectCommand,
    options: SyncOptions,
    console: &Console,
) -> Result<Exit> {
    let (report, mood) = match command {
        ProjectCommand::Init => return init(console),
        ProjectCommand::Outdated => {
            return report::outdated(&cas.outdated(&Project::find(".")?).await?, console);
        }
        ProjectCommand::Status { dest, exact } => {
            let project = narrowed(&dest)?;
            let drifted = match exact {
                true => cas.status_exact(&project).await?,
                false => cas.status(&project).await?,
            };
            return report::status(&drifted, console);
        }
        ProjectCommand::Modules { dir, locked: Locked { locked }, tool } => {
            let (project, roots) = roots(dir)?;
            let options = options.locked(locked).tool(tool.map(Tool::from));
            (cas.modules(project.as_ref(), roots, options).await?, Mood::Did)
        }
        ProjectCommand::Add { source, dest } => {
            let project = Project::find(".")?;
            let here = here_in(&project)?;
            let dest = dest.map(|dest| in_project(&project, &here, &dest));
            (
                cas.add(&project, &rebased(&source, &here), dest.as_deref(), options).await?,
                Mood::Did,
            )
        }
        ProjectCommand::Remove { dest } => {
            let project = Project::find(".")?;
            (cas.remove(&project, all_in_project(&project, &dest)?, options).await?, Mood::Did)
        }
        ProjectCommand::Sync { dest, locked: Locked { locked }, exact, dry_run } => {
            let options = options.locked(locked).exact(exact).dry_run(dry_run);
            (cas.sync(&narrowed(&dest)?, options).await?, Mood::of(dry_run))
        }
        ProjectCommand::Update { dest, dry_run } => {
            let project = Project::find(".")?;
            let targets = all_in_project(&project, &dest)?;
            (cas.update(&project, targets, options.dry_run(dry_run)).await?, Mood::of(dry_run))
        }
    };
    report::synced(&report, mood, console)
}

fn init(console: &Console) -> Result<Exit> {
    let project = Project::init(".")?;
    let (file, roots) = (project.root().join("cas.toml"), project.roots());
    let next = match roots.len() as u64 {
        0 => "; add a source with `cas add`".into(),
        number => format!(
            " with {}; lock and install their modules with `cas sync`",
            count(number, "root")
        ),
    };
    let roots = Vec::from_iter(roots.iter().map(|root| root.to_string_lossy()));
    let json = serde_json::json!({ "file": file.to_string_lossy(), "roots": roots });
    console.done(&json, format_args!("wrote cas.toml{next}")).map(|()| Exit::Done)
}

/// The roots that `cas modules` is about, and the project whose lock file pins them.
fn roots(named: Vec<PathBuf>) -> Result<(Option<Project>, Vec<PathBuf>)> {
    // Terragrunt runs its hooks in a copy of a module, whose own cas.toml is not the user's.
    let nearest = |directory: &Path| {
        let directory = directory.canonicalize().ok()?;
        let outside = directory.components().take_while(|it| it.as_os_str() != ".terragrunt-cache");
        Project::locate(outside.collect::<PathBuf>())
    };
    let here = std::env::current_dir()?;
    let mut homes = named.iter().map(|it| nearest(it).or_else(|| nearest(&here)));
    let home = homes.next().unwrap_or_else(|| nearest(&here));
    if homes.any(|other| other != home) {
        let message = "the roots lie in different projects\nhelp: run this once for each\n";
        crate::exit::usage(clap::Error::raw(clap::error::ErrorKind::ValueValidation, message));
    }
    let project = home.map(Project::find).transpose()?;
    let listed = |project: &Project| {
        let roots = project.roots().into_iter().map(|root| project.root().join(root));
        Vec::from_iter(roots.filter(|root| root.starts_with(&here)))
    };
    let roots = match project.as_ref().filter(|_| named.is_empty()).map(listed) {
        Some(listed) if !listed.is_empty() => listed,
        _ if named.is_empty() => vec![".".into()],
        _ => named,
    };
    Ok((project, roots))
}

fn narrowed(paths: &[PathBuf]) -> Result<Project> {
    let project = Project::find(".")?;
    let paths = all_in_project(&project, paths)?;
    Ok(project.only(paths)?)
}

/// The working directory, from the project's.
fn here_in(project: &Project) -> Result<PathBuf> {
    Ok(std::env::current_dir()?.strip_prefix(project.root()).unwrap_or("".as_ref()).into())
}

/// Paths are typed from the working directory, as a shell completes them.
fn in_project(project: &Project, here: &Path, path: &Path) -> PathBuf {
    path.strip_prefix(project.root()).map_or_else(|_| here.join(path), Into::into)
}

/// No path means the whole project.
fn all_in_project(project: &Project, paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let here = here_in(project)?;
    Ok(match paths {
        [] => vec![".".into()],
        _ => paths.iter().map(|path| in_project(project, &here, path)).collect(),
    })
}

/// An address that was typed in `here`, as it has to be written in cas.toml.
fn rebased(address: &str, mut here: &Path) -> String {
    let start = address.find("::.").map_or(0, |at| at + 2);
    let portable = address.replace(MAIN_SEPARATOR, "/");
    let (getter, mut path) = portable.split_at(start);
    if !matches!(path.split(['/', '?']).next(), Some("." | "..")) {
        return address.into();
    } else if here == "" {
        return portable;
    }
    while let Some((rest, parent)) = path.strip_prefix("../").zip(here.parent()) {
        (path, here) = (rest, parent);
    }
    let path = path.strip_prefix("./").filter(|it| !it.starts_with('/')).unwrap_or(path);
    format!("{getter}./{}", here.join(path).display()).replace(MAIN_SEPARATOR, "/")
}

impl From<ToolName> for Tool {
    fn from(name: ToolName) -> Self {
        match name {
            ToolName::Opentofu => Self::OpenTofu,
            ToolName::Terraform => Self::Terraform,
        }
    }
}
