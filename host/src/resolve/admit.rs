//! The gate that every source passes, hit or miss: rewrites, policy, and the choice of getter.

use std::path::PathBuf;
use std::sync::Arc;

use super::Setup;
use super::bound::Admitted;
use crate::error::Result;
use crate::getters::Catalog;
use crate::source::Source;
use crate::store::Hop;

pub(super) struct Gate {
    pub(super) catalog: Catalog,
    base: PathBuf,
    setup: Arc<Setup>,
}

/// Who reads a source.
pub(super) enum Reader {
    Getter(Box<Admitted>),
    /// The host itself: a sandbox would protect nothing from the user's own files.
    Directory(PathBuf),
}

impl Gate {
    pub(super) fn new(setup: &Arc<Setup>, catalog: Catalog, base: PathBuf) -> Self {
        Self { catalog, base, setup: setup.clone() }
    }

    pub(super) fn admit(&self, source: &Source) -> Result<Reader> {
        let Setup { network, policy, events, .. } = &*self.setup;
        let mut source = match network.mirror(&source.address()) {
            Some(mirror) => source.moved_to(&mirror)?,
            None => source.clone(),
        };
        source.warnings().iter().for_each(|warning| events.warn(warning));
        if let Some(path) =
            source.local_path().filter(|path| source.is_working_copy() && path.is_dir())
        {
            return policy.check_source(source.url()).map(|()| Reader::Directory(path));
        }
        let getter = self.catalog.serving(&source)?.clone();
        policy.check_getter(&getter.identity())?;
        if getter.follows_git_config {
            source = network.instead_of(source)?;
        }
        policy.check_source(source.url())?;
        Ok(Reader::Getter(Box::new(Admitted { source, getter, setup: self.setup.clone() })))
    }

    /// Policy for the sources behind a tree that is taken by its digest, without asking a getter.
    pub(super) fn admit_trail(&self, trail: &[Hop]) -> Result<()> {
        trail.iter().try_for_each(|hop| {
            let admit = || self.admit(&Source::parse_in(&hop.source, &self.base)?).map(drop);
            admit().map_err(|error| error.context(&hop.source))
        })
    }
}
