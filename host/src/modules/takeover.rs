//! Replacing a package that the tool downloaded, or that `cas` has no record of.

use super::manifest::Record;
use super::package::Package;
use crate::checkout::{Checkout, CheckoutOptions};
use crate::error::{ErrorKind, Result};
use crate::event::Events;
use crate::{install, text};

impl Package {
    /// Removes what stands in its place. The tool does the same when a call has changed, but it keeps a
    /// package whose record still `holds`, with any edits. So those are looked for.
    pub(super) fn take_over(
        &self,
        holds: bool,
        checkout: &Checkout,
        options: CheckoutOptions,
        events: &Events,
    ) -> Result<()> {
        let is_directory = self.dest.is_dir() && !self.dest.is_symlink();
        let extras = match holds && is_directory {
            true => checkout.extras(&self.dest, &self.tree)?,
            false => Vec::new(),
        };
        let dest = self.dest.display();
        if !extras.is_empty() && self.is_fixed() && !options.force {
            let message =
                format!("{dest} holds files of yours that would be lost:{}", text::list(extras));
            let help = "move them away, or pass --force to replace the whole package";
            return Err(ErrorKind::Conflict.error(message).with_help(help));
        }
        if !extras.is_empty() {
            let extras = text::list_in_line(extras);
            events.warn(format_args!(
                "{dest} is replaced whole, though these differ from its source: {extras}"
            ));
        }
        checkout.discard(&self.dest)
    }

    /// Whether its address names one content for good. Otherwise a difference may be the remote's.
    fn is_fixed(&self) -> bool {
        let revision = self.found.pin.trail[0].revision.as_deref();
        install::edition(&self.source, revision).version.is_some()
            || revision.is_some() && self.source.parameter("ref").as_deref() == revision
            || self.source.parameter("checksum").is_some()
    }
}

impl Record {
    /// Whether this record, perhaps the tool's, is of the same call as `new`. The tool writes a source
    /// in its own spelling, which leaves the last name and the query alone.
    pub(super) fn holds_for(&self, new: &Self) -> bool {
        let ending = |record: &Self| {
            let (location, query) =
                record.source().split_once('?').unwrap_or((record.source(), ""));
            let name = location.rsplit(['/', ':']).next().unwrap_or_default();
            format!("{}?{query}", name.trim_end_matches(".git"))
        };
        self.agrees_with(new) && ending(self) == ending(new)
    }
}
