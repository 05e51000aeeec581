//! One module: the files of a directory, read together.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use bytesize::ByteSize;
use rayon::prelude::*;

use super::expr::Expr;
use super::syntax::{Arguments, Call, File};
use super::tool::{Role, Tool};
use crate::error::{Doing, ErrorKind, Result};

/// Parsing takes some thirty times a file's length in memory.
const LONGEST_FILE: ByteSize = ByteSize::mib(64);

/// Where the tools look for test files, beside the root itself.
const TESTS: &str = "tests";

#[derive(Default)]
pub(super) struct Module {
    pub(super) calls: BTreeMap<String, Call>,
    pub(super) locals: Arguments,
    pub(super) defaults: Arguments,
}

impl Module {
    /// `read` gives the content of one of the directory's files, which have these `names`.
    pub(super) fn parse(
        tool: Tool,
        names: Vec<String>,
        read: impl Fn(&str) -> Result<Vec<u8>> + Sync,
    ) -> Result<Self> {
        let mut files = tool.files(names);
        files.retain(|(_, role)| *role != Role::Test);
        files.sort_by_key(|(_, role)| *role == Role::Override);
        let parsed: Vec<_> =
            files.par_iter().map(|(name, _)| File::parse(name, &read(name)?)).collect();
        let mut module = Self::default();
        for ((_, role), file) in files.into_iter().zip(parsed) {
            let File { calls, locals, defaults, .. } = file?;
            calls.into_iter().try_for_each(|call| module.add(call, role))?;
            module.locals.extend(locals);
            module.defaults.extend(defaults);
        }
        Ok(module)
    }

    pub(super) fn read(tool: Tool, directory: &Path) -> Result<Self> {
        Self::parse(tool, files_in(directory)?, |name| read(directory, name))
    }

    fn add(&mut self, call: Call, role: Role) -> Result<()> {
        let Call { name, at, .. } = &call;
        let invalid = |why| ErrorKind::Invalid.error(format!("{at}: module \"{name}\" {why}"));
        match (self.calls.entry(name.clone()), role) {
            (Entry::Occupied(mut base), Role::Override) => {
                let base = base.get_mut();
                if call.arguments.contains_key("source") {
                    base.at = call.at;
                }
                base.arguments.extend(call.arguments);
            }
            (Entry::Occupied(first), _) => {
                return Err(invalid(format!("is already called at {}", first.get().at)));
            }
            (Entry::Vacant(_), Role::Override) => {
                return Err(invalid("overrides a call that no other file has".into()));
            }
            (Entry::Vacant(place), _) => drop(place.insert(call)),
        }
        Ok(())
    }
}

/// The modules that a root's test files call, each with its key.
pub(super) fn test_calls(tool: Tool, root: &Path) -> Result<Vec<(String, Call)>> {
    let mut calls = Vec::new();
    for directory in ["", TESTS].into_iter().filter(|directory| root.join(directory).is_dir()) {
        let files = tool.files(files_in(&root.join(directory))?).into_iter();
        for (name, _) in files.filter(|(_, role)| *role == Role::Test) {
            let path = if directory.is_empty() { name } else { format!("{directory}/{name}") };
            let stem = path.strip_suffix(".tftest.hcl").unwrap_or(&path).replace('/', ".");
            let runs = File::parse(&path, &read(root, &path)?)?.runs.into_iter();
            calls.extend(runs.map(|run| (format!("test.{stem}.{}", run.name), run)));
        }
    }
    Ok(calls)
}

/// What a root's variables are set to by the environment and by the files that the tools read
/// unasked. `None` if one of those cannot be read, as when it is encrypted.
pub(super) fn root_values(root: &Path) -> Option<Arguments> {
    let variables = std::env::vars_os().filter_map(|(name, value)| {
        let name = name.to_str()?.strip_prefix("TF_VAR_")?.to_owned();
        Some((name, Expr::Text(value.into_string().ok()?)))
    });
    let mut values: Arguments = variables.collect();
    let rank = |name: &str| match name.strip_suffix(".json").unwrap_or(name) {
        "terraform.tfvars" => Some(0),
        other => other.ends_with(".auto.tfvars").then_some(1),
    };
    let names = files_in(root).ok()?.into_iter().filter_map(|name| Some((rank(&name)?, name)));
    for (_, name) in BTreeSet::from_iter(names) {
        values.extend(File::parse(&name, &read(root, &name).ok()?).ok()?.values);
    }
    Some(values)
}

/// Whether the tool would find a module in `directory`.
pub(crate) fn is_module(tool: Tool, directory: &Path) -> bool {
    let files = tool.files(files_in(directory).unwrap_or_default());
    files.iter().any(|(_, role)| *role == Role::Primary)
}

pub(super) fn check_length(name: &str, length: u64) -> Result<()> {
    match ByteSize(length) > LONGEST_FILE {
        true => Err(ErrorKind::Refused.error(format!("{name} is larger than {LONGEST_FILE}"))),
        false => Ok(()),
    }
}

fn files_in(directory: &Path) -> Result<Vec<String>> {
    let entries = std::fs::read_dir(directory).doing(|| format!("read {}", directory.display()))?;
    let files = entries.flatten().filter(|entry| entry.file_type().is_ok_and(|it| !it.is_dir()));
    Ok(files.filter_map(|entry| entry.file_name().into_string().ok()).collect())
}

fn read(directory: &Path, name: &str) -> Result<Vec<u8>> {
    let path = directory.join(name);
    let found = path.metadata().doing(|| format!("read {name}"))?;
    // A device or a pipe might never end.
    if !found.is_file() {
        return Err(ErrorKind::Invalid.error(format!("{name} is not a plain file")));
    }
    check_length(name, found.len())?;
    std::fs::read(path).doing(|| format!("read {name}"))
}
