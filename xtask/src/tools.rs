//! Finding, or else installing, the real programs that `cas` is tested against.

use std::collections::BTreeSet;
use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::{output, run, target_dir};

/// A program, where it comes from, and its package there.
pub type Tool = (&'static str, Registry, &'static str);

/// A source of packages. All but Debian's are installed beneath `target/tools`.
#[derive(Clone, Copy, PartialEq)]
pub enum Registry {
    Debian,
    CondaForge,
    PyPi,
    Npm,
    Crates,
}

/// Installs those of `tools` that are missing, and returns a `PATH` on which all are found.
pub fn provide(tools: &[Tool]) -> Result<OsString> {
    let mut path: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    path.extend(Registry::ALL.map(Registry::programs));
    let missing = |registry| {
        let path = &path;
        tools.iter().filter(move |(program, from, _)| *from == registry && !is_on(path, program))
    };
    for registry in Registry::ALL {
        let programs = missing(registry).map(|tool| tool.0).collect::<Vec<_>>().join(", ");
        if programs.is_empty() {
            continue;
        }
        let installer = registry.installer();
        let advice =
            format!("cannot install {programs} with {installer}; put them on PATH yourself");
        ensure!(is_on(&path, installer), "{advice}, or install {installer}");
        eprintln!("installing {programs} with {installer}");
        registry
            .install(&missing(registry).map(|tool| tool.2).collect())
            .context(advice.clone())?;
        ensure!(missing(registry).next().is_none(), "{advice}");
    }
    Ok(env::join_paths(path)?)
}

/// Installs a Debian package that has no program to look for.
pub fn install_debian(package: &str) -> Result<()> {
    Registry::Debian.install(&[package].into())
}

fn is_on(path: &[PathBuf], program: &str) -> bool {
    path.iter().any(|directory| directory.join(program).is_file())
}

impl Registry {
    const ALL: [Self; 5] = [Self::Debian, Self::CondaForge, Self::PyPi, Self::Npm, Self::Crates];

    fn installer(self) -> &'static str {
        match self {
            Self::Debian => "apt-get",
            Self::CondaForge => "micromamba",
            Self::PyPi => "python3",
            Self::Npm => "npm",
            Self::Crates => "cargo",
        }
    }

    fn prefix(self) -> PathBuf {
        target_dir().join("tools").join(self.installer())
    }

    /// Where it puts programs that an ordinary `PATH` lacks.
    pub fn programs(self) -> PathBuf {
        match self {
            Self::Debian => "/usr/sbin".into(),
            Self::CondaForge | Self::PyPi | Self::Crates => self.prefix().join("bin"),
            Self::Npm => self.prefix().join("node_modules/.bin"),
        }
    }

    fn install(self, packages: &BTreeSet<&str>) -> Result<()> {
        let prefix = self.prefix();
        let mut installer = Command::new(self.installer());
        match self {
            Self::Debian => {
                run(apt_get()?.arg("update"))?;
                run(apt_get()?.args(["install", "--yes", "--no-install-recommends"]).args(packages))
            }
            Self::CondaForge => {
                let verb = if prefix.join("conda-meta").is_dir() { "install" } else { "create" };
                installer.args([verb, "--yes", "--quiet", "--override-channels"]);
                run(installer
                    .args(["--channel=conda-forge", "--prefix"])
                    .arg(prefix)
                    .args(packages))
            }
            Self::PyPi => {
                run(installer.args(["-m", "venv"]).arg(&prefix))?;
                let python = self.programs().join("python");
                run(Command::new(python).args(["-m", "pip", "install", "--quiet"]).args(packages))
            }
            Self::Npm => {
                installer.args(["install", "--no-audit", "--no-fund", "--prefix"]);
                run(installer.arg(prefix).args(packages))
            }
            // Unoptimised, since building takes far longer than running.
            Self::Crates => {
                installer.args(["install", "--debug", "--locked", "--root"]);
                run(installer.arg(prefix).args(packages))
            }
        }
    }
}

fn apt_get() -> Result<Command> {
    let user = output(Command::new("id").arg("-u"))?;
    let mut command = Command::new(if user.trim() == "0" { "env" } else { "sudo" });
    command.args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "--quiet"]);
    Ok(command)
}
