//! Listings: one that is accepted has only safe paths, and is the only encoding of its entries.

use cas_fuzz::{Target, assert_safe};

pub const TARGET: Target = Target { name: "tree", seeds, check };

/// A listing of these entries, as `docs/store.md` describes it.
pub fn listing(entries: &[Vec<u8>]) -> Vec<u8> {
    [b"cas tree 1\n".to_vec(), entries.concat()].concat()
}

/// The entry for a file, whose `kind` is `f` or `x`.
pub fn file(path: &str, kind: u8, content: &[u8]) -> Vec<u8> {
    let (hash, size) = (blake3::hash(content), content.len() as u64);
    [path.as_bytes(), &[0, kind], hash.as_bytes(), &size.to_le_bytes()].concat()
}

fn seeds() -> Vec<Vec<u8>> {
    let nested = r#"{"getter":"git","url":"../a","parameters":[["ref","v1"]],"subdir":"b"}"#;
    let entries = [
        file(".gitignore", b'f', b""),
        file("a/b", b'x', b"run"),
        b"a/c\0d".into(),
        b"a.link\0la/b\0".into(),
        format!("git~2/\u{200c}\0n{nested}\0").into(),
    ];
    (0..=entries.len()).map(|count| listing(&entries[..count])).collect()
}

fn check(input: &[u8]) -> bool {
    let Some((paths, encoded)) = cas::fuzzing::tree(input) else { return false };
    for (index, path) in paths.iter().enumerate() {
        assert_safe(path);
        let is_within = |other: &Vec<u8>| {
            other.strip_prefix(&path[..]).is_some_and(|rest| matches!(rest, [] | [b'/', ..]))
        };
        let mut others = paths[..index].iter().chain(&paths[index + 1..]);
        assert_eq!(others.find(|other| is_within(other)), None);
    }
    assert_eq!(encoded.escape_ascii().to_string(), input.escape_ascii().to_string());
    true
}
