//! S3's requests and replies.

use std::cell::RefCell;

use cas_bucket::{Address, Bucket, Object, Page, decode, encode};
use cas_getter::http::{Request, Response};
use cas_getter::{Error, ErrorKind, Result, Url};
use serde::Deserialize;

use crate::endpoint::Endpoint;
use crate::refusal::Refusal;

/// Far more than a page of a thousand keys can take.
const MAX_PAGE: u64 = 16 << 20;

pub struct Client {
    /// It moves when the server says that the bucket is in another region.
    endpoint: RefCell<Endpoint>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct ListBucketResult {
    #[serde(default)]
    contents: Vec<Contents>,
    is_truncated: bool,
    next_continuation_token: Option<String>,
    encoding_type: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Contents {
    key: String,
    #[serde(default)]
    e_tag: String,
    size: u64,
}

impl Client {
    fn request(&self, method: fn(String) -> Request, key: &str, query: &str) -> Request {
        let endpoint = self.endpoint.borrow();
        let separator = if query.is_empty() { "" } else { "?" };
        method(format!("{}{separator}{query}", endpoint.url(key)))
            .header("cas-aws-region", &endpoint.region)
            .header("accept-encoding", "identity")
    }

    /// Sends a request, and once more if the bucket turns out to be in another region.
    fn send(&self, request: impl Fn() -> Request) -> Result<Result<Response, Refusal>> {
        let attempt = || {
            let response = request().send()?;
            Ok(if response.status() < 300 { Ok(response) } else { Err(Refusal::read(response)) })
        };
        match attempt()? {
            Err(Refusal { region: Some(region), .. }) if self.move_to(&region) => attempt(),
            outcome => Ok(outcome),
        }
    }

    /// Whether that changed anything.
    fn move_to(&self, region: &str) -> bool {
        let moved = self.endpoint.borrow().in_region(region);
        moved.map(|moved| self.endpoint.replace(moved)).is_some()
    }

    fn explain(&self, refusal: Refusal) -> Error {
        refusal.explain(&self.endpoint.borrow().bucket)
    }
}

impl Bucket for Client {
    const VERSION: &str = "version";

    fn open(url: &mut Url) -> Result<(Self, Address)> {
        // The host reads the profile.
        let [version, region, _] = ["version", "region", "aws_profile"]
            .map(|name| url.take(name).filter(|value| !value.is_empty()));
        let (endpoint, key) = Endpoint::parse(url, region)?;
        Ok((Self { endpoint: endpoint.into() }, Address { key, version }))
    }

    fn stat(&self, key: &str, version: Option<&str>) -> Result<Option<Object>> {
        let query = version_query(version);
        let outcome = match self.send(|| self.request(Request::head, key, &query))? {
            // The answer to a HEAD has no body, in which the reason would be.
            Err(refusal) if matches!(refusal.status, 301 | 400 | 403) => {
                self.send(|| self.request(Request::get, key, &query).header("range", "bytes=0-0"))?
            }
            outcome => outcome,
        };
        let response = match outcome {
            Ok(response) => response,
            Err(refusal) if refusal.is_missing_object() => return Ok(None),
            Err(refusal) => return Err(self.explain(refusal)),
        };
        // Servers that keep objects in a file system answer for a directory too.
        if response.header("content-type").is_some_and(|kind| kind.contains("-directory")) {
            return Ok(None);
        }
        let whole = response.header("content-range").and_then(|range| range.rsplit('/').next());
        let size = whole.map_or(response.content_length(), |whole| whole.parse().ok());
        let tag = Self::tag_in(&response).ok_or_else(|| not_s3("its answer has no ETag"))?;
        let named = version.or(response.header("x-amz-version-id"));
        Ok(Some(Object {
            key: key.into(),
            size: size.unwrap_or_default(),
            tag,
            version: named.filter(|name| !["", "null"].contains(name)).map(Into::into),
            is_chosen: version.is_some(),
        }))
    }

    fn list(&self, prefix: &str, page: Option<&str>) -> Result<Page> {
        let page = page.map(|token| format!("continuation-token={}&", encode(token)));
        let (page, prefix) = (page.unwrap_or_default(), encode(prefix));
        // XML cannot hold every character that a key can.
        let query = format!("{page}encoding-type=url&list-type=2&prefix={prefix}");
        let response = self.send(|| self.request(Request::get, "", &query))?;
        let body = response.map_err(|refusal| self.explain(refusal))?.bytes(MAX_PAGE)?;
        let result: ListBucketResult = quick_xml::de::from_reader(&*body)
            .map_err(|cause| not_s3(&format!("its listing cannot be read: {cause}")))?;
        let is_encoded = result.encoding_type.as_deref() == Some("url");
        let object = |Contents { key, e_tag, size }| {
            let key = if is_encoded { decode(&key.replace('+', " "))? } else { key };
            Ok(Object { key, size, tag: opaque(&e_tag), version: None, is_chosen: false })
        };
        let next =
            result.next_continuation_token.filter(|it| result.is_truncated && !it.is_empty());
        if result.is_truncated && next.is_none() {
            return Err(not_s3("its listing breaks off with no way to go on"));
        }
        Ok(Page { objects: result.contents.into_iter().map(object).collect::<Result<_>>()?, next })
    }

    fn get(&self, object: &Object) -> Request {
        let version = object.is_chosen.then(|| object.version.as_deref().unwrap_or("null"));
        self.request(Request::get, &object.key, &version_query(version))
            .header("if-match", &format!("\"{}\"", object.tag))
    }

    fn tag_in(response: &Response) -> Option<String> {
        response.header("etag").map(opaque).filter(|tag| !tag.is_empty())
    }

    fn refusal(&self, response: Response) -> Error {
        self.explain(Refusal::read(response))
    }

    fn region(&self) -> String {
        self.endpoint.borrow().region.clone()
    }

    fn set_region(&self, region: &str) {
        self.move_to(region);
    }
}

fn version_query(version: Option<&str>) -> String {
    version.map(|version| format!("versionId={}", encode(version))).unwrap_or_default()
}

/// An ETag without its weak marker and quotes.
fn opaque(tag: &str) -> String {
    tag.trim_start_matches("W/").trim_matches('"').into()
}

fn not_s3(fault: &str) -> Error {
    ErrorKind::Malformed
        .error(format!("the server does not answer as S3 does: {fault}"))
        .with_help("check that the address has the host and port of the S3 API, not of a console")
}
