//! The small text that stands in a commit for a file kept in LFS.

use gix_hash::{Kind, ObjectId};

const MAX_LENGTH: usize = 1024;

/// The current name of the format, and two older ones that git-lfs still reads.
const VERSIONS: [&str; 3] = [
    "https://git-lfs.github.com/spec/v1",
    "https://hawser.github.com/spec/v1",
    "http://git-media.io/v/2",
];

#[derive(Clone, Copy)]
pub struct Pointer {
    /// The SHA-256 of the content.
    pub oid: ObjectId,
    pub size: u64,
    /// The content passed through a program of the author's before it was stored.
    pub has_extensions: bool,
}

impl Pointer {
    /// `None` for any other content, which git-lfs checks out as it is.
    pub fn parse(blob: &[u8]) -> Option<Self> {
        let text = str::from_utf8(blob).ok().filter(|text| text.len() < MAX_LENGTH)?;
        let lines = text.trim().lines().filter(|line| !line.is_empty());
        let (extensions, lines): (Vec<_>, Vec<_>) =
            lines.partition(|line| line.starts_with("ext-"));
        let [version, oid, size] = lines[..] else { return None };
        version.strip_prefix("version ").filter(|version| VERSIONS.contains(version))?;
        let oid: ObjectId = oid.strip_prefix("oid sha256:")?.parse().ok()?;
        let size = size.strip_prefix("size ")?.parse().ok()?;
        (oid.kind() == Kind::Sha256).then_some(Self {
            oid,
            size,
            has_extensions: !extensions.is_empty(),
        })
    }
}
