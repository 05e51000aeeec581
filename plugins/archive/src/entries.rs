//! The rules that hold for an entry of any archive.

use std::fmt::Display;

use cas_getter::{Error, ErrorKind, Result, report};

use crate::Limits;

/// How much of an entry's name a message shows.
const SHOWN: usize = 200;

/// Turns the names in one archive into paths of the tree.
pub(crate) struct Names {
    limits: Limits,
    left_out: u64,
    warned: bool,
}

impl Names {
    pub(crate) fn new(limits: Limits) -> Self {
        Self { limits, left_out: 0, warned: false }
    }

    /// Where an entry belongs. None for the root itself, and for git's own files, which could make
    /// git run the archive's commands.
    pub(crate) fn place(&mut self, name: &[u8]) -> Result<Option<Vec<u8>>> {
        let path = normalize(name).ok_or_else(|| refuse(name, "lies outside the archive"))?;
        if !path.is_empty() && !is_git(&path) {
            return Ok(Some(path));
        }
        // The sink counts only the entries that it gets.
        self.left_out += 1;
        self.limits.check_files(self.left_out)?;
        if !path.is_empty() && !self.warned {
            self.warned = true;
            report::warn(&format!("left out {} and any other `.git` in the archive", show(name)));
        }
        Ok(None)
    }
}

/// `name` without empty and `.` parts. As in GNU tar and unzip, an absolute name starts at the
/// archive's root. None if it has a `..`.
pub(crate) fn normalize(name: &[u8]) -> Option<Vec<u8>> {
    let parts: Vec<_> = parts(name).filter(|&part| !matches!(part, b"" | b".")).collect();
    (!parts.contains(&b"..".as_slice())).then(|| parts.join(&b'/'))
}

pub(crate) fn is_git(path: &[u8]) -> bool {
    parts(path).any(|part| part.eq_ignore_ascii_case(b".git"))
}

/// Only the owner's execute bit counts, as in git.
pub(crate) fn is_executable(mode: u32) -> bool {
    mode & 0o100 != 0
}

pub(crate) fn refuse(name: &[u8], reason: &str) -> Error {
    ErrorKind::Refused
        .error(format!("the entry {} {reason}", show(name)))
        .with_help("have the archive made again without it")
}

/// For content that may be sound, but that nothing here can read.
pub(crate) fn unsupported(what: impl Display) -> Error {
    ErrorKind::Refused
        .error(format!("{what}, which cas does not support"))
        .with_help("have it packed again with its tool's default settings")
}

pub(crate) fn show(name: &[u8]) -> String {
    let more = if name.len() > SHOWN { "…" } else { "" };
    format!("`{}{more}`", String::from_utf8_lossy(&name[..name.len().min(SHOWN)]))
}

fn parts(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    path.split(|&byte| byte == b'/')
}
