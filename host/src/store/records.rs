//! Keys and recorded probes: what getters said, which no digest can prove.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::{Area, Store, Supplier};
use crate::digest::Digest;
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
pub(crate) struct ProbeKey(pub(crate) Digest);

/// What a key points to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct KeyRecord {
    pub(crate) listing: Digest,
    pub(crate) revision: Option<String>,
    /// The URLs, with no query, from which a fetch gave this listing.
    pub(crate) remotes: BTreeSet<String>,
    /// The bundle or remote cache that says so, if no fetch into this store has shown it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) word_of: Option<Supplier>,
}

/// The last answer to a probe.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ProbeRecord {
    /// In milliseconds since 1970.
    at: u64,
    pub(crate) revision: Option<String>,
    pub(crate) stable: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) redirect: Option<RecordedRedirect>,
}

/// Where a source led.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum RecordedRedirect {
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

impl ProbeRecord {
    pub(crate) fn new(
        now: SystemTime,
        revision: Option<String>,
        stable: bool,
        redirect: Option<RecordedRedirect>,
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
            Some(RecordedRedirect::Outcome { tree, .. }) => Some(tree),
            _ => None,
        }
    }

    pub(crate) fn at(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_millis(self.at)
    }
}

impl Store {
    pub(crate) fn key_record(&self, key: Key) -> Option<KeyRecord> {
        files::read_json(&self.path(Area::Keys, key.0))
    }

    /// Points `key` at a stored listing. Remotes that gave the same listing before stay on its record.
    pub(crate) fn put_key(&self, key: Key, mut record: KeyRecord) -> Result<()> {
        if let Some(earlier) =
            self.key_record(key).filter(|earlier| earlier.listing == record.listing)
        {
            match (&earlier.word_of, &record.word_of) {
                (None, Some(_)) if record.remotes.is_subset(&earlier.remotes) => return Ok(()),
                (Some(_), None) => {}
                _ => record.remotes.extend(earlier.remotes),
            }
        }
        files::publish_json(&self.path(Area::Keys, key.0), &record, Flush::Later)
    }

    pub(crate) fn probe_record(&self, key: ProbeKey) -> Option<ProbeRecord> {
        files::read_json(&self.path(Area::Probes, key.0))
    }

    pub(crate) fn put_probe(&self, key: ProbeKey, record: &ProbeRecord) -> Result<()> {
        files::publish_json(&self.path(Area::Probes, key.0), record, Flush::Later)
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
            |stable, ttl, now| ProbeRecord::new(then, None, stable, None).is_fresh(now, hours(ttl));

        assert!(fresh(true, 0, then + hours(24) - Duration::from_secs(1)));
        assert!(!fresh(true, 0, then + hours(24)));
        assert!(fresh(true, 48, then + hours(47)));
        assert!(!fresh(true, 0, then - hours(1)));
        assert!(!fresh(false, 0, then));
        assert!(fresh(false, 2, then + hours(1)));
        assert!(!fresh(false, 2, then + hours(2)));
    }
}
