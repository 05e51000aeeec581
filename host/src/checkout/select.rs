//! From a source's tree to a target's: choosing `//subdir`, and judging symlinks.

use std::path::Path;

use wildmatch::WildMatch;

use super::filter::{Filter, Sieve};
use super::links::{Fate, Links};
use super::{STAGING, walk};
use crate::error::{Error, ErrorKind, Result};
use crate::limits::Limits;
use crate::source::Subdir;
use crate::store::{Blob, Entry, Node, Tree, TreePath, show};
use crate::text;

/// The tree that a target gets. Each of `subdirs` is taken within the one before it.
pub(crate) fn select(
    tree: &Tree,
    subdirs: &[Subdir],
    allow_escaping: bool,
    limits: Limits,
) -> Result<Tree> {
    select_sparing(tree, subdirs, allow_escaping, limits, &|_| true)
}

impl Filter {
    /// As [`select`], less what is filtered out. Also gives the patterns that match nothing.
    pub(crate) fn select(
        &self,
        tree: &Tree,
        subdirs: &[Subdir],
        allow_escaping: bool,
        limits: Limits,
    ) -> Result<(Tree, Vec<String>)> {
        if *self == Self::default() {
            return Ok((select(tree, subdirs, allow_escaping, limits)?, Vec::new()));
        }
        let sieve = Sieve::of(self);
        let needs_loop = |path: &[u8]| sieve.keeps(path, false) && !self.omits_escaping_links;
        let all = select_sparing(tree, subdirs, true, limits, &needs_loop)?;
        let is_kept = |it: &&Entry| sieve.keeps(it.path.as_bytes(), it.node == Node::Directory);
        let mut kept = Tree::new(all.entries().iter().filter(is_kept).cloned().collect())?;
        if self.omits_escaping_links {
            let links = Links::of(&kept);
            let staying = kept.entries().iter().filter(|it| links.fate(it, b"") == Fate::Stays);
            kept = Tree::new(staying.cloned().collect())?;
        }
        // Links are judged by what is left: one may have led through another that is now gone.
        Ok((select(&kept, &[], allow_escaping, limits)?, sieve.unmatched()))
    }
}

/// The path in `tree` that `subdirs` lead to, each taken within the one before it.
pub(crate) fn locate<'a>(
    tree: &Tree,
    subdirs: impl IntoIterator<Item = &'a Subdir>,
) -> Result<Vec<u8>> {
    let links = &Links::of(tree);
    subdirs.into_iter().try_fold(Vec::new(), |root, subdir| find(links, root, subdir))
}

/// The names in a directory of `tree`, each with the file that it is or leads to.
pub(crate) fn files_in<'a>(tree: &'a Tree, directory: &[u8]) -> Vec<(&'a [u8], Blob)> {
    let links = Links::of(tree);
    let file = |name| match tree.get(&links.resolve(directory, name)?)? {
        Node::File(blob) => Some((name, *blob)),
        _ => None,
    };
    names_in(tree, directory).filter_map(file).collect()
}

/// The directory of `tree` that a relative path leads to from another.
pub(crate) fn directory_at(tree: &Tree, from: &[u8], path: &Path) -> Option<Vec<u8>> {
    let found = Links::of(tree).resolve(from, &crate::os::bytes_of(path))?;
    tree.get(&found).is_none_or(|node| *node == Node::Directory).then_some(found)
}

/// A link to a directory that contains it cannot be replaced by a copy. Unless `needs_loop` says that
/// its path is wanted, it is passed over.
fn select_sparing(
    tree: &Tree,
    subdirs: &[Subdir],
    allow_escaping: bool,
    limits: Limits,
    needs_loop: &dyn Fn(&[u8]) -> bool,
) -> Result<Tree> {
    let (links, root) = (&Links::of(tree), locate(tree, subdirs)?);
    let mut selection = Selection {
        tree,
        links,
        limits,
        needs_loop,
        entries: Vec::new(),
        escaping: Vec::new(),
        open: Vec::new(),
    };
    let selected = match tree.get(&root) {
        // With nothing above the root, no link is replaced.
        None if root.is_empty() => {
            let escapes = |entry: &&Entry| links.fate(entry, b"") == Fate::Escapes;
            selection.escaping.extend(tree.entries().iter().filter(escapes));
            tree.clone()
        }
        Some(file @ Node::File(_)) => {
            let name = walk::split(&root).1;
            Tree::new(vec![Entry { path: TreePath::new(name.to_vec())?, node: file.clone() }])?
        }
        _ => {
            selection.copy_directory(root, b"")?;
            Tree::new(std::mem::take(&mut selection.entries))?
        }
    };
    if names_in(&selected, b"").any(|name| name == STAGING.as_bytes()) {
        let error = ErrorKind::Refused
            .error(format!("the source has a `{STAGING}`, a name that cas needs in a target"));
        return Err(
            error.with_help("it is left over from a killed run; have it removed from the source")
        );
    }
    if !allow_escaping && !selection.escaping.is_empty() {
        return Err(escaping(&selection.escaping));
    }
    limits.check_size("the source", selected.entries().len() as u64, selected.size())?;
    // A stored tree may have come in under other limits. A short path needs no counting.
    let paths = selected.entries().iter().map(|entry| &entry.path);
    paths
        .filter(|path| path.as_bytes().len() as u64 > limits.depth)
        .try_for_each(|path| limits.check_depth(path.names().count()))?;
    Ok(selected)
}

