//! The part of a project that a command is about.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::lock::LockFile;
use super::name::TargetName;
use super::{PROJECT_FILE, Project};
use crate::error::{ErrorKind, Result};
use crate::{source, text};

/// The targets and roots at or beneath some paths. The default is none.
#[derive(Clone, Debug, Default)]
pub(crate) struct Selection(BTreeSet<PathBuf>);

impl Selection {
    pub(super) fn all() -> Self {
        Self([PathBuf::new()].into())
    }

    pub(super) fn is_all(&self) -> bool {
        self.0.contains(Path::new(""))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn has(&self, name: impl AsRef<Path>) -> bool {
        name.as_ref().ancestors().any(|above| self.0.contains(above))
    }

    /// Whether `name` is selected, or lies above something that is.
    pub(super) fn overlaps(&self, name: &Path) -> bool {
        self.has(name) || has_beneath(&self.0, name)
    }
}

impl<'a> Extend<&'a TargetName> for Selection {
    fn extend<T: IntoIterator<Item = &'a TargetName>>(&mut self, names: T) {
        self.0.extend(names.into_iter().map(|name| name.as_ref().to_owned()));
    }
}

impl Project {
    /// Each path must lead to a target, a dropped target or a root. `.` is the whole project.
    pub(crate) fn select(
        &self,
        paths: impl IntoIterator<Item = impl AsRef<Path>>,
    ) -> Result<Selection> {
        let parse = |path: &Path| match source::normalise(path) {
            path if path == Path::new(".") || path == Path::new("") => Ok(PathBuf::new()),
            _ => TargetName::of_path(path).map(|name| name.as_ref().into()),
        };
        let paths: BTreeSet<_> =
            paths.into_iter().map(|it| parse(it.as_ref())).collect::<Result<_>>()?;
        let mut known: BTreeSet<_> = self.targets().map(Path::to_owned).collect();
        let unknown = |known: &_| paths.iter().find(|it| *it != "" && !has_beneath(known, it));
        if unknown(&known).is_some() {
            known.extend(self.roots());
            let listed = text::list(known.iter().map(|path| path.display()));
            let locked = LockFile::read(&self.lock_path()).unwrap_or_default().targets.into_keys();
            known.extend(locked.map(|name| name.as_ref().into()));
            if let Some(path) = unknown(&known) {
                let message = format!("`{}` is not a target in {PROJECT_FILE}", path.display());
                return Err(ErrorKind::Invalid
                    .error(message)
                    .with_help(format!("the targets are:{listed}")));
            }
        }
        Ok(Selection(paths))
    }
}

/// Whether any of `paths` is `above` or lies beneath it.
fn has_beneath(paths: &BTreeSet<PathBuf>, above: &Path) -> bool {
    paths.range(above.to_owned()..).next().is_some_and(|path| path.starts_with(above))
}
