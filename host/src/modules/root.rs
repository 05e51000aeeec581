//! A root: a directory in which the tool is run.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::address::Address;
use super::config::{self, Module};
use super::place::{self, Place};
use super::scope::{Inputs, Scope};
use super::tool::Tool;
use crate::error::{Error, ErrorKind, Result};
use crate::files;

#[derive(Clone, Debug)]
pub(crate) struct Root {
    /// How messages and reports name it.
    pub(crate) name: PathBuf,
    /// With no links in its path.
    pub(super) directory: PathBuf,
    /// Where its modules go, as the tool says it: absolute, or from the root.
    pub(super) folder: PathBuf,
}

impl Root {
    pub(crate) fn new(name: PathBuf, directory: &Path) -> Self {
        let data = std::env::var_os("TF_DATA_DIR").filter(|data| !data.is_empty());
        let data = PathBuf::from(data.unwrap_or_else(|| ".terraform".into()));
        let folder = place::tidy(&data.join("modules"));
        Self { name, directory: files::canonical(directory), folder }
    }

    pub(crate) fn folder_path(&self) -> PathBuf {
        self.directory.join(&self.folder)
    }

    /// How messages and reports name an entry of its folder.
    pub(crate) fn shown(&self, key: &str) -> PathBuf {
        place::tidy(&self.name.join(&self.folder).join(key))
    }

    /// Packages replace what is at their keys, so none of the user's own modules may be there.
    pub(super) fn check_apart(&self, module: &Path) -> Result<()> {
        if !module.starts_with(place::tidy(&self.folder_path())) {
            return Ok(());
        }
        let (module, folder) = (module.display(), self.folder.display());
        Err(ErrorKind::Conflict
            .error(format!("{module} lies in {folder}, where modules are installed"))
            .with_help("move it, or set TF_DATA_DIR to another directory"))
    }
}

/// Drops second names for one root. Refuses different roots that would fill one folder, as they do
/// under an absolute `TF_DATA_DIR`.
pub(crate) fn keep_distinct(roots: &mut Vec<Root>) -> Result<(), (PathBuf, Error)> {
    let (mut directories, mut folders) = (BTreeSet::new(), BTreeSet::new());
    roots.retain(|root| directories.insert(root.directory.clone()));
    let Some(root) = roots.iter().find(|root| !folders.insert(place::tidy(&root.folder_path())))
    else {
        return Ok(());
    };
    let message =
        format!("several roots would install their modules in {}", root.folder_path().display());
    let help = "make TF_DATA_DIR a path within each root, or name one root at a time";
    Err((root.name.clone(), ErrorKind::Invalid.error(message).with_help(help)))
}

/// The directories with a module in them at or beneath `start`. Hidden ones, such as `.terraform`,
/// and those that are `skipped` are not entered.
pub(crate) fn modules_beneath(
    tool: Tool,
    start: &Path,
    skipped: impl Fn(&Path) -> bool,
) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(start).sort_by_file_name().into_iter().filter_entry(|it| {
        let is_hidden = it.file_name().as_encoded_bytes().starts_with(b".");
        it.depth() == 0 || it.file_type().is_dir() && !is_hidden && !skipped(it.path())
    });
    let directories = entries.flatten().map(walkdir::DirEntry::into_path);
    directories.filter(|directory| config::is_module(tool, directory)).collect()
}

/// Those of `modules` that none of the others calls.
pub(crate) fn uncalled(tool: Tool, mut modules: Vec<PathBuf>) -> Vec<PathBuf> {
    let mut called = BTreeSet::new();
    for directory in &modules {
        let module = &Module::read(tool, directory).unwrap_or_default();
        let scope = Scope { module, inputs: Inputs::Root(directory, Default::default()) };
        let sources = module.calls.values().flat_map(|it| scope.text(it.arguments.get("source")));
        for source in sources.flatten() {
            if let Ok((Address::Relative(path), _)) = Address::parse(tool, &source, None)
                && let Ok(place) = Place::on_disk(directory, &path)
            {
                called.insert(place::tidy(&directory.join(place.dir)));
            }
        }
    }
    modules.retain(|module| !called.contains(module));
    modules
}
