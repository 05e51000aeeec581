//! The gate that every source passes, hit or miss: rewrites, policy, and the choice of getter.

use std::path::PathBuf;
use std::sync::Arc;

use super::Setup;
use super::bound::Admitted;
use crate::error::Result;
use crate::getters::Catalog;
use crate::source::Source;
use crate::store::Hop;
use crate::text;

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
    /// `false` if a rule may turn on a hidden part of an address, which only a fetch can bring back.
    pub(super) fn admit_trail(&self, trail: &[Hop]) -> Result<bool> {
        for hop in trail {
            let source = Source::parse_in(&hop.source, &self.base);
            let is_hidden = source.as_ref().is_ok_and(|it| it.url().path().contains(text::HIDDEN));
            match source.and_then(|source| self.admit(&source)) {
                Ok(_) => {}
                Err(_) if is_hidden => return Ok(false),
                Err(error) => return Err(error.context(&hop.source)),
            }
        }
        Ok(true)
    }
}
