//! Which paths of a source a selection depends on, so that the rest need not be fetched or read.

use std::collections::BTreeSet;

use super::links::Links;
use super::walk;
use crate::source::Subdir;
use crate::store::{Entry, Node, Tree};

/// Paths in a tree, each with all that lies beneath it. None lies beneath another.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Paths(BTreeSet<Vec<u8>>);

impl Paths {
    pub(crate) fn all() -> Self {
        Self::from_iter([Vec::new()])
    }

    /// What holds every match of `subdir`.
    pub(crate) fn of(subdir: Option<&Subdir>) -> Self {
        Self::all().within(subdir)
    }

    /// These paths of `subdir`, as paths of the whole tree.
    pub(crate) fn within(&self, subdir: Option<&Subdir>) -> Self {
        let mut directory = Vec::new();
        for name in subdir.into_iter().flat_map(Subdir::names) {
            if name.contains('*') {
                return Self::from_iter([directory]);
            }
            directory = walk::join(&directory, name.as_bytes());
        }
        let join = |path: &[u8]| match path {
            b"" => directory.clone(),
            path => walk::join(&directory, path),
        };
        self.iter().map(join).collect()
    }

    /// What these paths cover of `directory`, as paths within it. `None` if nothing.
    pub(crate) fn inside(&self, directory: &[u8]) -> Option<Self> {
        if self.covers(directory) {
            return Some(Self::all());
        }
        let inner = self.beneath(directory).map(|path| path[walk::offset_in(directory)..].to_vec());
        Some(Self::from_iter(inner)).filter(|inner| !inner.is_empty())
    }

    pub(crate) fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        self.0.iter().map(Vec::as_slice)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn is_all(&self) -> bool {
        self.covers(b"")
    }

    pub(crate) fn has(&self, path: &[u8]) -> bool {
        self.0.contains(path)
    }

    pub(crate) fn covers(&self, path: &[u8]) -> bool {
        upwards(path).any(|path| self.has(path))
    }

    /// Says whether that covers more than before.
    pub(crate) fn add(&mut self, other: &Self) -> bool {
        other.iter().filter(|path| self.insert(path)).count() > 0
    }

    /// The entries at and beneath these paths, and those that stand on the way to one.
    pub(crate) fn entries_in<'a>(&'a self, tree: &'a Tree) -> impl Iterator<Item = &'a Entry> {
        self.iter().flat_map(|path| entry_over(tree, path).into_iter().chain(tree.beneath(path)))
    }

    /// The paths that a selection of these reads: where they lead, and where each link in there
    /// leads. If `tree` is the source's own at all of them, any other path may be missing from it.
    pub(crate) fn needs(&self, tree: &Tree) -> Self {
        let (links, mut needed) = (Links::of(tree), Self::default());
        let mut walks = Vec::from_iter(self.iter().map(|path| (&b""[..], path)));
        while let Some((directory, target)) = walks.pop() {
            let Some(route) = links.route(directory, target) else { return Self::all() };
            route.links.iter().for_each(|link| _ = needed.insert(link));
            let Some(end) = route.end.filter(|end| needed.insert(end)) else { continue };
            if needed.is_all() {
                break;
            }
            walks.extend(tree.beneath(&end).iter().filter_map(|entry| match &entry.node {
                Node::Symlink(target) => Some((walk::split(entry.path.as_bytes()).0, &target[..])),
                _ => None,
            }));
        }
        needed
    }

    fn insert(&mut self, path: &[u8]) -> bool {
        if self.covers(path) {
            return false;
        }
        let covered = Vec::from_iter(self.beneath(path).map(<[u8]>::to_vec));
        covered.iter().for_each(|path| _ = self.0.remove(path));
        self.0.insert(path.to_vec())
    }

    fn beneath(&self, directory: &[u8]) -> impl Iterator<Item = &[u8]> {
        let start = walk::join(directory, b"");
        let after = self.0.range(start.clone()..).map(Vec::as_slice);
        after.take_while(move |path| path.starts_with(&start))
    }
}

impl FromIterator<Vec<u8>> for Paths {
    fn from_iter<I: IntoIterator<Item = Vec<u8>>>(given: I) -> Self {
        let mut paths = Self::default();
        given.into_iter().for_each(|path| _ = paths.insert(&path));
        paths
    }
}

/// The entry at `path`, or the one that stands on the way to it.
pub(crate) fn entry_over<'a>(tree: &'a Tree, path: &[u8]) -> Option<&'a Entry> {
    upwards(path).find_map(|path| tree.entry(path))
}

/// `path`, and each directory above it up to the root.
fn upwards(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::successors(Some(path), |path| (!path.is_empty()).then(|| walk::split(path).0))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::Policy;
    use crate::store::tree;

    fn subdir(text: &str) -> Option<Subdir> {
        Subdir::parse(text).unwrap()
    }

    #[test]
    fn links_lead_to_what_else_is_needed() {
        let lines =
            ["m/f -> ../s/f", "m/in -> f", "n -> m", "s/f", "s/g", "t/l -> ../m/../s", "u/x"];
        let tree = tree(&[&lines[..], &["v/l -> ../gone/../s", "w/l -> /etc"]].concat()).unwrap();
        for (asked, expected) in [
            ("m", "m s/f"),
            ("n", "m n s/f"),
            ("t", "s t"),
            ("u/*/x", "u"),
            ("w", "w"),
            ("gone/x", "gone/x"),
            ("v", ""),
            ("*", ""),
        ] {
            let expected = Paths::from_iter(expected.split(' ').map(Vec::from));
            assert_eq!(Paths::of(subdir(asked).as_ref()).needs(&tree), expected, "{asked}");
        }
    }

    #[test]
    fn a_tree_grown_by_its_needs_selects_as_the_whole_does() {
        let mut random = fastrand::Rng::with_seed(16);
        let mut path = |names: &[&str], most| {
            let count = random.usize(1..=most);
            Vec::from_iter((0..count).map(|_| names[random.usize(..names.len())])).join("/")
        };
        let (names, steps) = (["a", "b", "c", "A"], ["a", "b", "c", "A", "..", "..", ".."]);
        let mut partial = 0;
        for _ in 0..3000 {
            let mut lines = Vec::<String>::new();
            for index in 0..10 {
                let line = match index % 2 {
                    0 => format!("{}/f{index}", path(&names, 3)),
                    _ => format!("{}/{} -> {}", path(&names, 2), path(&names, 1), path(&steps, 3)),
                };
                lines.push(line);
                if tree(&Vec::from_iter(lines.iter().map(String::as_str))).is_err() {
                    lines.pop();
                }
            }
            let whole = tree(&Vec::from_iter(lines.iter().map(String::as_str))).unwrap();
            let subdir = subdir(&path(&["a", "b", "c", "a", "b", "*"], 2));
            let (asked, mut held) = (Paths::of(subdir.as_ref()), Paths::default());
            let mut part = Tree::new(Vec::new()).unwrap();
            while held.add(&asked.needs(&part)) {
                part = Tree::new(held.entries_in(&whole).cloned().collect()).unwrap();
            }
            let select = |tree| {
                let limits = Policy::default().limits();
                let selected = crate::checkout::select(tree, subdir.as_slice(), false, limits);
                selected.map(|tree| tree.digest()).map_err(|error| error.to_string())
            };
            assert_eq!(select(&part), select(&whole), "{subdir:?} of {lines:?}");
            partial += usize::from(select(&part).is_ok() && part.digest() != whole.digest());
        }
        assert!(partial > 300, "only {partial} cases left anything out");
    }
}
