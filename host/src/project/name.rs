//! The name of a target within a project.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use super::{LOCK_FILE, PROJECT_FILE};
use crate::error::{Error, ErrorKind, Result};
use crate::store::is_dot_git;
use crate::{files, os, text};

/// A relative path beneath the project, in one spelling: `./x/` is `x`, and accents are composed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct TargetName(String);

impl TargetName {
    pub(super) fn parse(typed: &str) -> Result<Self> {
        let invalid = |why: &str| {
            ErrorKind::Invalid.error(format!("the target `{}` {why}", text::printable(typed)))
        };
        let composed: String = typed.trim().nfc().collect();
        if composed.contains('\\') {
            return Err(invalid("has a backslash").with_help("put `/` between names"));
        }
        if text::printable(&composed) != composed {
            return Err(invalid("has a control character")
                .with_help("put `/` between names; in TOML, `\\` starts an escape"));
        }
        let mut names = Vec::new();
        for name in composed.split('/') {
            match name {
                "" if composed.starts_with('/') => return Err(outside(typed)),
                "" | "." => {}
                ".." => drop(names.pop().ok_or_else(|| outside(typed))?),
                _ if is_dot_git(name.as_bytes()) => return Err(invalid("is in a .git directory")),
                _ => match os::objection(name.as_bytes()) {
                    Some(_) if Path::new(&composed).has_root() => return Err(outside(typed)),
                    Some(why) => return Err(invalid(&format!("has a name that {why}"))),
                    None => names.push(name),
                },
            }
        }
        match names.first() {
            None => Err(invalid("is the project itself").with_help("name a directory in it")),
            Some(&"~") => Err(outside(typed)),
            Some(&(PROJECT_FILE | LOCK_FILE)) => Err(invalid("is one of the project's own files")),
            // Dropping `./` or a final `/` may have bared more spaces.
            Some(_) if names.join("/").trim() != names.join("/") => Self::parse(&names.join("/")),
            Some(_) => Ok(Self(names.join("/"))),
        }
    }

    pub(super) fn of_path(path: &Path) -> Result<Self> {
        Self::parse(&os::text_of(path))
    }

    /// Where it really is. A symlink on the way may not take it out of the project, or into `.git`.
    pub(super) fn locate(&self, root: &Path) -> Result<PathBuf> {
        let path = files::canonical(&root.join(&self.0));
        match path.strip_prefix(root).ok().filter(|it| it.to_str().is_some()).map(Self::of_path) {
            Some(Ok(_)) => Ok(path),
            _ => Err(outside(&self.0)),
        }
    }
}

fn outside(target: &str) -> Error {
    ErrorKind::Invalid
        .error(format!("the target `{target}` is outside the project"))
        .with_help(format!("targets are relative to {PROJECT_FILE} and stay beneath it"))
}

impl AsRef<Path> for TargetName {
    fn as_ref(&self) -> &Path {
        self.0.as_ref()
    }
}

impl TryFrom<String> for TargetName {
    type Error = Error;

    fn try_from(typed: String) -> Result<Self> {
        Self::parse(&typed)
    }
}

impl fmt::Display for TargetName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::TargetName;

    #[test]
    fn a_name_reads_back_as_it_is_written() {
        for (typed, written) in [("a /", "a"), ("./ a", "a"), ("a/ /", "a"), ("a / b", "a / b")] {
            assert_eq!(TargetName::parse(typed).unwrap().to_string(), written);
            assert_eq!(TargetName::parse(written).unwrap().to_string(), written);
        }
    }
}
