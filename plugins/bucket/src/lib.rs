//! What the getters for object storage share. Each implements [`Bucket`] for its service, and
//! leaves the rest to [`key`], [`probe`] and [`fetch`].
//!
//! A source is one object, which is unpacked as a download would be, or a prefix, which is a
//! directory.

mod address;
mod index;
mod listing;
mod object;
mod prefix;
mod wanted;

use cas_getter::http::{Request, Response};
use cas_getter::{Answer, Error, ErrorKind, Keys, Result, Revision, Source, Url};
use serde::{Deserialize, Serialize};

pub use crate::address::{Address, decode, encode};
use crate::listing::Listing;
use crate::wanted::Wanted;

/// How often a fetch starts before it gives up on a source that keeps changing.
const ATTEMPTS: usize = 4;

/// One bucket of one service.
pub trait Bucket: Sized {
    /// What the service calls [`Object::version`].
    const VERSION: &str;

    /// Reads an address, and takes the parameters that it knows out of it. It asks nothing.
    fn open(url: &mut Url) -> Result<(Self, Address)>;

    /// The object at `key`, now or at `version`. `None` if there is none.
    fn stat(&self, key: &str, version: Option<&str>) -> Result<Option<Object>>;

    /// One page of the objects whose keys start with `prefix`.
    fn list(&self, prefix: &str, page: Option<&str>) -> Result<Page>;

    /// A request for the bytes of `object`, and of no other state of it.
    fn get(&self, object: &Object) -> Request;

    /// The [`Object::tag`] of what a response holds, if it says.
    fn tag_in(response: &Response) -> Option<String>;

    /// The error for a response that is no success.
    fn refusal(&self, response: Response) -> Error;

    /// Where the bucket turned out to be, for a service that has a server in each region.
    fn region(&self) -> String {
        String::new()
    }

    /// Tells a fetch the [`Self::region`] that its probe found.
    fn set_region(&self, _region: &str) {}
}

/// One state of an object.
#[derive(Clone, Serialize, Deserialize)]
pub struct Object {
    /// Its whole name in the bucket.
    pub key: String,
    /// In bytes.
    pub size: u64,
    /// Changes whenever the content does: an ETag or a generation.
    pub tag: String,
    /// The name by which this state can be had again, where the bucket keeps old ones.
    pub version: Option<String>,
    /// It was asked for by its version, and so may not be the current one.
    pub is_chosen: bool,
}

/// Part of a listing.
pub struct Page {
    /// In any order.
    pub objects: Vec<Object>,
    /// What asks for the next page, if there is one.
    pub next: Option<String>,
}

/// What a probe hands to the fetch.
#[derive(Serialize, Deserialize)]
struct Hint {
    found: Found,
    region: String,
}

/// What a source points at.
#[derive(Serialize, Deserialize)]
enum Found {
    Object(Object),
    Prefix(Listing),
}

impl Found {
    fn id<B: Bucket>(&self) -> String {
        match self {
            Self::Object(Object { version: Some(version), .. }) => {
                format!("{}:{version}", B::VERSION)
            }
            Self::Object(object) => format!("etag:{}", object.tag),
            Self::Prefix(listing) => listing.id(),
        }
    }
}

/// [`cas_getter::Getter::key`] for a bucket.
pub fn key<B: Bucket>(source: &Source, revision: Option<&Revision>) -> Result<Keys> {
    Ok(Wanted::<B>::parse(source)?.keys(revision.map(|revision| &*revision.id)))
}

/// [`cas_getter::Getter::probe`] for a bucket.
pub fn probe<B: Bucket>(source: &Source) -> Result<Answer> {
    let wanted = Wanted::<B>::parse(source)?;
    wanted.warn_of_unknown_parameters();
    if let Some(checksum) = wanted.checksum(None)? {
        return Ok(Answer::Revision(Revision::new(checksum.to_string())));
    }
    let found = wanted.find()?;
    let revision = Revision::new(found.id::<B>());
    let hint = serde_json::to_vec(&Hint { found, region: wanted.bucket.region() });
    Ok(Answer::Revision(Revision { hint: hint.expect("it has no map"), ..revision }))
}

/// [`cas_getter::Getter::fetch`] for a bucket.
pub fn fetch<B: Bucket>(source: &Source, revision: Option<&Revision>) -> Result<Answer> {
    let wanted = Wanted::<B>::parse(source)?;
    let checksum = wanted.checksum(revision)?;
    let hint = revision.and_then(|revision| serde_json::from_slice::<Hint>(&revision.hint).ok());
    match &hint {
        Some(hint) => wanted.bucket.set_region(&hint.region),
        None => wanted.warn_of_unknown_parameters(),
    }
    let mut probed = hint.map(|hint| hint.found);
    let mut index = index::Index::load();
    for _ in 0..ATTEMPTS {
        let found = probed.take().map_or_else(|| wanted.find_at(revision), Ok)?;
        let outcome = match &found {
            Found::Object(object) => object::fetch(&wanted, object, checksum.as_ref())?,
            Found::Prefix(listing) => prefix::fetch(&wanted.bucket, listing, &mut index)?,
        };
        if outcome == Outcome::Whole {
            let id = checksum.map_or_else(|| found.id::<B>(), |checksum| checksum.to_string());
            return Ok(Answer::Revision(Revision::new(id)));
        }
    }
    Err(ErrorKind::Unavailable
        .error(format!("it changed while it was being fetched, {ATTEMPTS} times in a row"))
        .with_help("try again when the upload to it has ended"))
}

/// How one attempt at a fetch ended.
#[derive(PartialEq)]
enum Outcome {
    Whole,
    /// An object is no longer as it was found. Nothing has been added to the tree.
    Changed,
}
