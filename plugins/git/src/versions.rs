//! From `version=` to the highest tag that fits.

use std::fmt;

use bstr::ByteSlice;
use cas_getter::{Error, ErrorKind, Result};
use cas_version::Constraint;
use semver::Version;

use crate::remote::{Ref, Remote};

const TAGS: &str = "refs/tags/";

/// How many prefixes an error offers.
const SUGGESTIONS: usize = 3;

/// The tags that will do.
pub struct Versions {
    pub constraint: Constraint,
    /// What stands before the version in a tag's name.
    pub prefix: String,
}

impl Versions {
    /// What the full name of each candidate starts with.
    pub fn ref_prefix(&self) -> String {
        format!("{TAGS}{}", self.prefix)
    }

    pub fn allows(&self, tag: &str) -> bool {
        self.version_of(tag).is_some_and(|version| self.constraint.allows(&version))
    }

    /// The highest tag that fits, with its short name. Of `v1.2` and `v1.2.0`, the longer wins.
    pub fn find(&self, remote: &mut Remote) -> Result<(String, Ref)> {
        let refs = remote.refs(&[&self.ref_prefix()])?;
        let tags = tags(&refs).filter_map(|(tag, found)| Some((self.version_of(tag)?, tag, found)));
        let (fitting, others): (Vec<_>, Vec<_>) =
            tags.partition(|(version, ..)| self.constraint.allows(version));
        match fitting.iter().max_by_key(|(version, tag, _)| (version, tag.len(), tag)) {
            Some(&(_, tag, found)) => Ok((tag.into(), found.clone())),
            None if others.is_empty() => Err(self.no_versions(&remote.refs(&[TAGS])?)),
            None => Err(ErrorKind::NotFound
                .error(format!("no tag of the repository matches {}", self.quoted()))
                .with_help(cas_version::offer(others.into_iter().map(|(version, ..)| version)))),
        }
    }

    fn version_of(&self, tag: &str) -> Option<Version> {
        cas_version::parse_tag(tag.strip_prefix(&self.prefix)?)
    }

    fn quoted(&self) -> String {
        match self.prefix.as_str() {
            "" => format!("`{}`", self.constraint),
            prefix => format!("`{}` after `{prefix}`", self.constraint),
        }
    }

    /// Says that no tag is the prefix and a version, and which prefixes `refs` do have.
    fn no_versions(&self, refs: &[Ref]) -> Error {
        let mut prefixes: Vec<_> = tags(refs).filter_map(|(tag, _)| prefix_of(tag)).collect();
        prefixes.sort_unstable();
        prefixes.dedup();
        let likeness = |prefix: &str| strsim::jaro_winkler(&self.prefix, prefix);
        prefixes.sort_by(|a, b| likeness(b).total_cmp(&likeness(a)));
        let ways = prefixes.iter().take(SUGGESTIONS).map(|&prefix| match prefix {
            "" => "no `tag-prefix`".into(),
            prefix => format!("`tag-prefix={prefix}`"),
        });
        let help = match Vec::from_iter(ways).join(", or ") {
            ways if ways.is_empty() => "tag a release, or use `ref=` in place of `version=`".into(),
            ways => format!("try {ways}"),
        };
        let message = format!("the repository has no tag such as `{}v1.2.3`", self.prefix);
        ErrorKind::NotFound.error(message).with_help(help)
    }
}

/// One spelling for each question. No ref has a space in its name, so none is spelt the same.
impl fmt::Display for Versions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.prefix, self.constraint)
    }
}

/// The tags among `refs`, with their short names.
fn tags(refs: &[Ref]) -> impl Iterator<Item = (&str, &Ref)> {
    refs.iter().filter_map(|found| Some((found.name.to_str().ok()?.strip_prefix(TAGS)?, found)))
}

/// What stands before the version with which `tag` ends.
fn prefix_of(tag: &str) -> Option<&str> {
    let mut splits = tag.char_indices().map(|(at, _)| tag.split_at(at));
    splits.find(|(_, rest)| cas_version::parse_tag(rest).is_some()).map(|(prefix, _)| prefix)
}
