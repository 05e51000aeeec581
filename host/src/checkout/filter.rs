//! Leaving part of a source out of a target, by patterns as in `.gitignore`.

use std::cell::Cell;

use gix_glob::pattern::Case;
use gix_glob::wildmatch::Mode;
use serde::{Deserialize, Serialize};

use crate::error::{Error, ErrorKind};

/// The default leaves nothing out.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Filter {
    /// If there are any, only what they match is placed.
    pub(crate) include: Vec<Pattern>,
    pub(crate) exclude: Vec<Pattern>,
    pub(crate) omits_escaping_links: bool,
}

/// One line of a `.gitignore`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Pattern(String);

/// A filter at work on one tree.
pub(super) struct Sieve<'a> {
    include: Vec<Rule<'a>>,
    exclude: Vec<Rule<'a>>,
}

struct Rule<'a> {
    written: &'a str,
    glob: gix_glob::Pattern,
    has_matched: Cell<bool>,
}

impl TryFrom<String> for Pattern {
    type Error = Error;

    fn try_from(typed: String) -> Result<Self, Error> {
        let text = typed.trim();
        let path = text.trim_start_matches('!');
        let wrong: String = if path.trim_matches('/').is_empty() {
            "a pattern is empty; write a name such as \"docs/\" or \"*.md\"".into()
        } else if text.starts_with('#') {
            format!("`{text}` would be a comment; write '\\{text}', in single quotes")
        } else if let Some(rest) = path.strip_prefix("./") {
            format!("`{text}` would match nothing; for the top of the target, write \"/{rest}\"")
        } else if text.contains(char::is_control) {
            "a pattern has a control character; put `/` between names, and one pattern in each string".into()
        } else {
            return Ok(Self(text.into()));
        };
        Err(ErrorKind::Invalid.error(wrong))
    }
}

impl Pattern {
    pub(crate) fn is_negated(&self) -> bool {
        self.0.starts_with('!')
    }
}

impl<'a> Sieve<'a> {
    pub(super) fn of(filter: &'a Filter) -> Self {
        let rules = |patterns: &'a [Pattern]| {
            let rule = |Pattern(written): &'a Pattern| {
                let glob = gix_glob::Pattern::from_bytes(written.as_bytes())?;
                Some(Rule { written, glob, has_matched: Cell::new(false) })
            };
            patterns.iter().filter_map(rule).collect()
        };
        Self { include: rules(&filter.include), exclude: rules(&filter.exclude) }
    }

    /// As in git, nothing comes back from beneath a directory that is excluded. Of what `include`
    /// says about a path and the directories above it, the innermost counts.
    pub(super) fn keeps(&self, path: &[u8], is_directory: bool) -> bool {
        let (mut is_included, mut is_excluded) = (self.include.is_empty(), false);
        let above = path.iter().enumerate().filter(|&(_, &byte)| byte == b'/');
        let above = above.map(|(end, _)| (&path[..end], true));
        for (path, is_directory) in above.chain([(path, is_directory)]) {
            is_included = verdict(&self.include, path, is_directory).unwrap_or(is_included);
            is_excluded |= verdict(&self.exclude, path, is_directory) == Some(true);
        }
        is_included && !is_excluded
    }

    /// The patterns that have matched nothing so far.
    pub(super) fn unmatched(&self) -> Vec<String> {
        let idle = self.include.iter().chain(&self.exclude).filter(|rule| !rule.has_matched.get());
        idle.map(|rule| rule.written.into()).collect()
    }
}

/// The last rule that matches decides: `false` if it starts with `!`.
fn verdict(rules: &[Rule<'_>], path: &[u8], is_directory: bool) -> Option<bool> {
    let name = path.iter().rposition(|&byte| byte == b'/').map(|slash| slash + 1);
    let (case, mode) = (Case::Sensitive, Mode::NO_MATCH_SLASH_LITERAL);
    let matching = rules.iter().filter(|rule| {
        rule.glob.matches_repo_relative_path(path.into(), name, Some(is_directory), case, mode)
    });
    matching.fold(None, |_, rule| {
        rule.has_matched.set(true);
        Some(!rule.glob.is_negative())
    })
}
