//! The gate that every source passes, hit or miss: rewrites, policy, and the choice of getter.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use url::Url;

use super::bound::Admitted;
use super::{Purpose, Setup};
use crate::error::{Error, Result};
use crate::getters::{Catalog, Getter};
use crate::source::Source;
use crate::store::Hop;
use crate::text;

pub(super) struct Gate {
    pub(super) catalog: Catalog,
    pub(super) base: PathBuf,
    pub(super) purpose: Purpose,
    setup: Arc<Setup>,
}

/// Who reads a source.
pub(super) enum Reader {
    Getter(Box<Admitted>),
    /// The host itself: a sandbox would protect nothing from the user's own files.
    Directory(PathBuf),
}

/// Where a source would be fetched from, and by whom. Policy has not seen it yet.
pub(super) struct Route {
    /// After all rewrites.
    pub(super) source: Source,
    /// The addresses that it had before them.
    earlier: Vec<Url>,
    pub(super) server: Server,
}

pub(super) enum Server {
    Getter(Arc<Getter>),
    Directory(PathBuf),
    /// No getter serves it, which matters only if it must be fetched.
    Missing(Error),
}

impl Gate {
    pub(super) fn new(
        setup: &Arc<Setup>,
        catalog: Catalog,
        base: PathBuf,
        purpose: Purpose,
    ) -> Self {
        Self { catalog, base, purpose, setup: setup.clone() }
    }

    pub(super) fn admit(&self, source: &Source) -> Result<Reader> {
        let route = self.route(source)?;
        if !matches!(route.server, Server::Missing(_)) {
            self.judge(&route)?;
        }
        match route.server {
            Server::Getter(getter) => {
                let (source, setup) = (route.source, self.setup.clone());
                Ok(Reader::Getter(Box::new(Admitted { source, getter, setup })))
            }
            Server::Directory(path) => Ok(Reader::Directory(path)),
            Server::Missing(error) => Err(error),
        }
    }

    /// For a source whose tree is taken by its digest, and so needs no getter.
    pub(super) fn admit_pinned(&self, source: &Source) -> Result<()> {
        self.judge(&self.route(source)?)
    }

    /// Policy for the sources behind a tree that is taken by its digest.
    /// `false` if a rule may turn on a hidden part of an address, which only a fetch can bring back.
    pub(super) fn admit_trail(&self, trail: &[Hop]) -> Result<bool> {
        for hop in trail {
            let source = Source::parse_in(&hop.source, &self.base);
            let is_hidden = source.as_ref().is_ok_and(|it| it.url().path().contains(text::HIDDEN));
            match source.and_then(|source| self.admit_pinned(&source)) {
                Ok(()) => {}
                Err(_) if is_hidden => return Ok(false),
                Err(error) => return Err(error.context(&hop.source)),
            }
        }
        Ok(true)
    }

    pub(super) fn route(&self, typed: &Source) -> Result<Route> {
        let Setup { network, events, .. } = &*self.setup;
        let (mut source, mut earlier) = (typed.clone(), Vec::new());
        if let Some(mirror) = network.mirror(&source.address()) {
            earlier.push(source.url().clone());
            source = source.moved_to(&mirror)?;
        }
        source.warnings().iter().for_each(|warning| events.warn(warning));
        let directory =
            source.local_path().filter(|path| source.is_working_copy() && path.is_dir());
        let server = match (directory, self.catalog.serving(&source)) {
            (Some(path), _) => Server::Directory(path),
            (None, Ok(getter)) => Server::Getter(getter.clone()),
            (None, Err(error)) => Server::Missing(error),
        };
        if matches!(&server, Server::Getter(getter) if getter.follows_git_config) {
            earlier.push(source.url().clone());
            source = network.instead_of(source)?;
        }
        earlier.retain(|url| url != source.url());
        if matches!(&server, Server::Getter(getter) if !getter.sees_no_aws_keys) {
            source = source.with_aws_keys_in_query();
        }
        Ok(Route { source, earlier, server })
    }

    /// A getter that is missing is judged by the store's record of which one gave the tree.
    pub(super) fn judge(&self, route: &Route) -> Result<()> {
        if let Server::Getter(getter) = &route.server {
            self.setup.policy.check_getter(&getter.identity())?;
        }
        self.judge_address(route)
    }

    /// `allow` is for the address that is fetched. No rewrite is a way around `deny`.
    pub(super) fn judge_address(&self, route: &Route) -> Result<()> {
        route.earlier.iter().try_for_each(|url| self.setup.policy.check_alias(url))?;
        self.setup.check_source(route.source.url())
    }
}

impl Setup {
    /// Judges an address that is fetched. One on a mirror also counts as what the mirror stands for.
    pub(super) fn check_source(&self, url: &Url) -> Result<()> {
        if !self.policy.restricts_sources() {
            return Ok(());
        }
        let originals = self.network.originals(url);
        let mut originals = originals.iter().flat_map(|it| Source::parse_in(it, Path::new("/")));
        originals.try_for_each(|original| self.policy.check_alias(original.url()))?;
        self.policy.check_source(url)
    }
}
