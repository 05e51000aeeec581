//! Bringing a directory that exists to hold a tree, losing nothing of the user's.

use std::io::{self, ErrorKind as Cause};
use std::thread;

use rayon::prelude::*;

use super::change::{Change, Edition};
use super::dating::Dating;
use super::fill::Filler;
use super::history::History;
use super::records::Record;
use super::staging::{STAGING, Staging};
use super::survey::{Difference, Kind};
use super::walk::{self, Child};
use super::{Checkout, Fault, Target, spelling};
use crate::error::{Doing, Result};
use crate::files::{self, Flush};
use crate::os::Dir;
use crate::store::{Node, Tree, show};
use crate::text;

/// What an update comes to.
struct Plan {
    changes: Vec<Difference>,
    /// What is the user's, and stays.
    foreign: Vec<Difference>,
    /// What is the user's, and does not.
    discarded: Vec<String>,
}

impl Checkout {
    pub(super) fn update(
        &self,
        target: &Target<'_>,
        tree: &Tree,
        edition: &Edition,
        history: &History,
    ) -> Result<Change, Fault> {
        let Plan { changes, foreign, discarded } = thread::scope(|scope| {
            // The disk takes about as long over a new tree's list as the survey does.
            let is_new = history.placed.last().is_some_and(|last| last.digest() != tree.digest());
            if is_new && !self.options.dry_run {
                scope.spawn(|| self.records.write_ahead(tree));
            }
            self.plan(target, tree, history)
        })?;
        let is_forced_clone = target.is_clone && (self.options.force || history.is_forced_clone);
        let record = Record::new(target.dest, &target.root).forced_clone(is_forced_clone);
        let record = record.of_edition(edition);
        let change =
            Change { from: history.edition.clone(), discarded, ..Change::of(&changes, tree) };
        if self.options.dry_run {
            self.name_foreign(target, &foreign);
            return Ok(change);
        }
        if !changes.is_empty() {
            self.change(target, tree, history, &changes, record)?;
        } else if !target.is_clone || is_forced_clone {
            let flush = if history.is_recorded { Flush::Now } else { Flush::Later };
            self.records.write(record.dated(None, history), [tree], flush)?;
        }
        self.name_foreign(target, &foreign);
        self.name_removed_by_date(target, tree, history);
        Ok(change)
    }

    /// Removes all that `cas` placed. No file arrives, so what is on record stays true throughout.
    pub(super) fn clear(
        &self,
        target: &Target<'_>,
        nothing: &Tree,
        history: &History,
    ) -> Result<()> {
        let Plan { changes, foreign, .. } = self.plan(target, nothing, history)?;
        self.name_foreign(target, &foreign);
        if !self.options.dry_run {
            changes.iter().try_for_each(|change| target.apply(change, &target.root, b""))?;
            self.name_removed_by_date(target, nothing, history);
        }
        Ok(())
    }

    fn plan(&self, target: &Target<'_>, tree: &Tree, history: &History) -> Result<Plan> {
        if !self.options.dry_run {
            files::remove(&target.dest.join(STAGING))?;
        }
        let mut changes = self.survey(target, tree, &history.placed)?;
        let discarded = if self.options.exact { target.disown(&mut changes)? } else { Vec::new() };
        let is_foreign = |it: &mut Difference| matches!(it.kind, Kind::Foreign { .. });
        let mut foreign: Vec<_> = changes.extract_if(.., is_foreign).collect();
        self.refuse_harm(target, tree, history, &changes)?;
        // Git may be tracking a file that `cas` placed before there was a clone around it.
        foreign.extend(changes.extract_if(.., |it| {
            it.kind == Kind::ChangedAndDropped
                || it.kind == Kind::Dropped && history.guards(it).is_some()
        }));
        Ok(Plan { changes, foreign, discarded })
    }

