//! A source that is one file, and go-getter's three parameters for it.

use std::fmt;
use std::io::Read;

use cas_getter::sink::{Content, Tree};
use cas_getter::{Error, ErrorKind, Keys, Result, Revision, Source, Url};

use crate::format::stem;
use crate::{Checksum, Compression, Format, Limits, decompress, entries, sums, unpack};

/// One file to fetch, and what to make of it.
pub struct Download {
    url: Url,
    layout: Layout,
    expected: Option<Expected>,
    limits: Limits,
}

/// How the file becomes a tree.
enum Layout {
    Archive(Format),
    Compressed(Compression, String),
    Plain(String),
}

enum Expected {
    Given(Checksum),
    ListedAt(Url),
}

impl Download {
    /// Reads and removes the `archive`, `filename` and `checksum` parameters of a source.
    pub fn parse(source: &Source) -> Result<Self> {
        let mut url = source.parse()?;
        let checksum = url.take("checksum");
        let mut take = |name| url.take(name).filter(|value| !value.is_empty());
        let (archive, filename) = (take("archive"), take("filename"));
        Ok(Self {
            layout: Layout::choose(&url, archive.as_deref(), filename.as_deref())?,
            expected: checksum.as_deref().map(Expected::parse).transpose()?,
            limits: Limits::of(source),
            url,
        })
    }

    /// Where the file is. The rest of the query is as it was typed.
    pub fn url(&self) -> &Url {
        &self.url
    }

    /// Whether the file is unpacked or decompressed.
    pub fn is_packed(&self) -> bool {
        !matches!(self.layout, Layout::Plain(_))
    }

    /// The names of this source, and of its tree when the file is at `version`.
    ///
    /// With a checksum, the version is the checksum. Its tree is still scoped to the URL, so that
    /// one left over from another URL is a mismatch whatever the store holds.
    pub fn keys(&self, version: Option<&str>) -> Keys {
        let Self { url, layout, .. } = self;
        let (request, version) = match &self.expected {
            None => (url.to_string(), version.map(|version| format!("at {version}"))),
            Some(Expected::Given(sum)) => (format!("{url}\n{sum}"), Some(format!("sum {sum}"))),
            Some(Expected::ListedAt(list)) => {
                (format!("{url}\n{list}"), version.map(|sum| format!("sum {sum}")))
            }
        };
        let tree = version.map(|version| format!("{url}\n{version}\n{layout}"));
        Keys { remote: url.to_string(), request, tree }
    }

    /// The answer to a probe, if the address names a checksum file: what that now lists.
    pub fn listed(&self) -> Result<Option<Revision>> {
        let Some(Expected::ListedAt(list)) = &self.expected else { return Ok(None) };
        Ok(Some(Revision::new(sums::look_up(list, &self.url)?.to_string())))
    }

    /// What the file must hash to in a fetch of `revision`. If there is such a checksum, it is also
    /// the revision to report.
    pub fn checksum(&self, revision: Option<&Revision>) -> Result<Option<Checksum>> {
        match &self.expected {
            None => Ok(None),
            Some(Expected::Given(checksum)) => Ok(Some(checksum.clone())),
            Some(Expected::ListedAt(list)) => revision
                .and_then(|revision| Checksum::parse(&revision.id))
                .map_or_else(|| sums::look_up(list, &self.url), Ok)
                .map(Some),
        }
    }

    /// Refuses a plain file that is said to be larger than a source may be.
    pub fn check_size(&self, size: u64) -> Result<()> {
        if self.is_packed() { Ok(()) } else { self.limits.check_bytes(size) }
    }

    /// Fills the sink from the file's bytes, all of which it reads.
    pub fn receive(&self, file: impl Read, checksum: Option<&Checksum>) -> Result<()> {
        let mut file = self.limits.meter(file);
        let mut tree = Tree::new();
        let mut fill = |file: &mut dyn Read| match &self.layout {
            Layout::Archive(format) => unpack(*format, file, self.limits, &mut tree),
            Layout::Compressed(compression, name) => {
                let digest = decompress(*compression, file, &mut tree)?;
                tree.add(name.as_str(), Content::File(digest))
            }
            Layout::Plain(name) => tree.add_file(name.as_str(), file),
        };
        match checksum {
            Some(checksum) => checksum.verify(file, fill),
            None => fill(&mut file),
        }
        .map_err(|error| match error.kind {
            ErrorKind::Malformed => error.with_help(
                "check that it was published whole; if it is of another format, set `archive=`",
            ),
            _ => error,
        })?;
        tree.finish()
    }
}

impl Layout {
    fn choose(url: &Url, archive: Option<&str>, filename: Option<&str>) -> Result<Self> {
        let path = url.segments().join("/");
        let own = path.rsplit('/').next().unwrap_or_default();
        let (format, compression) = match archive.map(str::to_ascii_lowercase).as_deref() {
            None | Some("true" | "t" | "1") => (Format::of_file(own), Compression::of_file(own)),
            Some("false" | "f" | "0") => (None, None),
            Some(name) => match (Format::named(name), Compression::named(name)) {
                (None, None) => return Err(unknown_format(name)),
                named => named,
            },
        };
        Ok(match (format, compression) {
            (Some(format), _) => Self::Archive(format),
            (None, Some(compression)) => {
                let own = stem(own, compression.extension()).unwrap_or(own);
                Self::Compressed(compression, file_name(filename.unwrap_or(own))?)
            }
            (None, None) => Self::Plain(file_name(filename.unwrap_or(own))?),
        })
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Archive(format) => write!(f, "{format}"),
            Self::Compressed(compression, name) => write!(f, "{compression} {name}"),
            Self::Plain(name) => write!(f, "plain {name}"),
        }
    }
}

impl Expected {
    fn parse(text: &str) -> Result<Self> {
        if text.is_empty() {
            let error = ErrorKind::InvalidSource.error("`checksum=` is empty");
            return Err(error.with_help("fill it in, or remove it to fetch without a check"));
        }
        let Some(list) = text.strip_prefix("file:") else {
            return Checksum::parse(text).map(Self::Given).ok_or_else(|| {
                ErrorKind::InvalidSource.error(format!("`{text}` is not a checksum")).with_help(
                    "write md5:, sha1:, sha256: or sha512: and all of the hash in hex, or file:URL",
                )
            });
        };
        let list = list.parse().ok().filter(|url: &Url| matches!(&*url.scheme, "http" | "https"));
        list.map(Self::ListedAt).ok_or_else(|| {
            ErrorKind::InvalidSource
                .error("`checksum=file:` needs an http or https URL")
                .with_help("for a checksum file on this machine, give the checksum itself")
        })
    }
}

fn file_name(name: &str) -> Result<String> {
    entries::normalize(name.as_bytes())
        .filter(|path| !name.starts_with('/') && !path.is_empty() && !entries::is_git(path))
        .and_then(|path| String::from_utf8(path).ok())
        .ok_or_else(|| {
            let message = match name {
                "" => "the address names no file".into(),
                name => format!("a file cannot be saved as `{name}`"),
            };
            let help = "give `filename=` a name that stays inside the target";
            ErrorKind::InvalidSource.error(message).with_help(help)
        })
}

fn unknown_format(name: &str) -> Error {
    ErrorKind::InvalidSource.error(format!("`{name}` is not an archive format")).with_help(
        "`archive=` takes zip, tar, tar.gz, tar.bz2, tar.xz, tar.zst, gz, bz2, xz, zst or false",
    )
}
