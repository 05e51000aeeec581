//! Project chores, run as `cargo xtask`.

mod bench;
mod dist;
mod faults;
mod fuzz;
mod interop;
mod plugins;
mod semver;
mod tools;
mod wine;

use std::env;
use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use cas_testkit::getters::workspace;

const USAGE: &str = "\
usage: cargo xtask plugins [NAME...]    rebuild the committed getters from source
       cargo xtask plugins --check      fail if one is older than its sources
       cargo xtask plugins --compare    also fail if a rebuild gives other bytes; it changes no file
       cargo xtask bench [CASE...]      race cas against its peers; `--binary FILE` first skips the build
       cargo xtask cross                lint the code for Windows and macOS
       cargo xtask dist [TARGET...]     write an archive for each system to target/dist
       cargo xtask faults [OPTION N...] run the fault test to 10,000 --faults with 200 --power-cuts; --seed varies it
       cargo xtask fuzz [TARGET...]     fuzz each parser for ten minutes; `--minutes N` last varies it
       cargo xtask interop [OPTION...]  install real servers and peers, and test against them
       cargo xtask semver               fail if the library breaks a program written for the release
       cargo xtask wine [--binary FILE] run the tests that apply against the Windows binary";

fn main() -> Result<()> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    match arguments.as_slice() {
        ["plugins", "--check"] => plugins::check(),
        ["plugins", "--compare"] => plugins::compare(),
        ["plugins", names @ ..] => plugins::build(names),
        ["bench", arguments @ ..] => bench::bench(arguments),
        ["cross"] => dist::target::lint(),
        ["dist", targets @ ..] => dist::dist(targets),
        ["faults", options @ ..] => faults::test(options),
        ["fuzz", arguments @ ..] => fuzz::fuzz(arguments),
        ["interop", options @ ..] => interop::test(options),
        ["semver"] => semver::check(),
        ["wine"] => wine::test(None),
        ["wine", "--binary", binary] => wine::test(Some(binary.as_ref())),
        _ => bail!("no such task\n\n{USAGE}"),
    }
}

/// The Cargo that is running this task, at the root of the workspace.
fn cargo() -> Command {
    as_cargo(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()))
}

/// Cargo, or a program that wraps it.
fn as_cargo(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.current_dir(workspace());
    // `cargo run` describes this package in variables that some build scripts watch, so passing
    // them on would rebuild what a plain `cargo test` has built.
    for (name, _) in env::vars_os() {
        if name.to_str().is_some_and(|name| {
            name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_")
        }) {
            command.env_remove(name);
        }
    }
    command
}

/// Where build products go.
fn target_dir() -> PathBuf {
    workspace().join(env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into()))
}

/// Runs a command to its end, with its output on the terminal.
fn run(command: &mut Command) -> Result<()> {
    let program = command.get_program().display().to_string();
    let status = command.status().with_context(|| format!("cannot run {program}"))?;
    ensure!(status.success(), "{program} failed ({status})");
    Ok(())
}

/// Runs a command to its end, and returns what it printed.
fn output(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let ended = command.stderr(Stdio::inherit()).output();
    let ended = ended.with_context(|| format!("cannot run {program}"))?;
    ensure!(ended.status.success(), "{program} failed ({})", ended.status);
    Ok(String::from_utf8(ended.stdout)?)
}
