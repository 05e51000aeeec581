//! The refusals that keep an update from harming what is the user's. All come before any change.

use super::history::History;
use super::survey::{Difference, Kind};
use super::{Checkout, STAGING, Target};
use crate::error::{Doing, ErrorKind, Result};
use crate::store::{Tree, show};
use crate::text;

impl Checkout {
    pub(super) fn refuse_harm(
        &self,
        target: &Target<'_>,
        tree: &Tree,
        history: &History,
        changes: &[Difference],
    ) -> Result<()> {
        self.refuse_losses(target, tree, changes)?;
        if self.options.force {
            return Ok(());
        }
        // A clone may hold just this tree, but its files are the user's.
        if history.placed.is_empty() && (target.is_clone || !changes.is_empty()) {
            refuse_occupied(target)?;
        }
        changes.iter().find_map(|change| history.guards(change)).map_or(Ok(()), |path| {
            let clone = target.dest.join(show(path));
            Err(ErrorKind::Conflict
                .error(format!("{} is a git clone, which this would change", clone.display()))
                .with_help("move it away, or pass --force to write the source's files into it"))
        })
    }

    fn refuse_losses(
        &self,
        target: &Target<'_>,
        tree: &Tree,
        changes: &[Difference],
    ) -> Result<()> {
        let describe = |change: &Difference| {
            let why = match change.kind {
                Kind::Stranded => "in a directory that becomes a file",
                _ if self.options.force => return None,
                Kind::InTheWay { changed: true } | Kind::ChangedAndDropped => "changed",
                Kind::InTheWay { changed: false } => "not placed by cas",
                _ => return None,
            };
            Some(format!("{} ({why})", show(&change.path)))
        };
        let at_risk: Vec<_> = changes.iter().filter_map(describe).collect();
        if at_risk.is_empty() {
            return Ok(());
        }
        let help = match changes.iter().any(|change| change.kind == Kind::Stranded) {
            true => "move them away; not even --force deletes what cas did not place",
            false if tree.entries().is_empty() => {
                "move them away, or pass --force to leave them and remove the rest"
            }
            false => "move them away, or pass --force to overwrite them",
        };
        let (dest, at_risk) = (target.dest.display(), text::list(at_risk));
        let message = format!("{dest} holds files of yours that would be lost:{at_risk}");
        Err(ErrorKind::Conflict.error(message).with_help(help))
    }
}

fn refuse_occupied(target: &Target<'_>) -> Result<()> {
    let dest = target.dest.display();
    let mut names = target.root.list().doing(|| format!("read {dest}"))?;
    names.retain(|name| !name.starts_with(STAGING.as_bytes()));
    if names.is_empty() {
        return Ok(());
    }
    let names = text::list(names.iter().map(|name| show(name)));
    Err(ErrorKind::Conflict
        .error(format!("{dest} is not empty, and cas did not fill it:{names}"))
        .with_help(
            "choose another directory, or pass --force to add the source's files to this one",
        ))
}
