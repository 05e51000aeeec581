//! A host for `cargo test`. It runs a getter natively, against canned replies.
//!
//! ```
//! # use cas_getter::{Getter, testing::{Host, Reply}};
//! # fn test<Plugin: Getter>() {
//! let mut host = Host::<Plugin>::new();
//! host.reply("https://example.com/a.txt", Reply::ok("hello").header("etag", "1"));
//! let got = host.get("site://example.com/a.txt").unwrap();
//! assert_eq!((got.paths(), got.text("a.txt")), (vec!["a.txt"], "hello"));
//! # }
//! ```
//!
//! It follows no redirect, has no pipes, and enforces neither the manifest nor any limit;
//! `cas plugin check` runs the real host.

mod call;
pub(crate) mod imports;
mod outcome;
mod wire;

use std::collections::HashMap;
use std::marker::PhantomData;

use tempfile::TempDir;

use self::call::Call;
pub use self::outcome::{Node, Outcome};
pub use self::wire::{Reply, Sent};
use crate::{Answer, Getter, Keys, Result, Revision, Source};

/// Calls the getter `G` as `cas` does, but caches nothing.
pub struct Host<G> {
    replies: HashMap<String, Reply>,
    requests: Vec<Sent>,
    /// Holds a state directory for each of `remotes`, under its index.
    states: TempDir,
    remotes: Vec<String>,
    /// What each tree's name has stood for, and at which URL.
    trees: HashMap<String, (String, Outcome)>,
    getter: PhantomData<G>,
}

impl<G: Getter> Default for Host<G> {
    fn default() -> Self {
        Self::new()
    }
}

impl<G: Getter> Host<G> {
    /// A host with no replies.
    pub fn new() -> Self {
        let states = TempDir::new().expect("a temporary directory can be made");
        let (replies, requests, remotes, trees) = Default::default();
        Self { replies, requests, states, remotes, trees, getter: PhantomData }
    }

    /// Sets the reply to any request for `url`. A request that has none panics.
    pub fn reply(&mut self, url: &str, reply: Reply) -> &mut Self {
        self.replies.insert(url.into(), reply);
        self
    }

    /// The requests that the getter has sent since this was last called.
    pub fn take_requests(&mut self) -> Vec<Sent> {
        std::mem::take(&mut self.requests)
    }

    /// Probes `url` unless it pins itself, and fetches it. A redirect from the probe ends it.
    ///
    /// # Panics
    ///
    /// If the getter gives this tree the name of a different one that this host has fetched, since
    /// `cas` would then hand out the wrong files.
    #[track_caller]
    pub fn get(&mut self, url: &str) -> Result<Outcome> {
        if keys::<G>(url, None)?.tree.is_some() {
            return self.fetch(url, None);
        }
        match self.run(Call::default(), || G::probe(&source(url), None)) {
            (Ok(Answer::Revision(revision)), _) => self.fetch(url, Some(revision)),
            (Ok(Answer::Unknown), _) => self.fetch(url, None),
            (redirect, call) => Ok(Outcome::of(redirect?, call)),
        }
    }

    /// As [`Host::get`], for a source that a lock file holds to `revision`.
    #[track_caller]
    pub fn get_locked(&mut self, url: &str, revision: &str) -> Result<Outcome> {
        self.fetch(url, Some(Revision::new(revision)))
    }

    #[track_caller]
    fn fetch(&mut self, url: &str, revision: Option<Revision>) -> Result<Outcome> {
        let remote = keys::<G>(url, revision.as_ref())?.remote;
        let index = self.remotes.iter().position(|it| *it == remote).unwrap_or_else(|| {
            self.remotes.push(remote);
            self.remotes.len() - 1
        });
        let state_dir = self.states.path().join(index.to_string());
        std::fs::create_dir_all(&state_dir)?;

        let call = Call { state_dir: Some(state_dir), ..Call::default() };
        let (answer, call) = self.run(call, || G::fetch(&source(url), revision.as_ref()));
        let outcome = Outcome::of(answer?, call);
        let got = outcome.revision.as_deref().map(Revision::new);
        if let (Some(name), None) = (keys::<G>(url, got.as_ref())?.tree, &outcome.redirect) {
            let first = self.trees.entry(name.clone()).or_insert((url.into(), outcome.clone()));
            let (other, is_same) = (&first.0, first.1.tree == outcome.tree);
            assert!(
                is_same,
                "{other} and {url} gave different trees, which `key` both names {name:?}"
            );
        }
        Ok(outcome)
    }

    fn run<T>(&mut self, call: Call, function: impl FnOnce() -> T) -> (T, Call) {
        let (output, mut call) = Call { replies: self.replies.clone(), ..call }.run(function);
        self.requests.append(&mut call.requests);
        (output, call)
    }
}

/// `key` runs outside any call, where it has no network, sink or state.
fn keys<G: Getter>(url: &str, revision: Option<&Revision>) -> Result<Keys> {
    let revision = revision.map(|it| Revision { hint: Vec::new(), ..it.clone() });
    G::key(&source(url), revision.as_ref())
}

fn source(url: &str) -> Source {
    Source { url: url.into(), settings: Vec::new() }
}
