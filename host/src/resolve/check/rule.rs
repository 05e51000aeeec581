//! The rules of the getter interface that a run can test.

use std::fmt::Display;

use serde::Serialize;

use crate::error::Error;
use crate::sandbox::Failure;
use crate::text;

/// Whether a getter kept one rule.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// The rule's name, such as `key-is-stable`.
    pub rule: &'static str,
    /// What the rule asks.
    pub statement: &'static str,
    /// How the getter broke it, if it did.
    pub fault: Option<String>,
}

/// A name and a statement.
pub(super) struct Rule(&'static str, &'static str);

pub(super) type Judgement = Result<(), Breach>;

/// What a getter did wrong.
pub(super) struct Breach(String);

impl Rule {
    pub(super) const KEY_IS_PURE: Self =
        Self("key-is-pure", "`key` answers with no network, files or sink");
    pub(super) const KEY_IS_STABLE: Self =
        Self("key-is-stable", "`key` always gives the same answer to the same question");
    pub(super) const KEY_KEEPS_NAMES: Self = Self(
        "key-keeps-names",
        "passing a revision to `key` changes only `tree`, and for a pinned source nothing",
    );
    pub(super) const KEY_TELLS_APART: Self =
        Self("key-tells-apart", "`key` gives different revisions different trees");
    pub(super) const KEY_NAMES_THE_SOURCE: Self = Self(
        "key-names-the-source",
        "another host or path has another request, and another tree unless a hash names it",
    );
    pub(super) const KEY_NAMES_PARAMETERS: Self = Self(
        "key-names-parameters",
        "a parameter that changes the answer or the tree changes its name too",
    );
    pub(super) const PROBE_IS_STABLE: Self =
        Self("probe-is-stable", "`probe` gives the current revision, whatever is on record");
    pub(super) const FETCH_STARTS_EMPTY: Self =
        Self("fetch-starts-empty", "`fetch` gives a valid tree from an empty state directory");
    pub(super) const PROBE_AGREES: Self =
        Self("probe-agrees", "`fetch` gets what `probe` answered");
    pub(super) const FETCH_REPEATS: Self =
        Self("fetch-repeats", "two fetches of one revision give the same tree");
    pub(super) const FETCH_NEEDS_NO_HINT: Self =
        Self("fetch-needs-no-hint", "`fetch` works with a revision's id alone");
    pub(super) const FETCH_NEEDS_NO_REVISION: Self =
        Self("fetch-needs-no-revision", "given no revision, `fetch` gets the current one");
    pub(super) const STATE_OUTLIVES_STORE: Self = Self(
        "state-outlives-store",
        "`fetch` works with an earlier state directory after the store is emptied",
    );
    pub(super) const STATE_IS_CHECKED: Self = Self(
        "state-is-checked",
        "with its state's files cut short, `fetch` gives the same tree or `damaged-state`",
    );
    pub(super) const PROBE_MANY_AGREES: Self =
        Self("probe-many-agrees", "`probe-many` answers as `probe` does");
    pub(super) const PREFETCH_AGREES: Self =
        Self("prefetch-agrees", "`fetch` gives the same tree after `prefetch`");
    pub(super) const PART_AGREES: Self =
        Self("part-agrees", "`fetch-part` gives what `fetch` gives at that path");

    pub(super) fn judge(self, judgement: Judgement) -> Finding {
        let fault = judgement.err().map(|fault| text::clean(&fault.0));
        Finding { rule: self.0, statement: self.1, fault }
    }
}

impl Breach {
    pub(super) fn when(self, circumstance: impl Display) -> Self {
        Self(format!("{circumstance}, {}", self.0))
    }
}

impl From<String> for Breach {
    fn from(what: String) -> Self {
        Self(what)
    }
}

impl From<Error> for Breach {
    fn from(error: Error) -> Self {
        Self(format!("it failed: {error}"))
    }
}

impl From<Failure> for Breach {
    fn from(failure: Failure) -> Self {
        failure.error.into()
    }
}
