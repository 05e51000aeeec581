//! Compiling the getters that are committed as components.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use cas_testkit::getters::{Getter, workspace};

use crate::{cargo, run};

pub const TARGET: &str = "wasm32-wasip2";
const PROFILE: &str = "getter";

/// Fails if a committed component was not built from the present sources.
pub fn check() -> Result<()> {
    let stale = Getter::all(&workspace()).into_iter().filter(|getter| !getter.is_current());
    let names = stale.map(|getter| getter.name).collect::<Vec<_>>().join(" ");
    ensure!(names.is_empty(), "getters are out of date: run `cargo xtask plugins {names}`");
    Ok(())
}

/// Fails unless each committed component is, byte for byte, what its sources compile to.
pub fn compare() -> Result<()> {
    check()?;
    let mut differing = Vec::new();
    for getter in Getter::all(&workspace()) {
        if compile(&getter)? != fs::read(&getter.component)? {
            differing.push(getter.name);
        }
    }
    let names = differing.join(" ");
    ensure!(
        names.is_empty(),
        "a rebuild differs from the committed getters, as it does with another version of Rust or \
         of a dependency: run `cargo xtask plugins {names}`"
    );
    println!("every committed getter equals its rebuild");
    Ok(())
}

/// Builds the getters with these names, or all of them.
pub fn build(names: &[&str]) -> Result<()> {
    let getters = Getter::all(&workspace());
    let known: Vec<&str> = getters.iter().map(|getter| getter.name.as_str()).collect();
    if let Some(name) = names.iter().find(|name| !known.contains(name)) {
        bail!("there is no getter `{name}`; choose from: {}", known.join(", "));
    }
    let chosen = |getter: &&Getter| names.is_empty() || names.contains(&getter.name.as_str());
    getters.iter().filter(chosen).try_for_each(build_one)
}

fn build_one(getter: &Getter) -> Result<()> {
    // Taken first, so that a source saved during the build leaves the record out of date.
    let hash = getter.source_hash();
    let component = compile(getter)?;
    let changed = write_if_changed(&getter.component, &component)?;
    write_if_changed(&getter.hash_file(), hash.as_bytes())?;

    let verdict = if changed { "updated" } else { "unchanged" };
    println!("{}: {verdict}, {} KiB", getter.name, component.len() / 1024);
    Ok(())
}

fn compile(getter: &Getter) -> Result<Vec<u8>> {
    // One package at a time, or Cargo would give each getter the features that the others ask for.
    run(cargo()
        .args(["build", "--package", &getter.package, "--profile", PROFILE, "--target", TARGET])
        .arg("--target-dir")
        .arg(crate::target_dir())
        .env("CARGO_ENCODED_RUSTFLAGS", rustflags().join("\x1f")))
    .with_context(|| {
        format!("cannot build {}; it needs `rustup target add {TARGET}`", getter.name)
    })?;

    let file = format!("{}.wasm", getter.package.replace('-', "_"));
    let built = crate::target_dir().join(TARGET).join(PROFILE).join(file);
    fs::read(&built).with_context(|| format!("cannot read {}", built.display()))
}

/// Panic messages hold source paths, which would otherwise name this machine's directories.
fn rustflags() -> Vec<String> {
    let home = |variable, default| {
        let fallback = || env::home_dir().unwrap_or_default().join(default);
        env::var_os(variable).map_or_else(fallback, PathBuf::from)
    };
    let registries = fs::read_dir(home("CARGO_HOME", ".cargo").join("registry/src"));
    let registries =
        registries.into_iter().flatten().flatten().map(|entry| (entry.path(), "crates"));
    let prefixes = [(workspace(), "cas"), (home("RUSTUP_HOME", ".rustup"), "rustup")];
    let remaps = prefixes.into_iter().chain(registries);
    let remaps = remaps.map(|(from, to)| format!("--remap-path-prefix={}={to}", from.display()));
    remaps.chain(["-Ctarget-feature=+simd128".into()]).collect()
}

/// An untouched file keeps its mtime, which spares the host a rebuild.
fn write_if_changed(path: &Path, content: &[u8]) -> Result<bool> {
    if fs::read(path).is_ok_and(|present| present == content) {
        return Ok(false);
    }
    path.parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| fs::write(path, content))
        .with_context(|| format!("cannot write {}", path.display()))?;
    Ok(true)
}
