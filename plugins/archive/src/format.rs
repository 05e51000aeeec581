//! The kinds of archive, and what they are called.

use std::fmt;

use crate::Compression::{self, Bzip2, Gzip, Xz, Zstd};

/// A kind of archive that holds a tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// A tar archive, compressed or not.
    Tar(Option<Compression>),
    /// A zip archive.
    Zip,
}

const NAMES: [(&str, Format); 11] = [
    ("zip", Format::Zip),
    ("tar", Format::Tar(None)),
    ("tar.gz", Format::Tar(Some(Gzip))),
    ("tgz", Format::Tar(Some(Gzip))),
    ("tar.bz2", Format::Tar(Some(Bzip2))),
    ("tar.tbz2", Format::Tar(Some(Bzip2))),
    ("tbz2", Format::Tar(Some(Bzip2))),
    ("tar.xz", Format::Tar(Some(Xz))),
    ("txz", Format::Tar(Some(Xz))),
    ("tar.zst", Format::Tar(Some(Zstd))),
    ("tzst", Format::Tar(Some(Zstd))),
];

impl Format {
    /// A tar archive compressed with gzip.
    pub const TAR_GZ: Self = Self::Tar(Some(Gzip));

    /// The format with this name, such as `zip`, `tar.gz` or `tgz`.
    pub fn named(name: &str) -> Option<Self> {
        NAMES.iter().find(|&&(known, _)| known == name).map(|&(_, format)| format)
    }

    /// The format that a file's extension names.
    pub fn of_file(file: &str) -> Option<Self> {
        NAMES.iter().find(|(name, _)| stem(file, name).is_some()).map(|&(_, format)| format)
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tar(None) => f.write_str("tar"),
            Self::Tar(Some(compression)) => write!(f, "tar.{compression}"),
            Self::Zip => f.write_str("zip"),
        }
    }
}

/// `file` without `.extension`, if it ends so.
pub(crate) fn stem<'a>(file: &'a str, extension: &str) -> Option<&'a str> {
    file.strip_suffix(extension)?.strip_suffix('.')
}
