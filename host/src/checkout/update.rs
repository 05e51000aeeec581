//! Bringing a directory that exists to hold a tree, losing nothing of the user's.

use std::os::fd::OwnedFd;
use std::path::Path;

use rayon::prelude::*;
use rustix::fs::AtFlags;
use rustix::io::Errno;

use super::fill::{Filler, check_distinct};
use super::staging::{STAGING, Staging};
use super::survey::{Finding, Kind, survey};
use super::{Checkout, Fault, walk};
use crate::error::{Doing, Error, ErrorKind, Result};
use crate::files;
use crate::store::{Tree, show};
use crate::text;

impl Checkout<'_> {
    /// `root` is `dest`, open and locked. `placed` are the trees that `cas` may have put there.
    pub(super) fn update(
        &self,
        root: &OwnedFd,
        dest: &Path,
        tree: &Tree,
        placed: &[Tree],
    ) -> Result<(), Fault> {
        files::remove(&dest.join(STAGING))?;
        let findings = survey(self, root, dest, tree, placed)?;
        // A clone may hold just this tree, but its files are the user's.
        let is_clone = placed.is_empty() && dest.join(".git").exists();
        if findings.is_empty() && (!is_clone || self.options.force) {
            self.records.write(dest, root, [tree]);
            return Ok(());
        }
        self.refuse_losses(dest, tree, &findings)?;
        if placed.is_empty() && !self.options.force {
            refuse_occupied(root, dest)?;
        }

        // All that can go wrong for want of a blob or of space does so before the first change.
        let staging = Staging::create(dest.join(STAGING))?;
        let filler = Filler::new(self, tree, dest);
        let staged = |index: usize| index.to_string().into_bytes();
        let arrivals =
            findings.par_iter().enumerate().filter(|(_, finding)| finding.kind.brings_something());
        arrivals.try_for_each(|(index, finding)| {
            filler.make_path(&staging.directory, &staged(index), &finding.path)
        })?;
        self.cancel.check()?;

        // While it runs, a file may be of any of these trees, and a rerun must know them all.
        self.records.write(dest, root, placed.iter().chain([tree]));
        for (index, finding) in findings.iter().enumerate() {
            let applied = apply(root, finding, &staging.directory, &staged(index));
            if applied == Err(Errno::EXIST) {
                check_distinct(tree, &finding.path)?;
            }
            applied.doing(|| format!("update {}", dest.join(show(&finding.path)).display()))?;
        }
        self.records.write(dest, root, [tree]);
        Ok(())
    }

    fn refuse_losses(&self, dest: &Path, tree: &Tree, findings: &[Finding]) -> Result<()> {
        let at_risk = |finding: &&Finding| match finding.kind {
            Kind::InTheWay { .. } | Kind::ChangedAndDropped => !self.options.force,
            Kind::Stranded => true,
            _ => false,
        };
        let at_risk: Vec<_> = findings.iter().filter(at_risk).collect();
        if at_risk.is_empty() {
            return Ok(());
        }
        let lines = at_risk
            .iter()
            .map(|finding| format!("{} ({})", show(&finding.path), finding.kind.describe()));
        let help = match at_risk.iter().any(|finding| finding.kind == Kind::Stranded) {
            true => "move them away; not even --force deletes what cas did not place",
            false if tree.entries().is_empty() => {
                "move them away, or pass --force to leave them and remove the rest"
            }
            false => "move them away, or pass --force to overwrite them",
        };
        let message = format!(
            "{} holds files of yours that would be lost:{}",
            dest.display(),
            text::list(lines)
        );
        Err(ErrorKind::Conflict.error(message).with_help(help))
    }
}

impl Kind {
    fn brings_something(self) -> bool {
        matches!(self, Self::Missing | Self::Outdated | Self::InTheWay { .. })
    }

    fn describe(self) -> &'static str {
        match self {
            Self::InTheWay { changed: true } | Self::ChangedAndDropped => "changed",
            Self::Stranded => "in a directory that becomes a file",
            _ => "not placed by cas",
        }
    }
}

fn refuse_occupied(root: &OwnedFd, dest: &Path) -> Result<(), Error> {
    let mut names = walk::list(root).doing(|| format!("read {}", dest.display()))?;
    if names.is_empty() {
        return Ok(());
    }
    names.sort();
    let names = text::list(names.iter().map(|name| show(name)));
    Err(ErrorKind::Conflict
        .error(format!("{} is not empty, and cas did not fill it:{names}", dest.display()))
        .with_help(
            "choose another directory, or pass --force to add the source's files to this one",
        ))
}

/// Acts on one finding. Files are replaced by rename, never written: they may be the store's own.
fn apply(
    root: &OwnedFd,
    finding: &Finding,
    staging: &OwnedFd,
    staged: &[u8],
) -> rustix::io::Result<()> {
    let mut names = finding.path.split(|&byte| byte == b'/');
    let name = names.next_back().unwrap_or_default();
    let parent = names.try_fold(walk::enter(root, b".")?, walk::enter)?;
    let unlink = || rustix::fs::unlinkat(&parent, name, AtFlags::empty());
    let rename = || rustix::fs::renameat(staging, staged, &parent, name);
    match finding.kind {
        Kind::Missing if rustix::fs::statat(&parent, name, AtFlags::SYMLINK_NOFOLLOW).is_ok() => {
            Err(Errno::EXIST)
        }
        Kind::Missing | Kind::Outdated | Kind::InTheWay { .. } => match rename() {
            // A directory cannot be renamed over a file.
            Err(Errno::NOTDIR) => unlink().and_then(|()| rename()),
            renamed => renamed,
        },
        Kind::Dropped => unlink(),
        Kind::DroppedDirectory => match rustix::fs::unlinkat(&parent, name, AtFlags::REMOVEDIR) {
            Err(Errno::NOTEMPTY | Errno::EXIST) => Ok(()),
            removed => removed,
        },
        Kind::ChangedAndDropped | Kind::Stranded => Ok(()),
    }
}
