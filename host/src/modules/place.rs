//! Where a module's files are: on this machine, or in a package.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use super::package::Package;
use crate::error::{ErrorKind, Result};
use crate::{checkout, os, source};

/// The most links that Linux follows for one path.
const MOST_LINKS: u32 = 40;

#[derive(Clone)]
pub(super) struct Place {
    /// As `modules.json` has it, and so as the module sees itself in `path.module`.
    pub(super) dir: PathBuf,
    pub(super) files: Files,
}

#[derive(Clone)]
pub(super) enum Files {
    /// With no link in the path, which is absolute or starts at the root.
    OnDisk(PathBuf),
    InPackage {
        package: Arc<Package>,
        /// Where the package lies, as `modules.json` would say it.
        top: PathBuf,
        directory: Vec<u8>,
    },
}

impl Place {
    /// `path` is absolute, or starts at `root`.
    pub(super) fn on_disk(root: &Path, path: &Path) -> Result<Self> {
        let real = without_links(root, path).filter(|real| root.join(real).is_dir());
        let dir = real.ok_or_else(|| {
            ErrorKind::NotFound.error(format!("there is no directory {}", tidy(path).display()))
        })?;
        Ok(Self { files: Files::OnDisk(dir.clone()), dir })
    }

    pub(super) fn in_package(package: Arc<Package>, top: PathBuf, directory: Vec<u8>) -> Self {
        let dir = tidy(&top.join(os::path_of(&directory)));
        Self { dir, files: Files::InPackage { package, top, directory } }
    }

    /// Where a relative call from here leads. It may not leave a package, or a remote module could
    /// have any directory of this machine read.
    pub(super) fn beside(&self, root: &Path, path: &Path) -> Result<Self> {
        match &self.files {
            Files::OnDisk(own) => Self::on_disk(root, &own.join(path)),
            Files::InPackage { package, top, directory } => {
                let found = checkout::directory_at(&package.tree, directory, path);
                let found = found.ok_or_else(|| {
                    let message = format!("its package has no directory {}", path.display());
                    ErrorKind::NotFound.error(message).with_help(
                        "a remote module can call only directories of its own package by a path",
                    )
                })?;
                Ok(Self::in_package(package.clone(), top.clone(), found))
            }
        }
    }

    pub(super) fn package(&self) -> Option<&Package> {
        match &self.files {
            Files::OnDisk(_) => None,
            Files::InPackage { package, .. } => Some(package),
        }
    }

    pub(super) fn is_same(&self, other: &Self, root: &Path) -> bool {
        match (&self.files, &other.files) {
            (Files::OnDisk(own), Files::OnDisk(other)) => {
                tidy(&root.join(own)) == tidy(&root.join(other))
            }
            (
                Files::InPackage { package, directory, .. },
                Files::InPackage { package: other, directory: others, .. },
            ) => package.tree.digest() == other.tree.digest() && directory == others,
            _ => false,
        }
    }
}

/// A path as the tools write it: with `..` taken by the names alone, and no `./` before it.
pub(super) fn tidy(path: &Path) -> PathBuf {
    let path = source::normalise(path);
    match path.strip_prefix(".") {
        Ok(rest) if rest != "" => rest.into(),
        _ => path,
    }
}

/// Follows links as the tools do: a relative path stays relative unless a link on it is absolute.
fn without_links(root: &Path, path: &Path) -> Option<PathBuf> {
    let names = |path: &Path| {
        Vec::from_iter(path.components().rev().map(|it| PathBuf::from(Component::as_os_str(it))))
    };
    let (mut real, mut ahead, mut links) = (PathBuf::from("."), names(&tidy(path)), 0);
    while let Some(name) = ahead.pop() {
        let next = tidy(&real.join(name));
        match root.join(&next).read_link() {
            Ok(_) if links == MOST_LINKS => return None,
            Ok(target) => {
                links += 1;
                ahead.extend(names(&target));
            }
            Err(_) => real = next,
        }
    }
    Some(real)
}
