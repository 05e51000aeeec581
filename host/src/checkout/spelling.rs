//! Filesystems that take two spellings for one name, or cannot have a name at all.

use std::cell::OnceCell;
use std::collections::HashMap;

use super::walk;
use crate::error::{Error, ErrorKind};
use crate::os::{self, Dir};
use crate::store::{Entry, Node, Tree, fold, show};

/// The names that a directory lists.
pub(super) struct Names<'a> {
    directory: &'a Dir,
    listed: &'a [Vec<u8>],
    folded: OnceCell<HashMap<String, &'a [u8]>>,
}

impl<'a> Names<'a> {
    pub(super) fn new(directory: &'a Dir, listed: &'a [Vec<u8>]) -> Self {
        Self { directory, listed, folded: OnceCell::new() }
    }

    /// The name under which the directory lists what `name` leads to.
    pub(super) fn listed_as(&self, name: &'a [u8]) -> &'a [u8] {
        let is_listed = self.listed.binary_search_by(|listed| listed[..].cmp(name)).is_ok();
        if is_listed || !matches!(self.directory.stat(name), Ok(Some(_))) {
            return name;
        }
        let fold_all = || self.listed.iter().map(|listed| (fold(listed), &listed[..])).collect();
        self.folded.get_or_init(fold_all).get(&fold(name)).copied().unwrap_or(name)
    }
}

/// A sibling of `path` that a filesystem may take for it.
pub(super) fn twin<'a>(tree: &'a Tree, path: &[u8]) -> Option<&'a [u8]> {
    let (parent, folded) = (walk::split(path).0, fold(path));
    let mut siblings = walk::children(tree.beneath(parent), parent).map(|child| child.path);
    siblings.find(|&other| other != path && fold(other) == folded)
}

/// Fails if two of `paths` would be one file. Any that might are tried in the empty `scratch`.
pub(super) fn check_distinct<'a>(
    paths: impl Iterator<Item = &'a [u8]>,
    scratch: &Dir,
) -> Result<(), Error> {
    let mut seen = HashMap::<_, Vec<&[u8]>>::new();
    for path in paths {
        let (parent, name) = walk::split(path);
        seen.entry((parent, fold(name))).or_default().push(path);
    }
    for twins in seen.values().filter(|twins| twins.len() > 1) {
        let names = || twins.iter().map(|path| walk::split(path).1);
        let taken = names().position(|name| {
            scratch.make_dir(name).is_err_and(|it| it.kind() == std::io::ErrorKind::AlreadyExists)
        });
        if let Some(second) = taken {
            return Err(collision(twins[0], twins[second]));
        }
        names().for_each(|name| _ = scratch.remove_empty_dir(name));
    }
    Ok(())
}

/// Fails if this system cannot have a name in `tree`, or would read a link's target another way.
pub(super) fn check_possible(tree: &Tree) -> Result<(), Error> {
    for Entry { path, node } in if cfg!(windows) { tree.entries() } else { &[] } {
        let in_target = match node {
            Node::Symlink(target) => {
                let names = target.split(|&byte| byte == b'/');
                names.filter(|name| !matches!(*name, b"." | b"..")).find_map(os::objection)
            }
            _ => None,
        };
        if let Some(why) = path.names().find_map(os::objection).or(in_target) {
            return Err(ErrorKind::Conflict
                .error(format!("Windows cannot have `{path}`: a name in it {why}"))
                .with_help("fetch a //subdirectory without it, or `exclude` it in cas.toml"));
        }
    }
    Ok(())
}

pub(super) fn collision(one: &[u8], other: &[u8]) -> Error {
    let (one, other) = (show(one), show(other));
    ErrorKind::Conflict
        .error(format!(
            "the source has both `{one}` and `{other}`, which this filesystem cannot tell apart"
        ))
        .with_help("use a case-sensitive filesystem, or fetch a //subdirectory without them")
}

#[cfg(test)]
mod tests {
    use super::twin;
    use crate::store::tree;

    #[test]
    fn names_that_fold_together_are_twins() {
        let tree = tree(&["d/A/x", "d/a", "d/b", "e\u{301}", "\u{e9}", "ss", "\u{df}"]).unwrap();
        assert_eq!(twin(&tree, b"d/a").unwrap(), b"d/A");
        assert_eq!(twin(&tree, "\u{e9}".as_bytes()).unwrap(), "e\u{301}".as_bytes());
        assert_eq!(twin(&tree, "\u{df}".as_bytes()).unwrap(), b"ss");
        assert_eq!(twin(&tree, b"d/b"), None);
    }
}
