//! Comparing directories.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::read;

/// The most bytes of a file that a listing shows.
const SHOWN_BYTES: usize = 60;

/// The most paths that a difference shows.
const SHOWN_PATHS: usize = 30;

/// What stands at a path.
#[derive(Clone, PartialEq, Eq)]
pub enum Node {
    /// A file.
    File(Vec<u8>),
    /// A file that its owner may run.
    Executable(Vec<u8>),
    /// A symbolic link.
    Symlink(PathBuf),
    /// A directory with nothing in it.
    EmptyDirectory,
}

/// All that `cas` promises to keep of a directory, less any `.git`. It displays one line a path.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Snapshot(pub BTreeMap<PathBuf, Node>);

impl Snapshot {
    /// Reads a directory.
    #[track_caller]
    pub fn of(root: impl AsRef<Path>) -> Self {
        let root = root.as_ref();
        assert!(root.is_dir(), "{} is not a directory", root.display());
        let mut nodes = BTreeMap::new();
        let entries = WalkDir::new(root).min_depth(1).into_iter();
        for entry in entries.filter_entry(|entry| entry.file_name() != ".git") {
            let entry = entry.unwrap();
            let node = if entry.file_type().is_dir() {
                Node::EmptyDirectory
            } else if entry.file_type().is_symlink() {
                Node::Symlink(fs::read_link(entry.path()).unwrap())
            } else if entry.metadata().unwrap().permissions().mode() & 0o100 != 0 {
                Node::Executable(read(entry.path()))
            } else {
                Node::File(read(entry.path()))
            };
            let path = entry.path().strip_prefix(root).unwrap();
            nodes.remove(path.parent().expect("it lies beneath the root"));
            nodes.insert(path.into(), node);
        }
        Self(nodes)
    }

    /// A tree of plain files.
    pub fn from_files(files: &[(&str, &str)]) -> Self {
        Self(files.iter().map(|&(path, text)| (path.into(), Node::File(text.into()))).collect())
    }

    /// Every path, in order.
    pub fn paths(&self) -> Vec<String> {
        self.0.keys().map(|path| path.to_string_lossy().into()).collect()
    }

    /// Panics with the paths that differ, if any do.
    #[track_caller]
    pub fn assert_eq(&self, expected: &Self) {
        let paths: BTreeSet<_> = self.0.keys().chain(expected.0.keys()).collect();
        let show = |node: Option<&Node>| node.map_or("nothing".into(), |node| format!("{node:?}"));
        let lines: Vec<String> = paths
            .into_iter()
            .map(|path| (path.display(), self.0.get(path), expected.0.get(path)))
            .filter(|(_, found, expected)| found != expected)
            .map(|(path, found, expected)| {
                format!("{path}\n  found    {}\n  expected {}", show(found), show(expected))
            })
            .collect();
        let shown = lines[..lines.len().min(SHOWN_PATHS)].join("\n");
        assert!(lines.is_empty(), "the trees differ at {} paths:\n{shown}", lines.len());
    }
}

impl fmt::Display for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(path, node)| writeln!(f, "{}: {node:?}", path.display()))
    }
}

impl fmt::Debug for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, bytes) = match self {
            Self::File(bytes) => ("file", bytes),
            Self::Executable(bytes) => ("executable", bytes),
            Self::Symlink(target) => return write!(f, "link to {}", target.display()),
            Self::EmptyDirectory => return f.write_str("empty directory"),
        };
        if bytes.len() <= SHOWN_BYTES {
            write!(f, "{kind} \"{}\"", bytes.escape_ascii())
        } else {
            write!(f, "{kind} of {} bytes, hash {:.12}", bytes.len(), blake3::hash(bytes).to_hex())
        }
    }
}

/// Panics with the paths that differ between two directories, if any do.
#[track_caller]
pub fn assert_same_tree(found: impl AsRef<Path>, expected: impl AsRef<Path>) {
    Snapshot::of(found).assert_eq(&Snapshot::of(expected));
}

/// Everything beneath `root`, `.git` included, with `text` in its name, content or link target.
pub fn files_containing(root: impl AsRef<Path>, text: &str) -> Vec<PathBuf> {
    let holds = |bytes: &[u8]| String::from_utf8_lossy(bytes).contains(text);
    let entries = WalkDir::new(root).sort_by_file_name().into_iter().map(Result::unwrap);
    let found = entries.filter(|entry| {
        holds(entry.file_name().as_encoded_bytes())
            || entry.file_type().is_file() && holds(&read(entry.path()))
            || fs::read_link(entry.path()).is_ok_and(|to| holds(to.as_os_str().as_encoded_bytes()))
    });
    found.map(|entry| entry.into_path()).collect()
}
