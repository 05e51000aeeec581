//! Comparing the library with the release's, by cargo-semver-checks.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use cas_testkit::getters::workspace;

use crate::tools::{self, Registry};
use crate::{cargo, run, target_dir};

/// The commit of version 0.1.0.
const RELEASE: &str = "3400326";

/// JSON is an unstable output of rustdoc. Were the variable set for all of Cargo, build scripts
/// would see it and every dependency would be compiled again.
const RUSTDOC: &str = "#!/bin/sh\nRUSTC_BOOTSTRAP=1 exec rustdoc \"$@\"\n";

/// Fails if a program that compiled against the release might not compile now.
pub fn check() -> Result<()> {
    let tool = ("cargo-semver-checks", Registry::Crates, "cargo-semver-checks");
    let path = tools::provide(&[tool])?;

    let scratch = tempfile::tempdir()?;
    let [rustdoc, archive, before, after] =
        ["rustdoc", "release.tar", "before.json", "after.json"].map(|it| scratch.path().join(it));
    cas_testkit::write_executable(&rustdoc, RUSTDOC);
    let (mut git, release) = (Command::new("git"), target_dir().join("semver").join(RELEASE));
    run(git.current_dir(workspace()).args(["archive", RELEASE, "--output"]).arg(&archive))
        .context("cannot read the release; a shallow clone needs `git fetch --unshallow`")?;
    cas_testkit::tar::unpack(&fs::read(archive)?, &release);

    // Cargo would take the two for one package, and mix what their build scripts make, unless their
    // profiles differ.
    let apart = "--config=profile.dev.package.cas-host.codegen-units=255";
    describe(cargo().current_dir(release).arg(apart), &rustdoc, &before)?;
    describe(&mut cargo(), &rustdoc, &after)?;
    run(Command::new(tool.0)
        .env("PATH", path)
        .args(["semver-checks", "--release-type=minor", "--baseline-rustdoc"])
        .arg(before)
        .arg("--current-rustdoc")
        .arg(after))
}

/// Writes the library's items to `json`. cargo-semver-checks could, but would compile wasmtime
/// anew for each version.
fn describe(cargo: &mut Command, rustdoc: &Path, json: &Path) -> Result<()> {
    run(cargo
        .env("RUSTDOC", rustdoc)
        .args(["rustdoc", "--locked", "--lib", "--target-dir"])
        .arg(target_dir())
        .args(["--", "-Zunstable-options", "--output-format=json", "--cap-lints=allow"])
        .args(["--document-private-items", "--document-hidden-items"]))?;
    let written = target_dir().join("doc/cas.json");
    fs::copy(&written, json).with_context(|| format!("cannot read {}", written.display()))?;
    Ok(fs::remove_file(written)?)
}
