//! The modules that OpenTofu and Terraform roots call, installed as the tools would install them.
//!
//! [`Modules::walk`] follows a root's calls and resolves each package, which it reads from the store.
//! Only if all of that works does [`Modules::install`] change the root's folder.

mod address;
mod config;
mod expr;
mod folder;
mod heredoc;
mod manifest;
mod package;
mod place;
mod root;
mod scope;
mod syntax;
mod takeover;
mod tool;
mod walk;

use std::path::PathBuf;
use std::sync::Arc;

use tokio::sync::Semaphore;

use self::config::Module;
pub(crate) use self::folder::Installed;
use self::manifest::{MANIFEST, Manifest};
use self::package::Packages;
pub(crate) use self::package::{Package, PackagePin};
pub(crate) use self::root::{Root, keep_distinct, modules_beneath, uncalled};
pub use self::tool::Tool;
pub(crate) use self::walk::{Plan, Stuck};
use crate::checkout::CheckoutOptions;
use crate::digest::Digest;
use crate::error::Result;
use crate::event::Events;
use crate::install::Installer;
use crate::once::Memo;
use crate::source::Source;

/// Each keeps a file open for its lock.
const MOST_OPEN_FOLDERS: usize = 64;

/// The module calls of one command.
pub(crate) struct Modules<'a> {
    tool: Tool,
    installer: &'a Installer,
    options: CheckoutOptions,
    events: &'a Events,
    packages: Packages<'a>,
    on_disk: Memo<PathBuf, Result<Arc<Module>>>,
    open_folders: Semaphore,
}

/// How a folder's `modules.json` differs from its plan.
#[derive(Default)]
pub(crate) struct Listing {
    /// The file, if it lacks a call or has one elsewhere.
    pub(crate) outdated: Option<PathBuf>,
    /// The packages in it that are no longer called.
    pub(crate) uncalled: Vec<PathBuf>,
}

impl<'a> Modules<'a> {
    pub(crate) fn new(tool: Tool, installer: &'a Installer, options: CheckoutOptions) -> Self {
        let events = &installer.resolver.setup.events;
        let (packages, on_disk) = (Packages::new(installer, options), Memo::default());
        let open_folders = Semaphore::new(MOST_OPEN_FOLDERS);
        Self { tool, installer, options, events, packages, on_disk, open_folders }
    }

    /// Resolves a package anew for a call that is known only from a lock file.
    pub(crate) async fn renew(&self, source: Source, near: PathBuf) -> Result<Package> {
        let unplaced = CheckoutOptions { dry_run: true, ..self.options };
        Packages::new(self.installer, unplaced).resolve(self.tool.calling(source), near, None).await
    }
}

impl Plan {
    /// Each package's directory as it is shown, its path, and the tree that it should hold.
    pub(crate) fn targets(&self) -> impl Iterator<Item = (PathBuf, PathBuf, Digest)> {
        self.packages().map(|it| (self.shown(it), it.dest.clone(), it.tree.digest()))
    }

    /// How reports name a package's directory.
    pub(crate) fn shown(&self, package: &Package) -> PathBuf {
        self.root.shown(&package.key())
    }

    pub(crate) fn listing(&self) -> Listing {
        let found = Manifest::read(&self.root.folder_path());
        let wanted = self.manifest(&found).0;
        let is_listed =
            wanted.iter().all(|(key, it)| found.0.get(key).is_some_and(|own| own.agrees_with(it)));
        let uncalled =
            found.0.iter().filter(|(key, it)| it.is_package() && !wanted.contains_key(*key));
        Listing {
            outdated: (!is_listed).then(|| self.root.shown(MANIFEST)),
            uncalled: uncalled.map(|(key, _)| self.root.shown(key)).collect(),
        }
    }
}
