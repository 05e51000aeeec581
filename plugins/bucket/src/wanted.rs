//! What an address asks for, and finding it in the bucket.

use cas_archive::{Checksum, Download};
use cas_getter::{Error, ErrorKind, Keys, Result, Revision, Source, report};

use crate::listing::Listing;
use crate::{Address, Bucket, Found};

pub struct Wanted<'a, B> {
    pub bucket: B,
    source: &'a Source,
    address: Address,
    shape: Shape,
    has_checksum: bool,
    /// The parameters that nothing took.
    unknown: String,
}

enum Shape {
    Object(Download),
    Prefix,
    /// The object of that name if there is one, and else the prefix.
    Either(Download),
}

impl<'a, B: Bucket> Wanted<'a, B> {
    pub fn parse(source: &'a Source) -> Result<Self> {
        let mut url = source.parse()?;
        if !matches!(&*url.scheme, "http" | "https") {
            return Err(ErrorKind::InvalidSource
                .error("a bucket's address must be an http:// or https:// URL")
                .with_help("write it as s3::https://HOST/BUCKET/KEY or gcs::https://www.googleapis.com/storage/v1/BUCKET/KEY"));
        }
        let (bucket, address) = B::open(&mut url)?;
        let [has_checksum, has_name, _] =
            ["checksum", "filename", "archive"].map(|name| url.take(name).is_some());
        let is_object = address.version.is_some() || has_checksum || has_name;
        let shape = if !address.key.is_empty() && !address.key.ends_with('/') {
            match Download::parse(source)? {
                download if is_object || download.is_packed() => Shape::Object(download),
                download => Shape::Either(download),
            }
        } else if is_object {
            return Err(ErrorKind::InvalidSource
                .error(format!("a prefix has no {}, checksum or file name", B::VERSION))
                .with_help("name one object; a project's cas.lock pins a prefix"));
        } else {
            Shape::Prefix
        };
        Ok(Self { bucket, source, address, shape, has_checksum, unknown: url.query })
    }

    pub fn warn_of_unknown_parameters(&self) {
        for (name, _) in self.unknown.split('&').filter_map(|pair| pair.split_once('=')) {
            report::warn(&format!("the parameter `{name}` means nothing here, and is ignored"));
        }
    }

    /// How the object becomes a tree. `None` if the source can only be a prefix.
    pub fn download(&self) -> Option<&Download> {
        match &self.shape {
            Shape::Object(download) | Shape::Either(download) => Some(download),
            Shape::Prefix => None,
        }
    }

    pub fn checksum(&self, revision: Option<&Revision>) -> Result<Option<Checksum>> {
        self.download().map_or(Ok(None), |download| download.checksum(revision))
    }

    pub fn keys(&self, id: Option<&str>) -> Keys {
        let url = &self.source.url;
        let Some(download) = self.download() else {
            let tree = id.map(|id| format!("{url}\n{id}"));
            return Keys { remote: url.clone(), request: url.clone(), tree };
        };
        // S3 gives the version `null` to whatever is written while versioning is off.
        let pin = self.address.version.as_deref().filter(|&version| version != "null");
        download.keys(pin.filter(|_| !self.has_checksum).or(id))
    }

    /// What the source points at now.
    pub fn find(&self) -> Result<Found> {
        let Address { key, version } = &self.address;
        let object = match self.shape {
            Shape::Prefix => Ok(None),
            _ => self.bucket.stat(key, version.as_deref()),
        };
        let denial = match (object, &self.shape) {
            (Ok(Some(object)), _) => return Ok(Found::Object(object)),
            (Ok(None), Shape::Object(_)) => return Err(self.missing()),
            (Ok(None), _) => None,
            // A reader whose rights start at `m/` is not told whether there is an `m`.
            (Err(error), Shape::Either(_)) if error.kind == ErrorKind::Unauthorized => Some(error),
            (Err(error), _) => return Err(error),
        };
        let slash = if key.is_empty() || key.ends_with('/') { "" } else { "/" };
        match Listing::of(&self.bucket, format!("{key}{slash}"), self.source)? {
            Some(listing) => Ok(Found::Prefix(listing)),
            None => Err(denial.unwrap_or_else(|| self.missing())),
        }
    }

    /// What it pointed at in `revision` if the bucket still gives that, and else what it does now.
    /// The present comes first, since reading by version takes a right of its own.
    pub fn find_at(&self, revision: Option<&Revision>) -> Result<Found> {
        let now = self.find();
        let version = revision
            .filter(|revision| !now.as_ref().is_ok_and(|now| now.id::<B>() == revision.id))
            .filter(|_| self.address.version.is_none() && self.download().is_some())
            .and_then(|revision| revision.id.strip_prefix(B::VERSION)?.strip_prefix(':'));
        match version.map(|version| self.bucket.stat(&self.address.key, Some(version))) {
            Some(Ok(Some(object))) => Ok(Found::Object(object)),
            Some(Err(error)) if error.kind == ErrorKind::Unavailable => Err(error),
            _ => now,
        }
    }

    fn missing(&self) -> Error {
        let Address { key, version } = &self.address;
        let message = match (version, &self.shape) {
            (Some(version), _) => format!("the bucket has no {} {version} of `{key}`", B::VERSION),
            (None, Shape::Object(_)) => format!("the bucket has no object `{key}`"),
            (None, Shape::Either(_)) => {
                format!("the bucket has no object `{key}`, and none under `{key}/`")
            }
            (None, Shape::Prefix) if key.is_empty() => "the bucket is empty".into(),
            (None, Shape::Prefix) => format!("the bucket has no object under `{key}`"),
        };
        ErrorKind::NotFound.error(message).with_help("check the bucket's name and the key")
    }
}
