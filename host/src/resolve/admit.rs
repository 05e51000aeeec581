//! The gate that every source passes, hit or miss: rewrites, policy, and the choice of getter.

use std::path::PathBuf;
use std::sync::Arc;

use super::{Job, Run};
use crate::Cas;
use crate::error::{ErrorKind, Result};
use crate::getters::Getter;
use crate::net::Grant;
use crate::sandbox::{Call, Component, Reporter, Revision};
use crate::source::Source;
use crate::store::{Digest, Hop, Key, Request};

/// Who reads a source.
pub(super) enum Route {
    Getter(Box<Admitted>),
    /// The host itself: a sandbox would protect nothing from the user's own files.
    Directory(PathBuf),
}

/// A source as it will really be fetched, which policy allows.
pub(super) struct Admitted {
    source: Source,
    getter: Arc<Getter>,
}

/// An admitted source with its getter loaded and its names known: all that work shared between
/// runs needs.
#[derive(Clone)]
pub(super) struct Ticket {
    pub(super) cas: Cas,
    pub(super) source: Source,
    pub(super) getter: Arc<Getter>,
    pub(super) component: Component,
    pub(super) trusted: bool,
    grant: Arc<Grant>,
    pub(super) remote: Digest,
    pub(super) request: Request,
    /// The tree's key, if the source pins itself.
    pub(super) pin: Option<Key>,
}

/// What a request is made with. Two that differ in it share no work, and so no failure.
pub(super) type Authority = (bool, Digest);

impl Run {
    pub(super) fn admit(&self, source: &Source) -> Result<Route> {
        let (network, policy) = (&self.cas.0.network, &self.cas.0.policy);
        let mut source = match network.mirror(&source.address()) {
            Some(mirror) => source.moved_to(&mirror)?,
            None => source.clone(),
        };
        if let Some(path) =
            source.local_path().filter(|path| source.is_working_copy() && path.is_dir())
        {
            return policy.check_source(source.url()).map(|()| Route::Directory(path));
        }
        let getter = self.catalog.serving(&source)?.clone();
        policy.check_getter(&getter.identity())?;
        if getter.follows_git_config
            && let Some(instead) = network.instead_of(&source.location())?
        {
            source = source.moved_to(&instead)?;
        }
        policy.check_source(source.url())?;
        Ok(Route::Getter(Box::new(Admitted { source, getter })))
    }

    /// Policy for the sources behind a tree that is taken by its digest, without asking a getter.
    pub(super) fn admit_trail(&self, trail: &[Hop]) -> Result<()> {
        trail.iter().try_for_each(|hop| {
            let admit = || self.admit(&Source::parse_in(&hop.source, &self.base)?).map(drop);
            admit().map_err(|error| error.context(&hop.source))
        })
    }

    pub(super) async fn ticket(
        &self,
        Admitted { source, getter }: Admitted,
        job: &Job,
    ) -> Result<Ticket> {
        if let Some(path) =
            source.local_path().filter(|path| source.is_working_copy() && !path.exists())
        {
            let error = ErrorKind::NotFound
                .error(format!("there is no file or directory at {}", path.display()));
            return Err(error.with_help("check the path; in cas.toml it is relative to that file"));
        }
        let loaded = getter.load().await?;
        let keys = loaded.component.key(source.url(), None).await?;
        let trusted = job.trusted && getter.is_trusted();
        // The getter sees neither, and each can make one URL mean another repository.
        let ssh = format!("{}:{}", source.ssh_user().unwrap_or_default(), source.is_scp());
        Ok(Ticket {
            cas: self.cas.clone(),
            component: loaded.component.clone(),
            trusted,
            grant: loaded.grant(trusted)?,
            remote: getter.hash(&format!("remote:{ssh}"), &keys.remote),
            request: Request(getter.hash(&format!("request:{ssh}"), &keys.request)),
            pin: keys.tree.map(|tree| Key(getter.hash("tree", &tree))),
            source,
            getter,
        })
    }
}

impl Ticket {
    /// The tree's key at `revision`, if the getter can name it.
    pub(super) async fn key(&self, revision: Option<&Revision>) -> Result<Option<Key>> {
        if self.pin.is_some() || revision.is_none() {
            return Ok(self.pin);
        }
        let keys = self.component.key(self.source.url(), revision).await?;
        Ok(keys.tree.map(|tree| Key(self.getter.hash("tree", &tree))))
    }

    /// The key for whatever the last fetch gave, where the getter can name no tree.
    pub(super) fn latest_key(&self) -> Key {
        Key(self.getter.hash("latest", &self.source.identity()))
    }

    pub(super) fn authority(&self) -> Authority {
        (self.trusted, self.source.secrets_hash().into())
    }

    /// The URL by which this source vouches for a key.
    pub(super) fn voucher(&self) -> String {
        self.source.url()[..url::Position::AfterPath].to_owned()
    }

    pub(super) fn shown(&self) -> String {
        self.source.without_subdir().to_string()
    }

    pub(super) fn call(&self, revision: Option<Revision>, fetch_id: Option<u64>) -> Call {
        let shared = &self.cas.0;
        Call {
            url: self.source.url().clone(),
            revision,
            clone_depth: shared.settings.clone_depth,
            session: shared.network.session(&self.source, self.grant.clone()),
            reporter: Reporter::new(&shared.events, self.shown(), fetch_id),
        }
    }
}
