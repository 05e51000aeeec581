//! What a sync does to one target.

use std::path::Path;

use super::Project;
use super::lock::{LockFile, Locked};
use super::manifest::Target;
use super::name::TargetName;
use crate::checkout::{CheckoutOptions, LinkMode};
use crate::error::Result;
use crate::resolve::{Placed, Run, Wanted};
use crate::store::Digest;

pub(super) struct Syncing<'a> {
    pub(super) run: Run,
    pub(super) project: &'a Project,
    pub(super) before: &'a LockFile,
    pub(super) checkout: CheckoutOptions,
    /// Whether the lock file must stay as it is.
    pub(super) locked: bool,
}

impl Syncing<'_> {
    /// Fills a target, and gives its entry for the lock file.
    pub(super) async fn place(
        &self,
        name: &TargetName,
        Target { source, mutable }: &Target,
        renew: bool,
    ) -> Result<(Placed, Locked)> {
        let (dest, entry) = (self.project.root.join(name), self.before.targets.get(name));
        // A local path is a working copy, and a target follows it unless the lock file may not change.
        let recheck = renew || source.is_working_copy();
        let pin = entry.and_then(|entry| entry.pin_for(source)).filter(|_| !recheck || self.locked);
        let earlier = match &pin {
            Some(pin) => Some(pin.tree),
            None => self.earlier(name, &dest).await,
        };
        let options = match self.checkout.link_mode {
            LinkMode::Hardlink if *mutable => self.checkout.link_mode(LinkMode::Mutable),
            _ => self.checkout,
        };
        let wanted = Wanted { source, dest: &dest, options, pin: pin.as_ref(), recheck, earlier };
        let (placed, found) = self.run.place(wanted).await?;
        // An entry that held stays as it is, even if the same content now has another validator.
        let kept = entry.filter(|_| pin.is_some()).cloned();
        Ok((
            Placed { dest: name.as_ref().into(), ..placed },
            kept.unwrap_or_else(|| Locked::new(source, found)),
        ))
    }

    /// Removes a dropped target and the directories that it leaves empty. Says whether it was there.
    pub(super) async fn remove(&self, name: &TargetName) -> Result<bool> {
        let dest = name.locate(&self.project.root)?;
        // A directory that another target now reaches, as through a symlink, is that target's.
        if self.run.targets.contains(&dest) {
            return Ok(false);
        }
        let (earlier, root) = (self.earlier(name, &dest).await, self.project.root.clone());
        let removing = self.run.checkout(self.checkout, move |checkout| {
            let was_there = checkout.remove(&dest, earlier)?;
            let mut parents =
                dest.ancestors().skip(1).take_while(|parent| was_there && *parent != root);
            let _ = parents.try_for_each(std::fs::remove_dir);
            Ok(was_there)
        });
        removing.await
    }

    /// The tree that the lock file had for a target that is about to change. A target that is
    /// committed, or restored from a cache, has no record, and only that tree's listing tells which
    /// of its files must go. So it is fetched if need be.
    async fn earlier(&self, name: &TargetName, dest: &Path) -> Option<Digest> {
        let entry = self.before.targets.get(name).filter(|_| dest.is_dir())?;
        let Some(source) = entry.source(&self.project.root) else { return Some(entry.tree) };
        let (pin, options) = (entry.pin_for(&source), self.checkout.allow_escaping_links(true));
        let wanted = Wanted {
            source: &source,
            dest,
            options,
            pin: pin.as_ref(),
            recheck: false,
            earlier: None,
        };
        if let Err(error) = self.run.recover(wanted, entry.tree).await {
            self.run.cas.0.events.warn(format_args!(
                "{name} may keep files of the tree that it was locked to, which cannot be listed: {error}"
            ));
        }
        Some(entry.tree)
    }
}
