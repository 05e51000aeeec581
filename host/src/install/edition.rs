//! Telling a version from a source's address and revision.

use std::sync::LazyLock;

use regex_lite::Regex;

use crate::checkout::Edition;
use crate::source::Source;

/// Bare digits are not enough: they may be a commit id, or the end of `ticket-12`.
static VERSIONED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(|.*?[/_@-])(?:v(\d+)|v?(\d+\.\d+(?:\.\d+)?(?:-[\w.-]+)?)(?:\+[\w.-]+)?)$")
        .expect("the pattern is valid")
});

/// A name such as `vpc/v1.2.3`.
pub(crate) struct Tag<'a> {
    pub(crate) prefix: &'a str,
    pub(crate) number: &'a str,
}

impl<'a> Tag<'a> {
    pub(crate) fn parse(name: &'a str) -> Option<Self> {
        let parts = VERSIONED.captures(name)?;
        let number = parts.get(2).or(parts.get(3))?.as_str();
        Some(Self { prefix: parts.get(1)?.as_str(), number })
    }
}

pub(crate) fn edition(source: &Source, revision: Option<&str>) -> Edition {
    let revision = revision.map(str::to_owned);
    if source.is_in_registry() {
        return Edition { version: revision, revision: None };
    }
    // With a constraint, git's revision is `TAG@COMMIT`.
    let chosen =
        source.parameter("version").and(revision.as_deref()).and_then(|it| it.rsplit_once('@'));
    if let Some((tag, commit)) = chosen {
        return Edition { version: Some(tag.into()), revision: Some(commit.into()) };
    }
    let named = source.parameter("ref").or_else(|| source.parameter("tag"));
    Edition { version: named.filter(|name| Tag::parse(name).is_some()), revision }
}

#[cfg(test)]
mod tests {
    use super::Tag;

    #[test]
    fn a_version_is_told_from_other_names() {
        let parse = |name| Tag::parse(name).map(|tag| (tag.prefix, tag.number));
        assert_eq!(parse("v1.2.3"), Some(("", "1.2.3")));
        assert_eq!(parse("v4"), Some(("", "4")));
        assert_eq!(parse("1.2.3-rc-1.0+b7"), Some(("", "1.2.3-rc-1.0")));
        assert_eq!(parse("net/vpc-v1.2"), Some(("net/vpc-", "1.2")));
        for other in ["main", "1234567", "ticket-12", "dev2", "env1.2"] {
            assert_eq!(parse(other), None, "{other}");
        }
    }
}
