//! Trees: flat, sorted lists of entries. `docs/store.md` has the format.

use std::sync::Arc;

use bytes::{Buf, Bytes};
use serde::{Deserialize, Serialize};

use super::path::{MAX_LENGTH, UNSAFE};
use super::{Blob, Content, TreePath};
use crate::digest::Digest;
use crate::error::{ErrorKind, Result};

const HEADER: &[u8] = b"cas tree 1\n";

/// A tree in canonical form, so that equal content has an equal digest. Cloning it is cheap.
#[derive(Clone, Debug)]
pub(crate) struct Tree {
    digest: Digest,
    bytes: Bytes,
    entries: Arc<Vec<Entry>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Entry {
    pub(crate) path: TreePath,
    pub(crate) node: Node,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Node {
    File(Blob),
    Symlink(Bytes),
    /// An empty one; the others are implied by what lies beneath them.
    Directory,
    /// Only in a getter's listing. Composing a tree puts the content in its place.
    Nested(Box<Nested>),
}

/// A source mounted inside another.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Nested {
    pub(crate) getter: String,
    pub(crate) url: String,
    pub(crate) parameters: Vec<(String, String)>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) subdir: Option<String>,
}

impl Tree {
    /// Takes entries in any order. Of two with one path, the later stands.
    pub(crate) fn new(mut given: Vec<Entry>) -> Result<Self> {
        given.sort_by(|left, right| left.path.cmp(&right.path));
        let mut entries: Vec<Entry> = Vec::with_capacity(given.len());
        for entry in given {
            entries.pop_if(|last| {
                last.path == entry.path
                    || last.node == Node::Directory && entry.path.is_beneath(last.path.as_bytes())
            });
            entries.push(entry);
        }
        check(&entries)?;
        let bytes = encode(&entries);
        Ok(Self { digest: Digest::of(&bytes), bytes, entries: entries.into() })
    }

    /// Reads a tree that should have this digest. `None` if it has not, or is not canonical.
    pub(crate) fn decode(digest: Digest, bytes: Bytes) -> Option<Self> {
        if Digest::of(&bytes) != digest || !bytes.starts_with(HEADER) {
            return None;
        }
        let mut rest = bytes.slice(HEADER.len()..);
        let mut entries = Vec::new();
        while !rest.is_empty() {
            entries.push(decode_entry(&mut rest)?);
        }
        let sorted = entries.is_sorted_by(|left, right| left.path < right.path);
        (sorted && check(&entries).is_ok()).then(|| Self { digest, bytes, entries: entries.into() })
    }

    pub(crate) fn digest(&self) -> Digest {
        self.digest
    }

    pub(crate) fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub(crate) fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// The entries beneath a directory; all of them beneath the empty path.
    pub(crate) fn beneath(&self, directory: &[u8]) -> &[Entry] {
        if directory.is_empty() {
            return &self.entries;
        }
        let start = self
            .entries
            .partition_point(|entry| TreePath::compare(entry.path.as_bytes(), directory).is_le());
        let rest = &self.entries[start..];
        &rest[..rest.partition_point(|entry| entry.path.is_beneath(directory))]
    }

    pub(crate) fn get(&self, path: &[u8]) -> Option<&Node> {
        self.entry(path).map(|entry| &entry.node)
    }

    pub(crate) fn entry(&self, path: &[u8]) -> Option<&Entry> {
        let found =
            self.entries.binary_search_by(|entry| TreePath::compare(entry.path.as_bytes(), path));
        Some(&self.entries[found.ok()?])
    }

    /// The files that the store must hold, which empty ones are not.
    pub(crate) fn blobs(&self) -> impl Iterator<Item = Blob> {
        self.entries.iter().filter_map(|entry| match entry.node {
            Node::File(blob) if blob.content.size > 0 => Some(blob),
            _ => None,
        })
    }

    pub(crate) fn nested(&self) -> impl Iterator<Item = (&TreePath, &Nested)> {
        self.entries.iter().filter_map(|entry| match &entry.node {
            Node::Nested(nested) => Some((&entry.path, nested.as_ref())),
            _ => None,
        })
    }

    /// How many files and symlinks it has.
    pub(crate) fn files(&self) -> u64 {
        self.entries.iter().filter(|entry| entry.node != Node::Directory).count() as u64
    }

    /// The sum of its files' lengths.
    pub(crate) fn size(&self) -> u64 {
        self.blobs().fold(0, |sum, blob| sum.saturating_add(blob.content.size))
    }
}

/// Checks what sorted entries must also satisfy to be safe to check out.
fn check(entries: &[Entry]) -> Result<()> {
    for entry in entries {
        if let Node::Symlink(target) = &entry.node
            && (target.is_empty() || target.len() > MAX_LENGTH || target.contains(&0))
        {
            return Err(ErrorKind::Refused
                .error(format!("the symlink `{}` has no valid target", entry.path))
.with_help(format!("have the source made again with a target of 1 to {MAX_LENGTH} bytes, none of them zero")));
        }
    }
    match entries
        .array_windows()
        .find(|[above, below]| below.path.is_beneath(above.path.as_bytes()))
    {
        Some([above, below]) => {
            let kind = if matches!(above.node, Node::Symlink(_)) { "symlink" } else { "entry" };
            let message =
                format!("the path `{}` lies beneath the {kind} `{}`", below.path, above.path);
            Err(ErrorKind::Refused.error(message).with_help(UNSAFE))
        }
        None => Ok(()),
    }
}

