//! Building and running the fuzz targets in `fuzz/`.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use cas_testkit::getters::workspace;

use crate::tools::Registry::Debian;
use crate::tools::{self, Tool};
use crate::{cargo, run, target_dir};

/// Each target, and the program that has it.
const TARGETS: [(&str, &str); 8] = [
    ("address", "host"),
    ("tree", "host"),
    ("bundle", "host"),
    ("lock", "host"),
    ("pkt-line", "getters"),
    ("pack", "getters"),
    ("archive", "getters"),
    ("checksums", "getters"),
];

/// libFuzzer is C++, and the others make seeds.
const TOOLS: &[Tool] = &[
    ("c++", Debian, "g++"),
    ("bzip2", Debian, "bzip2"),
    ("xz", Debian, "xz-utils"),
    ("zstd", Debian, "zstd"),
];

/// Runs the named targets, or all, one after another. With `--minutes 0` each tries only its seeds
/// and the inputs that earlier runs kept.
pub fn fuzz(arguments: &[&str]) -> Result<()> {
    let (names, minutes) = match arguments {
        [names @ .., "--minutes", value] => {
            (names, value.parse::<u32>().with_context(|| format!("`{value}` is not a number"))?)
        }
        names => (names, 10),
    };
    let known = TARGETS.map(|(name, _)| name);
    if let Some(name) = names.iter().find(|name| !known.contains(name)) {
        bail!("there is no fuzz target `{name}`; choose from: {}", known.join(", "));
    }
    let chosen =
        || TARGETS.into_iter().filter(|(name, _)| names.is_empty() || names.contains(name));

    tools::provide(TOOLS)?;
    chosen()
        .map(|(_, program)| program)
        .collect::<BTreeSet<_>>()
        .into_iter()
        .try_for_each(build)?;
    let mut failed = Vec::new();
    for (name, program) in chosen() {
        if !passes(name, program, minutes)? {
            let binary = binary(program);
            failed.push(format!("FUZZ_TARGET={name} {} FILE", binary.display()));
        }
    }
    ensure!(failed.is_empty(), "to repeat a finding, run\n{}", failed.join("\n"));
    Ok(())
}

fn build(program: &str) -> Result<()> {
    run(cargo()
        .args(["build", "--package", "cas-fuzz", "--example", program, "--features", program])
        .arg("--target-dir")
        .arg(target_dir())
        .env("CARGO_INCREMENTAL", "0")
        .env("RUSTC_WORKSPACE_WRAPPER", workspace().join("fuzz/instrument")))
}

fn binary(program: &str) -> PathBuf {
    target_dir().join("debug/examples").join(program)
}

/// libFuzzer stops at the first finding, and writes its input beside the corpus.
fn passes(name: &str, program: &str, minutes: u32) -> Result<bool> {
    let directory = target_dir().join("fuzz").join(name);
    let corpus = directory.join("corpus");
    fs::create_dir_all(&corpus)?;
    // In memory if possible, since some targets write files and sync them for every input.
    let scratch = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir())?;
    let length = match minutes {
        0 => "-runs=0".into(),
        _ => format!("-max_total_time={}", u64::from(minutes) * 60),
    };
    println!("==> {name}");
    let status = Command::new(binary(program))
        .args([&length, "-timeout=60", "-verbosity=0", "-print_funcs=0", "-print_final_stats=1"])
        .arg(format!("-artifact_prefix={}/", directory.display()))
        .arg(&corpus)
        .env("FUZZ_TARGET", name)
        .env("FUZZ_SEEDS", &corpus)
        .env("TMPDIR", scratch.path())
        .status();
    Ok(status.with_context(|| format!("cannot run the fuzz target {name}"))?.success())
}