    fn change(
        &self,
        target: &Target<'_>,
        tree: &Tree,
        history: &History,
        changes: &[Difference],
        record: Record,
    ) -> Result<(), Fault> {
        // All that can go wrong for want of a blob or of space does so before the first change.
        let staging = Staging::within(target.dest)?;
        let arrivals =
            changes.iter().enumerate().filter(|(_, change)| change.kind.brings_something());
        let arrivals: Vec<_> = arrivals.map(|(index, change)| (index, &change.path[..])).collect();
        spelling::check_distinct(arrivals.iter().map(|&(_, path)| path), &staging.directory)?;
        let dating = match arrivals.is_empty() {
            true => Dating::default(),
            false => Dating::choose(self, tree, history, changes),
        };
        let filler = Filler::new(self, tree, target.dest, &dating, &staging);
        let staged = |index: usize| index.to_string().into_bytes();
        arrivals.into_par_iter().try_for_each(|(index, path)| {
            let (node, beneath) = (tree.get(path).unwrap_or(&Node::Directory), tree.beneath(path));
            filler.make(&staging.directory, Child { name: &staged(index), path, node, beneath })
        })?;
        self.cancel.check()?;

        // While it runs, a file may be of any of these trees, and a rerun must know them all.
        let record = record.dated(dating.date, history);
        self.records.write(record.clone(), history.placed.iter().chain([tree]), Flush::Now)?;
        for (index, change) in changes.iter().enumerate() {
            target.apply(change, &staging.directory, &staged(index))?;
        }
        // The record may not forget the earlier trees before the disk has.
        drop(staging);
        target.root.sync();
        Ok(self.records.write(record, [tree], Flush::Now)?)
    }

    fn name_removed_by_date(&self, target: &Target<'_>, tree: &Tree, history: &History) {
        let removed = history.by_date.iter().filter(|path| tree.get(path.as_bytes()).is_none());
        if let names @ [_, ..] = &Vec::from_iter(removed)[..] {
            let (dest, names) = (target.dest.display(), text::list_in_line(names));
            self.events.warn(format_args!(
                "{dest} had no record; their dates show that cas placed these, which are removed: {names}"
            ));
        }
    }

    fn name_foreign(&self, target: &Target<'_>, found: &[Difference]) {
        let name = |difference: &Difference| match difference.kind {
            Kind::Foreign { is_directory: true } => show(&difference.path) + "/",
            _ => show(&difference.path),
        };
        let names: Vec<_> = found.iter().map(name).collect();
        if !names.is_empty() {
            let (dest, names) = (target.dest.display(), text::list_in_line(names));
            self.events.warn(format_args!("{dest} keeps what cas did not place there: {names}"));
        }
    }
}

impl Target<'_> {
    fn apply(&self, change: &Difference, staging: &Dir, staged: &[u8]) -> Result<()> {
        apply(&self.root, change, staging, staged)
            .doing(|| format!("update {}", self.dest.join(show(&change.path)).display()))
    }
}

/// Acts on one difference. Files are replaced by rename, never written: they may be the store's own.
fn apply(root: &Dir, difference: &Difference, staging: &Dir, staged: &[u8]) -> io::Result<()> {
    let (path, name) = walk::split(&difference.path);
    let mut names = path.split(|&byte| byte == b'/').filter(|name| !name.is_empty());
    let inner = names.try_fold(None, |at: Option<Dir>, name| {
        at.as_ref().unwrap_or(root).enter(name).map(Some)
    })?;
    let parent = inner.as_ref().unwrap_or(root);
    let rename = || staging.rename(staged, parent, name);
    match &difference.kind {
        Kind::Missing if parent.stat(name)?.is_some() => Err(Cause::AlreadyExists.into()),
        Kind::Missing | Kind::Outdated | Kind::InTheWay { .. } => match rename() {
            // A directory cannot be renamed over a file.
            Err(cause) if cause.kind() == Cause::NotADirectory => {
                parent.remove_file(name).and_then(|()| rename())
            }
            renamed => renamed,
        },
        Kind::Dropped | Kind::Discarded => parent.remove_file(name),
        Kind::DroppedDirectory => match parent.remove_empty_dir(name) {
            Err(cause)
                if matches!(cause.kind(), Cause::DirectoryNotEmpty | Cause::AlreadyExists) =>
            {
                Ok(())
            }
            removed => removed,
        },
        // Where the filesystem will not, either spelling still finds the file.
        Kind::Respelled { from } => parent.rename(from, parent, name).or(Ok(())),
        Kind::ChangedAndDropped | Kind::Stranded | Kind::Foreign { .. } => Ok(()),
    }
}
