//! What a source's URL asks for.

use std::fmt;

use cas_getter::{Error, ErrorKind, Result, Revision, Source, Url};
use gix_hash::ObjectId;

/// A repository, a commit in it, and the options that change that commit's tree.
pub struct Address {
    /// The repository, with no query and no trailing slash.
    pub url: Url,
    pub target: Target,
    pub lfs: bool,
    pub submodules: bool,
}

/// The value of `ref=`.
pub enum Target {
    /// A full-length object id.
    Id(ObjectId),
    /// `HEAD`, a ref, or failing that a short id.
    Name(String),
}

impl Address {
    pub fn parse(source: &Source) -> Result<Self> {
        let mut url = source.parse()?;
        if !matches!(url.scheme.as_str(), "https" | "http" | "ssh" | "git" | "file") {
            return Err(invalid(format!("git cannot fetch over `{}://`", url.scheme))
                .with_help("use https://, http://, ssh://, git:// or file://"));
        }
        let target = Target::parse(url.take("ref").unwrap_or_else(|| "HEAD".into()))?;
        let lfs = switch(&mut url, "lfs")?;
        let submodules = switch(&mut url, "submodules")?;
        url.take("depth");
        // Ignored, a misspelt `ref` would fetch the default branch without a word.
        if let Some(name) = url.query.split('&').find_map(|pair| Some(pair.split_once('=')?.0)) {
            return Err(
                invalid(format!("a git source has no parameter `{name}`")).with_help(PARAMETERS)
            );
        }
        if url.query.contains(|c| c != '&') {
            return Err(invalid("the query has a parameter with no value").with_help(PARAMETERS));
        }
        url.query.clear();
        url.path.truncate(url.path.trim_end_matches('/').len());
        Ok(Self { url, target, lfs, submodules })
    }

    /// The id to fetch, if the address or `revision` settles it.
    pub fn commit(&self, revision: Option<&Revision>) -> Result<Option<ObjectId>> {
        match (&self.target, revision) {
            (Target::Id(id), _) => Ok(Some(*id)),
            (Target::Name(_), None) => Ok(None),
            (Target::Name(_), Some(Revision { id, .. })) => id.parse().map(Some).map_err(|_| {
                invalid(format!("the recorded revision `{id}` is not a commit id"))
                    .with_help("resolve the source again with --refresh or `cas update`")
            }),
        }
    }
}

const PARAMETERS: &str =
    "the parameters are ref, lfs, submodules, sshkey and depth, as in `?ref=v1.2.3`";

impl Target {
    fn parse(text: String) -> Result<Self> {
        if text.is_empty() {
            return Err(invalid("`ref=` is empty")
                .with_help("fill it in, or remove it to get the default branch"));
        }
        if let Ok(id) = text.parse() {
            return Ok(Self::Id(id));
        }
        match gix_validate::reference::name_partial(text.as_str().into()) {
            Ok(_) => Ok(Self::Name(text)),
            Err(_) => Err(invalid(format!("`{}` is not a valid git ref", text.escape_debug()))
                .with_help(
                    "give a branch, a tag or a commit id; a subdirectory goes before the `?`",
                )),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Id(id) => id.fmt(f),
            Self::Name(name) => name.fmt(f),
        }
    }
}

/// Takes a parameter that is on unless it says `false`.
fn switch(url: &mut Url, name: &str) -> Result<bool> {
    let Some(value) = url.take(name) else { return Ok(true) };
    value.parse().map_err(|_| {
        invalid(format!("`{name}={value}` is neither true nor false"))
            .with_help(format!("write `{name}=false`, or leave it out"))
    })
}

fn invalid(message: impl Into<String>) -> Error {
    ErrorKind::InvalidSource.error(message)
}