/// The one path beneath `root` that `subdir` matches, with links resolved.
fn find(links: &Links<'_>, root: Vec<u8>, subdir: &Subdir) -> Result<Vec<u8>> {
    let (tree, mut matches) = (links.tree, vec![root]);
    for pattern in subdir.names() {
        let glob = WildMatch::new(pattern);
        let is_match = |name: &[u8]| glob.matches(&String::from_utf8_lossy(name));
        let mut next = Vec::new();
        for directory in &matches {
            if !pattern.contains('*') {
                next.extend(links.resolve(directory, pattern.as_bytes()));
                continue;
            }
            let found = names_in(tree, directory).filter(|name| is_match(name));
            next.extend(found.filter_map(|name| links.resolve(directory, name)));
        }
        next.sort();
        next.dedup();
        if next.is_empty() {
            let error =
                ErrorKind::NotFound.error(format!("the source has no subdirectory `{subdir}`"));
            let place = if matches[0].is_empty() {
                "its root".into()
            } else {
                format!("`{}`", show(&matches[0]))
            };
            let names = text::list(names_in(tree, &matches[0]).map(show));
            return Err(error.with_help(format!("{place} holds:{names}")));
        }
        matches = next;
    }
    if matches.iter().any(|path| !is_from_macos(path)) {
        matches.retain(|path| !is_from_macos(path));
    }
    match <[_; 1]>::try_from(matches) {
        Ok([only]) => Ok(only),
        Err(several) => Err(ErrorKind::NotFound
            .error(format!(
                "`{subdir}` matches more than one entry:{}",
                text::list(several.iter().map(|path| show(path)))
            ))
            .with_help("name one of them after `//`")),
    }
}

/// Whether `path` is one that macOS adds to an archive, beside the content.
fn is_from_macos(path: &[u8]) -> bool {
    let mut names = path.split(|&byte| byte == b'/');
    names.any(|name| matches!(name, b"__MACOSX" | b".DS_Store") || name.starts_with(b"._"))
}

fn names_in<'a>(tree: &'a Tree, directory: &[u8]) -> impl Iterator<Item = &'a [u8]> + use<'a> {
    walk::children(tree.beneath(directory), directory).map(|child| child.name)
}

struct Selection<'a> {
    tree: &'a Tree,
    links: &'a Links<'a>,
    limits: Limits,
    needs_loop: &'a dyn Fn(&[u8]) -> bool,
    entries: Vec<Entry>,
    escaping: Vec<&'a Entry>,
    /// The directories being copied, outermost first.
    open: Vec<Vec<u8>>,
}

impl Selection<'_> {
    /// Copies what lies beneath `from` to beneath `to`, replacing the links that leave `from`.
    fn copy_directory(&mut self, from: Vec<u8>, to: &[u8]) -> Result<()> {
        self.open.push(from.clone());
        for entry in self.tree.beneath(&from) {
            let path = walk::join(to, &entry.path.as_bytes()[walk::offset_in(&from)..]);
            match self.links.fate(entry, &from) {
                Fate::Stays => self.push(path, &entry.node)?,
                Fate::Escapes => {
                    self.escaping.push(entry);
                    self.push(path, &entry.node)?;
                }
                Fate::ReplacedBy(target) => match self.tree.get(&target) {
                    Some(node) => self.push(path, node)?,
                    None if target.is_empty()
                        || entry.path.is_beneath(&target)
                        || self.open.contains(&target) =>
                    {
                        if !(self.needs_loop)(&path) {
                            continue;
                        }
                        let message = format!(
                            "the symlink `{}` leads out of the subdirectory, to a directory that contains it",
                            entry.path
                        );
                        return Err(ErrorKind::Refused
                            .error(message)
                            .with_help("fetch a directory further up"));
                    }
                    None => {
                        self.push(path.clone(), &Node::Directory)?;
                        self.copy_directory(target, &path)?;
                    }
                },
            }
        }
        self.open.pop();
        Ok(())
    }

    fn push(&mut self, path: Vec<u8>, node: &Node) -> Result<()> {
        let path = TreePath::new(path)?;
        self.limits.check_depth(path.names().count())?;
        self.entries.push(Entry { path, node: node.clone() });
        self.limits.check_size("the source", self.entries.len() as u64, 0)
    }
}

