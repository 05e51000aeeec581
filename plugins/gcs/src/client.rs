//! The requests and replies of Cloud Storage's JSON API.

use cas_bucket::{Address, Bucket, Object, Page, decode, encode};
use cas_getter::http::{Request, Response};
use cas_getter::{Error, ErrorKind, Result, Url};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// Far more than a page of a thousand objects can take.
const MAX_REPLY: u64 = 16 << 20;

const FIELDS: &str = "name,size,generation";

pub struct Client {
    origin: String,
    bucket: String,
}

/// The API writes its 64-bit numbers as strings.
#[derive(Deserialize)]
struct Item {
    name: String,
    size: String,
    generation: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Items {
    #[serde(default)]
    items: Vec<Item>,
    next_page_token: Option<String>,
}

impl Client {
    fn objects(&self, api: &str) -> String {
        format!("{}/{api}/b/{}/o", self.origin, encode(&self.bucket))
    }

    fn read<T: DeserializeOwned>(&self, response: Response) -> Result<T> {
        if response.status() != 200 {
            return Err(self.refusal(response));
        }
        serde_json::from_slice(&response.bytes(MAX_REPLY)?).map_err(not_gcs)
    }
}

impl Item {
    fn object(self, is_chosen: bool) -> Result<Object> {
        let (size, version) = (self.size.parse().map_err(not_gcs)?, Some(self.generation.clone()));
        Ok(Object { key: self.name, size, tag: self.generation, version, is_chosen })
    }
}

impl Bucket for Client {
    const VERSION: &str = "generation";

    fn open(url: &mut Url) -> Result<(Self, Address)> {
        let version = url.take("version").filter(|version| !version.is_empty());
        if let Some(version) = version.as_ref().filter(|version| version.parse::<u64>().is_err()) {
            return Err(invalid(format!("`{version}` is not a generation, which is a number")));
        }
        let path = match url.path.strip_prefix("/storage/v1/") {
            None if url.authority == "storage.googleapis.com" => url.path.strip_prefix('/'),
            path => path,
        };
        let path = path.unwrap_or_default();
        let (bucket, key) = path.split_once('/').unwrap_or((path, ""));
        if bucket.is_empty() {
            return Err(invalid("the address names no bucket".into()));
        }
        let origin = format!("{}://{}", url.scheme, url.authority);
        Ok((Self { origin, bucket: decode(bucket)? }, Address { key: decode(key)?, version }))
    }

    fn stat(&self, key: &str, version: Option<&str>) -> Result<Option<Object>> {
        let generation =
            version.map(|it| format!("&generation={}", encode(it))).unwrap_or_default();
        let (objects, name) = (self.objects("storage/v1"), encode(key));
        let response =
            Request::get(format!("{objects}/{name}?fields={FIELDS}{generation}")).send()?;
        if response.status() == 404 {
            return Ok(None);
        }
        let object = self.read::<Item>(response)?.object(version.is_some())?;
        // An emulator may give the current generation whichever is asked for.
        Ok(version.is_none_or(|version| version == object.tag).then_some(object))
    }

    fn list(&self, prefix: &str, page: Option<&str>) -> Result<Page> {
        let page = page.map(|token| format!("&pageToken={}", encode(token))).unwrap_or_default();
        let (objects, prefix) = (self.objects("storage/v1"), encode(prefix));
        let url = format!("{objects}?fields=nextPageToken,items({FIELDS})&prefix={prefix}{page}");
        let Items { items, next_page_token } = self.read(Request::get(url).send()?)?;
        Ok(Page {
            objects: items.into_iter().map(|item| item.object(false)).collect::<Result<_>>()?,
            next: next_page_token.filter(|token| !token.is_empty()),
        })
    }

    /// With no `Accept-Encoding`, what was uploaded with a content encoding arrives decoded, as it
    /// does through Google's own clients.
    fn get(&self, object: &Object) -> Request {
        let (objects, name) = (self.objects("download/storage/v1"), encode(&object.key));
        Request::get(format!("{objects}/{name}?alt=media&generation={}", encode(&object.tag)))
    }

    fn tag_in(response: &Response) -> Option<String> {
        response.header("x-goog-generation").map(Into::into)
    }

    fn refusal(&self, response: Response) -> Error {
        use ErrorKind::{Malformed, NotFound, Unauthorized, Unavailable};
        let status = response.status();
        let is_stale =
            response.header("www-authenticate").is_some_and(|it| it.contains("invalid_token"));
        let (kind, meaning, help) = match status {
            401 if is_stale => (
                Unauthorized,
                "the Google access token has expired, or is not valid",
                "log in again, or set a new GOOGLE_OAUTH_ACCESS_TOKEN",
            ),
            401 | 403 => (
                Unauthorized,
                "access denied",
                "check that the login has storage.objects.get and, for a prefix, storage.objects.list",
            ),
            404 => (NotFound, "there is no such bucket", "check its name"),
            408 | 429 | 500.. => (Unavailable, "the server is failing or busy", "try again later"),
            _ => (Malformed, "the request was turned down", "check the address"),
        };
        let body = response.bytes(MAX_REPLY).unwrap_or_default();
        let body: Value = serde_json::from_slice(&body).unwrap_or_default();
        let said = body["error"]["message"].as_str().map(|it| format!(": {it:.300}"));
        let (bucket, said) = (&self.bucket, said.unwrap_or_default());
        kind.error(format!("{meaning} (HTTP {status} from the bucket `{bucket}`{said})"))
            .with_help(help)
    }
}

fn invalid(message: String) -> Error {
    ErrorKind::InvalidSource
        .error(message)
        .with_help("write it as gcs::https://www.googleapis.com/storage/v1/BUCKET/KEY[#GENERATION]")
}

fn not_gcs(cause: impl std::fmt::Display) -> Error {
    ErrorKind::Malformed
        .error(format!("the server does not answer as Cloud Storage does: {cause}"))
        .with_help("check the address")
}
