//! Keys and recorded probes: what getters said, which no digest can prove.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::{Area, Digest, Store};
use crate::error::Result;
use crate::files::{self, Flush};
use crate::source::Subdir;

/// How long the answer for a release tag or an exact version is trusted.
const STABLE_FOR: Duration = Duration::from_secs(24 * 60 * 60);

/// The hash of a getter's name for a tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Key(pub(crate) Digest);

/// The hash of a getter's name for the question that a probe asks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Request(pub(crate) Digest);

/// What a key points to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Filed {
    pub(crate) listing: Digest,
    pub(crate) revision: Option<String>,
    /// The URLs, with no query, from which a fetch gave this listing.
    pub(crate) remotes: BTreeSet<String>,
}

/// The last answer to a request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Probed {
    /// In milliseconds since 1970.
    at: u64,
    pub(crate) revision: Option<String>,
    pub(crate) stable: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) redirect: Option<Onward>,
}

/// Where a source led.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Onward {
    /// To an address with no secret in it, which can be followed again.
    Address(String),
    /// Through a signed address, which cannot be stored, to this.
    Outcome { tree: Digest, subdirs: Vec<Subdir>, trail: Vec<Hop> },
}

/// One source that went into a tree: the one asked for, a redirect's target, or a nested one.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Hop {
    /// Where in the whole source it is mounted; empty for the root.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(crate) at: String,
    /// Redacted, and before any rewrite.
    pub(crate) source: String,
    pub(crate) getter: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) revision: Option<String>,
}

impl Probed {
    pub(crate) fn new(
        now: SystemTime,
        revision: Option<String>,
        stable: bool,
        redirect: Option<Onward>,
    ) -> Self {
        let at = now.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis() as u64;
        Self { at, revision, stable, redirect }
    }

    /// A record from the future is stale, or a wrong clock could keep it fresh for ever.
    pub(crate) fn is_fresh(&self, now: SystemTime, ttl: Duration) -> bool {
        let ttl = if self.stable { ttl.max(STABLE_FOR) } else { ttl };
        now.duration_since(self.at()).is_ok_and(|age| age < ttl)
    }

    /// The stored tree that it names, if it names one.
    pub(crate) fn tree(&self) -> Option<Digest> {
        match self.redirect {
            Some(Onward::Outcome { tree, .. }) => Some(tree),
            _ => None,
        }
    }

    pub(crate) fn at(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_millis(self.at)
    }
}

impl Store {
    pub(crate) fn filed(&self, key: Key) -> Option<Filed> {
        files::read_json(&self.path(Area::Keys, key.0))
    }

    /// Points `key` at a stored listing. Remotes that gave the same listing before still vouch for it.
    pub(crate) fn file(&self, key: Key, mut filed: Filed) -> Result<()> {
        if let Some(earlier) = self.filed(key).filter(|earlier| earlier.listing == filed.listing) {
            filed.remotes.extend(earlier.remotes);
        }
        files::publish_json(&self.path(Area::Keys, key.0), &filed, Flush::Later)
    }

    pub(crate) fn probed(&self, request: Request) -> Option<Probed> {
        files::read_json(&self.path(Area::Probes, request.0))
    }

    pub(crate) fn record(&self, request: Request, probed: &Probed) -> Result<()> {
        files::publish_json(&self.path(Area::Probes, request.0), probed, Flush::Later)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_stable_answer_is_trusted_for_a_day() {
        let hours = |count: u64| Duration::from_secs(count * 3600);
        let then = SystemTime::UNIX_EPOCH + hours(1000);
        let fresh =
            |stable, ttl, now| Probed::new(then, None, stable, None).is_fresh(now, hours(ttl));

        assert!(fresh(true, 0, then + hours(24) - Duration::from_secs(1)));
        assert!(!fresh(true, 0, then + hours(24)));
        assert!(fresh(true, 48, then + hours(47)));
        assert!(!fresh(true, 0, then - hours(1)));
        assert!(!fresh(false, 0, then));
        assert!(fresh(false, 2, then + hours(1)));
        assert!(!fresh(false, 2, then + hours(2)));
    }
}
