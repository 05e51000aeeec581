//! What a getter gave, in a form to assert on.

use std::collections::BTreeMap;

use super::call::Call;
use crate::Answer;
use crate::sink::Nested;

/// What a source came to.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Outcome {
    /// The revision's id, if the getter gave one.
    pub revision: Option<String>,
    /// The address that it redirects to.
    pub redirect: Option<String>,
    /// What is at each path. It is empty after a redirect.
    pub tree: BTreeMap<String, Node>,
    /// What the last call told the user.
    pub warnings: Vec<String>,
}

/// What stands at a path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Node {
    /// A file with this content.
    File(Vec<u8>),
    /// A file that may be run.
    Executable(Vec<u8>),
    /// A symbolic link with this target.
    Symlink(Vec<u8>),
    /// An empty directory. The others are implied.
    Directory,
    /// Another source's tree.
    Nested(Nested),
}

impl Outcome {
    pub(super) fn of(answer: Answer, Call { mut tree, warnings, .. }: Call) -> Self {
        let (revision, redirect) = match answer {
            Answer::Revision(revision) => (Some(revision), None),
            Answer::Redirect(redirect) => (redirect.revision, Some(redirect.to)),
            Answer::Unknown => (None, None),
        };
        if redirect.is_some() {
            tree.clear();
        }
        for path in Vec::from_iter(tree.keys().cloned()) {
            for (end, _) in path.match_indices('/') {
                let parent = tree.remove(&path[..end]).unwrap_or(Node::Directory);
                assert!(parent == Node::Directory, "`{path}` lies beneath what is no directory");
            }
        }
        Self { revision: revision.map(|revision| revision.id), redirect, tree, warnings }
    }

    /// The tree's paths, in order.
    pub fn paths(&self) -> Vec<&str> {
        self.tree.keys().map(String::as_str).collect()
    }

    /// The text of the file at `path`. It panics if there is none.
    #[track_caller]
    pub fn text(&self, path: &str) -> &str {
        match self.tree.get(path) {
            Some(Node::File(bytes) | Node::Executable(bytes)) => {
                str::from_utf8(bytes).expect("the file is text")
            }
            _ => panic!("there is no file `{path}` among {:?}", self.paths()),
        }
    }
}