fn encode(entries: &[Entry]) -> Bytes {
    let mut bytes = HEADER.to_vec();
    for Entry { path, node } in entries {
        let mut put = |kind: u8, payload: &[&[u8]]| {
            bytes.extend_from_slice(path.as_bytes());
            bytes.extend_from_slice(&[0, kind]);
            payload.iter().for_each(|part| bytes.extend_from_slice(part));
        };
        match node {
            Node::File(blob) => {
                put(if blob.executable { b'x' } else { b'f' }, &[&blob.content.to_bytes()])
            }
            Node::Symlink(target) => put(b'l', &[target, b"\0"]),
            Node::Directory => put(b'd', &[]),
            Node::Nested(nested) => {
                put(b'n', &[&serde_json::to_vec(nested).expect("it has only strings"), b"\0"])
            }
        }
    }
    bytes.into()
}

fn decode_entry(rest: &mut Bytes) -> Option<Entry> {
    let path = TreePath::new(until_nul(rest)?).ok()?;
    let node = match rest.try_get_u8().ok()? {
        kind @ (b'f' | b'x') => {
            let content = Content::from_bytes(rest.first_chunk()?);
            rest.advance(Content::ENCODED);
            Node::File(Blob { content, executable: kind == b'x' })
        }
        b'l' => Node::Symlink(until_nul(rest)?),
        b'd' => Node::Directory,
        b'n' => {
            let json = until_nul(rest)?;
            let nested: Box<Nested> = serde_json::from_slice(&json).ok()?;
            (serde_json::to_vec(&nested).ok()? == json).then_some(Node::Nested(nested))?
        }
        _ => return None,
    };
    Some(Entry { path, node })
}

fn until_nul(rest: &mut Bytes) -> Option<Bytes> {
    let field = rest.split_to(rest.iter().position(|&byte| byte == 0)?);
    rest.advance(1);
    Some(field)
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    /// Builds a tree from lines such as `file`, `dir/` and `link -> target`.
    pub(crate) fn tree(lines: &[&str]) -> Result<Tree> {
        let entries = lines.iter().map(|line| {
            let (path, node) = match (line.split_once(" -> "), line.strip_suffix('/')) {
                (Some((path, target)), _) => (path, Node::Symlink(target.to_owned().into())),
                (None, Some(path)) => (path, Node::Directory),
                (None, None) => {
                    (*line, Node::File(Blob { content: Content::of(b"x"), executable: false }))
                }
            };
            Entry { path: TreePath::new(path.to_owned()).unwrap(), node }
        });
        Tree::new(entries.collect())
    }

    #[test]
    fn equal_content_has_one_digest() {
        let plain = tree(&["a/b", "c -> a", "d/"]).unwrap();
        let wordy = tree(&["d/", "c", "a/b", "a/", "c -> a"]).unwrap();
        assert_eq!(plain.digest(), wordy.digest());
        assert_eq!(
            Tree::decode(plain.digest(), plain.bytes.clone()).unwrap().entries(),
            plain.entries()
        );
    }

    #[test]
    fn a_nested_source_without_a_subdirectory_does_not_mention_one() {
        let json = r#"{"getter":"git","url":"../a","parameters":[]}"#;
        assert_eq!(
            serde_json::to_string(&serde_json::from_str::<Nested>(json).unwrap()).unwrap(),
            json
        );
    }

    #[test]
    fn a_nested_source_has_one_encoding() {
        for (more, is_canonical) in [("", true), (" ", false), (r#","unknown":"b""#, false)] {
            let json = format!(r#"{{"getter":"git","url":"../a","parameters":[]{more}}}"#);
            let bytes = Bytes::from([HEADER, b"a\0n", json.as_bytes(), b"\0"].concat());
            assert_eq!(Tree::decode(Digest::of(&bytes), bytes).is_some(), is_canonical, "{json}");
        }
    }

    #[test]
    fn nothing_lies_beneath_a_symlink() {
        let error = tree(&["a/b", "a.c", "a -> /"]).unwrap_err();
        assert_eq!(error.to_string(), "the path `a/b` lies beneath the symlink `a`");
    }

    #[test]
    fn a_tree_with_the_right_digest_must_still_be_canonical() {
        for body in [&b"b\0da\0d"[..], b"a\0da\0d", b"a\0l/\0a/b\0d", b"..\0d", b"a\0f", b"a\0?"] {
            let bytes = Bytes::from([HEADER, body].concat());
            assert!(Tree::decode(Digest::of(&bytes), bytes).is_none(), "{body:?}");
        }
    }
}
