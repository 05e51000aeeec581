//! Paths inside a tree.

use std::cmp::Ordering;
use std::fmt;

use bytes::Bytes;
use unicode_normalization::UnicodeNormalization;

use crate::error::{ErrorKind, Result};
use crate::text;

/// The longest path or link target, in bytes.
pub(super) const MAX_LENGTH: usize = 4095;

pub(super) const UNSAFE: &str = "no setting allows this; tell whoever publishes the source";

/// A relative path that cannot leave its tree or reach into a `.git` directory.
///
/// Paths sort name by name, so all that lies beneath a directory follows it without a gap.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct TreePath(Bytes);

impl TreePath {
    pub(crate) fn new(path: impl Into<Bytes>) -> Result<Self> {
        let path = Self(path.into());
        if path.0.len() > MAX_LENGTH {
            return Err(
                ErrorKind::Refused.error(format!("a path is longer than {MAX_LENGTH} bytes"))
            );
        }
        let fault = path.names().find_map(|name| match name {
            b"" if path.0.starts_with(b"/") => Some("is absolute"),
            b"" | b"." => Some("has an empty name in it"),
            b".." => Some("leaves the tree"),
            _ if name.contains(&0) => Some("holds a NUL byte"),
            _ if is_dot_git(name) => Some("would write to a .git directory"),
            _ => None,
        });
        match fault {
            Some(fault) => Err(ErrorKind::Refused
                .error(format!("the path `{path}` {fault}"))
                .with_help(UNSAFE)),
            None => Ok(path),
        }
    }

    pub(crate) fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    pub(crate) fn names(&self) -> impl DoubleEndedIterator<Item = &[u8]> {
        self.0.split(|&byte| byte == b'/')
    }

    pub(crate) fn is_beneath(&self, directory: &[u8]) -> bool {
        self.0.strip_prefix(directory).is_some_and(|rest| rest.starts_with(b"/"))
    }

    pub(crate) fn compare(left: &[u8], right: &[u8]) -> Ordering {
        let rank = |byte: u8| if byte == b'/' { 0 } else { byte };
        match left.iter().zip(right).find(|(left, right)| left != right) {
            Some((&left, &right)) => rank(left).cmp(&rank(right)),
            None => left.len().cmp(&right.len()),
        }
    }
}

/// Whether some filesystem would take `name` for `.git`: HFS+ skips certain invisible characters,
/// and NTFS has short names, streams, and drops final dots and spaces.
pub(crate) fn is_dot_git(name: &[u8]) -> bool {
    if !matches!(name, [b'.' | 0xe2 | 0xef, ..] | [_, _, _, b'~', ..]) {
        return false;
    }
    let name = String::from_utf8_lossy(name).replace(is_invisible, "").to_ascii_lowercase();
    let stem = name.split([':', '\\']).next().unwrap_or_default();
    matches!(stem.trim_end_matches(['.', ' ']), ".git" | "git~1")
}

/// Equal for two names that some filesystem takes for one, by their case or their Unicode form.
pub(crate) fn fold(name: &[u8]) -> String {
    let name = String::from_utf8_lossy(name).replace(is_invisible, "");
    name.nfd().flat_map(char::to_lowercase).flat_map(char::to_uppercase).nfd().collect()
}

fn is_invisible(c: char) -> bool {
    matches!(c, '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}')
}

/// Shows a path, or part of one, on a terminal.
pub(crate) fn show(path: &[u8]) -> String {
    text::printable(&String::from_utf8_lossy(path))
}

impl Ord for TreePath {
    fn cmp(&self, other: &Self) -> Ordering {
        Self::compare(&self.0, &other.0)
    }
}

impl PartialOrd for TreePath {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for TreePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&show(&self.0))
    }
}

impl fmt::Debug for TreePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::TreePath;

    #[test]
    fn unsafe_paths_are_refused() {
        let unsafe_paths = [
            "",
            "/a",
            "a/",
            "a//b",
            "./a",
            "a/../b",
            "a\0",
            ".git",
            "a/.GIT/b",
            ".git. ",
            "GIT~1",
            ".g\u{200c}it",
            ".git::$X",
        ];
        for path in unsafe_paths {
            assert!(TreePath::new(path).is_err(), "{path:?}");
        }
        for path in ["a", "...", ".gitignore", ".github/x", "a.git", "a\\b", "é\n"] {
            assert!(TreePath::new(path).is_ok(), "{path:?}");
        }
    }

    #[test]
    fn a_directory_and_its_content_sort_together() {
        let mut paths = ["a.b", "a/z", "a-", "a", "a/b/c"].map(|path| TreePath::new(path).unwrap());
        paths.sort();
        assert_eq!(paths.map(|path| path.to_string()), ["a", "a/b/c", "a/z", "a-", "a.b"]);
    }
}
