//! A fetch's way to its remote: made when it is first needed, from where the probe left off.

use std::num::NonZeroU32;

use cas_getter::{Result, Revision, Source, Url};
use gix_hash::ObjectId;
use serde::{Deserialize, Serialize};

use crate::remote::{Remote, Session};

/// What a probe learnt that the fetch would otherwise ask again.
#[derive(Default, Serialize, Deserialize)]
pub struct Hint {
    session: Option<Session>,
    /// The ref's own id. For an annotated tag, some servers serve this and not the commit's.
    tip: String,
}

pub struct Link {
    url: Url,
    session: Option<Session>,
    remote: Option<Remote>,
    /// How many commits of history to ask for; `None` for all.
    pub depth: Option<NonZeroU32>,
}

impl Hint {
    pub fn new(remote: &Remote, tip: ObjectId) -> Self {
        Self { session: remote.session(), tip: tip.to_string() }
    }

    pub fn encode(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("a hint is plain data")
    }
}

impl Link {
    pub fn new(source: &Source, url: &Url) -> Self {
        let depth = source.setting("clone-depth").unwrap_or(1).min(i32::MAX as u64);
        Self { url: url.clone(), session: None, remote: None, depth: NonZeroU32::new(depth as u32) }
    }

    /// Takes up the session in a revision's hint, and gives the ref's own id from it.
    pub fn take_hint(&mut self, revision: Option<&Revision>) -> Option<ObjectId> {
        let Hint { session, tip } = serde_json::from_slice(&revision?.hint).ok()?;
        self.session = self.session.take().or(session);
        tip.parse().ok()
    }

    pub fn remote(&mut self) -> Result<&mut Remote> {
        let remote = match (self.remote.take(), self.session.take()) {
            (Some(remote), _) => remote,
            (None, Some(session)) => Remote::resume(session)?,
            (None, None) => Remote::connect(&self.url)?,
        };
        Ok(self.remote.insert(remote))
    }
}