fn escaping(links: &[&Entry]) -> Error {
    let links = links.iter().filter_map(|link| match &link.node {
        Node::Symlink(target) => Some(format!("{} -> {}", link.path, show(target))),
        _ => None,
    });
    ErrorKind::Refused
        .error(format!("these symlinks would point outside the target:{}", text::list(links)))
        .with_help("if you trust the source, pass --allow-escaping-links; under [sources] in cas.toml, `escaping-links = \"omit\"` leaves them out")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::Policy;
    use crate::source::Source;
    use crate::store::tree;

    fn select(lines: &[&str], subdir: &str) -> Result<Tree> {
        let source: Source = format!("https://h/x.zip//{subdir}").parse().unwrap();
        let subdirs = Vec::from_iter(source.subdir().cloned());
        super::select(&tree(lines).unwrap(), &subdirs, false, Policy::default().limits())
    }

    #[track_caller]
    fn assert_selects(lines: &[&str], subdir: &str, expected: &[&str]) {
        assert_eq!(select(lines, subdir).unwrap().entries(), tree(expected).unwrap().entries());
    }

    #[track_caller]
    fn assert_fails(lines: &[&str], subdir: &str, message: &str) {
        let error = select(lines, subdir).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }

    #[test]
    fn a_subdirectory_is_named_or_matched() {
        let lines = ["r-1/m/a", "r-1/m.tf", "r-1/n -> m", "r-1/e/"];
        assert_selects(&lines, "*/m", &["a"]);
        assert_selects(&lines, "r-*/n", &["a"]);
        assert_selects(&lines, "r-1/m.tf", &["m.tf"]);
        assert_selects(&lines, "r-1/e", &[]);
        assert_fails(&lines, "r-1/m*", "more than one entry");
        assert_fails(&lines, "r-1/m.tf/x", "no subdirectory");
    }

    #[test]
    fn links_inside_stay_links() {
        let lines = ["a -> gone", "b -> b", "d/c -> ../a", "e -> d/..", "f -> ."];
        assert_selects(&lines, "", &lines);
    }

    #[test]
    fn links_out_of_the_subdirectory_are_replaced() {
        let lines = [
            "m/f -> ../s/f",
            "m/d -> ../s",
            "m/via -> d/f",
            "m/up -> d/../t",
            "s/f",
            "s/in -> f",
            "s/out -> ../t",
            "t",
        ];
        assert_selects(&lines, "m", &["f", "d/f", "d/in -> f", "d/out", "via -> d/f", "up"]);
    }

    #[test]
    fn only_links_that_are_checked_out_are_judged() {
        assert_selects(&["m/a", "other -> /etc"], "m", &["a"]);
    }

    #[test]
    fn links_out_of_the_source_are_refused_by_name() {
        assert_fails(&["a -> /etc"], "", "a -> /etc");
        assert_fails(&["a -> .", "b -> a/.."], "", "b -> a/..");
        assert_fails(&["m/a -> ../../x"], "m", "m/a -> ../../x");
        assert_fails(&["m/a -> ../gone"], "m", "m/a -> ../gone");
    }

    #[test]
    fn so_are_links_that_leave_it_where_names_are_folded() {
        assert_fails(&["A -> .", "b -> a/.."], "", "b -> a/..");
        assert_fails(&["\u{e9} -> .", "b -> e\u{301}/.."], "", "b -> ");
        assert_fails(&["D/up -> ..", "b -> d/up/.."], "", "b -> d/up/..");
        assert_fails(&["A -> .", "b -> a", "c -> b/.."], "", "c -> b/..");
        assert_fails(&["m/A -> .", "m/b -> a/../x", "x"], "m", "m/b -> a/../x");
        let harmless = ["A -> .", "b -> a/f", "c -> gone/../f", "f"];
        assert_selects(&harmless, "", &harmless);
    }

    #[test]
    fn a_replacement_may_not_contain_itself() {
        assert_fails(&["m/a -> .."], "m", "contains it");
        assert_fails(&["m/a -> ../s", "s/b -> ../m"], "m", "contains it");
    }
}
