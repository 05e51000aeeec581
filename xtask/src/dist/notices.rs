//! The licences of all that a binary holds: the host's crates, and those of the built-in getters.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use cas_testkit::getters::{Getter, workspace};
use serde_json::Value;
use walkdir::WalkDir;

use super::target::Target;
use crate::{cargo, output, plugins};

const PREFACE: &str = "\
cas holds code from the crates below, and from Rust's standard library (MIT OR Apache-2.0).
The getters use wasi-libc, the Linux builds musl, and the Windows build the MinGW-w64 runtime.
The crates' licence texts follow the list.
";

pub fn of(target: Target) -> Result<String> {
    let mut used = linked_into("cas-host", &target.to_string())?;
    for getter in Getter::all(&workspace()) {
        if getter.component.starts_with(workspace().join("host")) {
            used.extend(linked_into(&getter.package, plugins::TARGET)?);
        }
    }
    let metadata = output(cargo().args(["metadata", "--locked", "--format-version=1"]))?;
    let metadata: Value = serde_json::from_str(&metadata)?;
    let (mut notices, mut users) = (format!("{PREFACE}\n"), BTreeMap::<_, BTreeSet<_>>::new());
    for package in metadata["packages"].as_array().context("Cargo lists no packages")? {
        let field = |name| package[name].as_str().unwrap_or_default();
        let name = format!("{} v{}", field("name"), field("version"));
        if used.contains(&name) {
            writeln!(notices, "{name}: {} {}", field("license"), field("repository"))?;
            for file in licence_files(&Path::new(field("manifest_path")).with_file_name("")) {
                let text = String::from_utf8_lossy(&fs::read(file)?).trim().to_owned();
                users.entry(text).or_default().insert(name.clone());
            }
        }
    }
    for (text, names) in users {
        write!(notices, "\n{}\n{}\n\n{text}\n", "=".repeat(80), Vec::from_iter(names).join(", "))?;
    }
    Ok(notices)
}

/// Names with versions. One of this workspace also has its path, and so matches no package later.
fn linked_into(package: &str, triple: &str) -> Result<BTreeSet<String>> {
    let mut tree = cargo();
    tree.args(["tree", "--locked", "--edges=normal,no-proc-macro", "--prefix=none"]);
    let listed = output(tree.args(["--package", package, "--target", triple]))?;
    Ok(listed.lines().map(|line| line.trim_end_matches(" (*)").into()).collect())
}

/// A crate that wraps a C library has that library's licence further down.
fn licence_files(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let is_licence = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy().to_uppercase();
        let is_named =
            ["LICEN", "COPYING", "COPYRIGHT", "NOTICE"].iter().any(|it| name.starts_with(it));
        is_named && entry.file_type().is_file() && !name.ends_with(".RS")
    };
    WalkDir::new(directory)
        .max_depth(4)
        .into_iter()
        .flatten()
        .filter(is_licence)
        .map(|it| it.into_path())
}
