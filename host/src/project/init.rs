//! Starting a project.

use std::cell::Cell;
use std::io::Write;
use std::path::{Path, PathBuf};

use super::edit::quote;
use super::roots::{RootPattern, or_here};
use super::{PROJECT_FILE, Project};
use crate::error::{ErrorKind, Result};
use crate::files;
use crate::modules::{self, Tool};

const TERRAGRUNT: &str = "terragrunt.hcl";

const SOURCES: &str = "\
# Each line names a directory and what it holds. `cas add SOURCE [DEST]` writes one.
[sources]
";

const MODULES: &str = "
# The directories in which you run `init`. A pattern such as \"live/**\" also takes in new ones.
[modules]
";

impl Project {
    /// Writes a `cas.toml` in `directory`. It lists as roots the modules beneath that no other calls.
    pub fn init(directory: impl AsRef<Path>) -> Result<Self> {
        let root = files::canonical(directory.as_ref());
        let path = root.join(PROJECT_FILE);
        if path.symlink_metadata().is_ok() {
            let error = ErrorKind::Conflict.error(format!("{} exists already", path.display()));
            return Err(error.with_help("add a source to it with `cas add`"));
        }
        let has_terragrunt = Cell::new(root.join(TERRAGRUNT).exists());
        let found = modules::modules_beneath(Tool::default(), &root, |directory| {
            has_terragrunt.set(has_terragrunt.get() || directory.join(TERRAGRUNT).exists());
            directory.join(PROJECT_FILE).exists()
        });
        // Terragrunt's roots are copies that it makes, and to list others would drop their pins.
        let roots = if has_terragrunt.get() {
            Vec::new()
        } else {
            modules::uncalled(Tool::default(), found)
        };
        let mut text = String::from(SOURCES);
        if !roots.is_empty() {
            let names = roots.iter().flat_map(|it| it.strip_prefix(&root)).map(or_here);
            let lines = names.map(|name| format!("    {},\n", quote(&RootPattern::escape(&name))));
            text += &format!("{MODULES}roots = [\n{}]\n", lines.collect::<String>());
            text.extend(uses_terraform(&roots).then_some("tool = \"terraform\"\n"));
        }
        fs_err::File::create_new(path)?.write_all(text.as_bytes())?;
        Self::find(root)
    }
}

/// Each tool notes its own registry in the lock files of providers.
fn uses_terraform(roots: &[PathBuf]) -> bool {
    let locks = roots.iter().flat_map(|it| std::fs::read_to_string(it.join(".terraform.lock.hcl")));
    let locks = Vec::from_iter(locks);
    let names = |tool: Tool| locks.iter().any(|lock| lock.contains(tool.registry()));
    names(Tool::Terraform) && !names(Tool::OpenTofu)
}
