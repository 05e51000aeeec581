//! A source bound to its getter, and the names that the store has for it.

use std::sync::Arc;

use super::Setup;
use super::compose::Supply;
use super::lookup::Found;
use crate::digest::Digest;
use crate::error::{ErrorKind, Result};
use crate::getters::Getter;
use crate::net::Grant;
use crate::sandbox::{Call, Component, Reporter, Revision};
use crate::source::Source;
use crate::store::{Key, ProbeKey, Tree};

/// A source as it will really be fetched, which policy allows.
pub(super) struct Admitted {
    pub(super) source: Source,
    pub(super) getter: Arc<Getter>,
    pub(super) setup: Arc<Setup>,
}

/// An admitted source with its getter loaded: all that a probe or a fetch needs.
#[derive(Clone)]
pub(super) struct BoundSource {
    pub(super) address: Source,
    pub(super) getter: Arc<Getter>,
    pub(super) component: Component,
    pub(super) trusted: bool,
    /// Names the state directory and its lock.
    pub(super) remote: Digest,
    pub(super) probe_key: ProbeKey,
    /// The tree's key, if the address pins itself.
    pub(super) pinned_key: Option<Key>,
    grant: Arc<Grant>,
    pub(super) setup: Arc<Setup>,
}

/// What a call is made with. Two that differ in it share no work, and so no failure.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct CallerRights {
    trusted: bool,
    secrets: Digest,
}

impl Admitted {
    /// Unless the way here was `trusted`, the getter gets no credentials, whichever it is.
    pub(super) async fn bind(self, trusted: bool) -> Result<BoundSource> {
        let Self { source, getter, setup } = self;
        if let Some(path) =
            source.local_path().filter(|path| source.is_working_copy() && !path.exists())
        {
            let error = ErrorKind::NotFound
                .error(format!("there is no file or directory at {}", path.display()));
            return Err(error.with_help("check the path; in cas.toml it is relative to that file"));
        }
        let loaded = getter.load(&setup.events).await?;
        let lookup = setup.command.lookup().await;
        let keys = loaded.component.key(source.url(), None).await?;
        drop(lookup);
        let trusted = trusted && getter.is_trusted();
        // The getter sees neither, and each can make one URL mean another repository.
        let ssh = format!("{}:{}", source.ssh_user().unwrap_or_default(), source.is_scp());
        Ok(BoundSource {
            component: loaded.component.clone(),
            trusted,
            grant: loaded.grant(trusted)?,
            remote: getter.hash(&format!("remote:{ssh}"), &keys.remote),
            probe_key: ProbeKey(getter.hash(&format!("request:{ssh}"), &keys.request)),
            pinned_key: keys.tree.map(|tree| Key(getter.hash("tree", &tree))),
            address: source,
            getter,
            setup,
        })
    }
}

impl BoundSource {
    /// The tree's key at `revision`, if the getter can name it.
    pub(super) async fn key(&self, revision: Option<&Revision>) -> Result<Option<Key>> {
        if self.pinned_key.is_some() || revision.is_none() {
            return Ok(self.pinned_key);
        }
        let _lookup = self.setup.command.lookup().await;
        let keys = self.component.key(self.address.url(), revision).await?;
        Ok(keys.tree.map(|tree| Key(self.getter.hash("tree", &tree))))
    }

    /// The key for whatever the last fetch gave, where the getter can name no tree.
    pub(super) fn latest_key(&self) -> Key {
        Key(self.getter.hash("latest", &self.address.identity()))
    }

    pub(super) fn rights(&self) -> CallerRights {
        let secrets = self.setup.network.logins_hash(&self.address).into();
        CallerRights { trusted: self.trusted, secrets }
    }

    /// The URL that a key's record notes as having given its listing.
    pub(super) fn remote_url(&self) -> String {
        self.address.url()[..url::Position::BeforePath].to_owned() + &self.address.public_path()
    }

    /// A listing that its own remote has just given.
    pub(super) fn fetched(&self, listing: Tree, revision: Option<String>) -> Found {
        Found::Listing { listing, revision, supply: self.supply() }
    }

    /// Of something that its own remote has just given.
    pub(super) fn supply(&self) -> Supply {
        Supply { remotes: [self.remote_url()].into(), word_of: None, is_downloaded: false }
    }

    pub(super) fn shown(&self) -> String {
        self.address.without_subdir().to_string()
    }

    pub(super) fn call(&self, revision: Option<Revision>, fetch_id: Option<u64>) -> Call {
        let Setup { network, events, settings, .. } = &*self.setup;
        Call {
            url: self.address.url().clone(),
            revision,
            path: None,
            clone_depth: settings.clone_depth,
            session: network.session(&self.address, self.grant.clone()),
            reporter: Reporter::new(events, self.shown(), fetch_id),
        }
    }
}
