//! One bucket in memory, which answers the reads of S3 and of Google Cloud Storage. It checks no
//! login.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::json;

use crate::{Reply, Request};

/// The bucket `bucket`, which keeps every version. Clones share it.
#[derive(Clone)]
pub struct Storage {
    /// The last version of each key is the current one. They are numbered from 1.
    objects: Arc<Mutex<BTreeMap<String, Vec<Version>>>>,
    page: usize,
}

#[derive(Clone)]
struct Version {
    number: usize,
    etag: String,
    content: Vec<u8>,
}

impl Storage {
    /// An empty bucket whose listings have at most `page` objects a page.
    pub fn new(page: usize) -> Self {
        Self { objects: Arc::default(), page }
    }

    /// Writes a new version of an object.
    pub fn put(&self, key: &str, content: impl Into<Vec<u8>>) {
        let (mut objects, content) = (self.objects.lock().unwrap(), content.into());
        let versions = objects.entry(key.into()).or_default();
        // Clients take an ETag with a dash for that of an upload in parts, and not for an MD5.
        let etag = format!("\"{}-1\"", &blake3::hash(&content).to_hex()[..32]);
        versions.push(Version { number: versions.len() + 1, etag, content });
    }

    /// Deletes an object with all its versions.
    pub fn remove(&self, key: &str) {
        self.objects.lock().unwrap().remove(key);
    }

    /// Answers a request in either protocol.
    pub fn handle(&self, request: &Request) -> Reply {
        let path = decode(request.path());
        let parameter = |name: &str| {
            let mut pairs = request.query().split('&').filter_map(|pair| pair.split_once('='));
            pairs.find(|(key, _)| *key == name).map(|(_, value)| decode(value))
        };
        let prefix = parameter("prefix").unwrap_or_default();
        if let Some(key) =
            path.trim_start_matches("/download").strip_prefix("/storage/v1/b/bucket/o")
        {
            let Some(key) = key.strip_prefix('/') else {
                return self.gcs_listing(&prefix, parameter("pageToken"));
            };
            return match (self.version(key, parameter("generation")), parameter("alt")) {
                (None, _) => Reply::not_found(),
                (Some(it), None) => Reply::json(&item(key, &it)),
                (Some(it), Some(_)) => Reply::ok(it.content).header("x-goog-generation", it.number),
            };
        }
        let Some(key) = path.strip_prefix("/bucket") else {
            return Reply::not_found().body("<Error><Code>NoSuchBucket</Code></Error>");
        };
        let Some(key) = key.strip_prefix('/').filter(|key| !key.is_empty()) else {
            let page = parameter("continuation-token");
            return self.s3_listing(&prefix, page, parameter("encoding-type").is_some());
        };
        match self.version(key, parameter("versionId")) {
            None => Reply::not_found().body("<Error><Code>NoSuchKey</Code></Error>"),
            Some(it) if request.header("if-match").is_some_and(|tag| tag != it.etag) => {
                Reply::status(412)
            }
            Some(it) => Reply::ok(it.content)
                .header("etag", it.etag)
                .header("last-modified", "Wed, 01 Jan 2020 00:00:00 GMT")
                .header("x-amz-version-id", it.number),
        }
    }

    fn version(&self, key: &str, number: Option<String>) -> Option<Version> {
        let objects = self.objects.lock().unwrap();
        let fits = |it: &&Version| number.as_ref().is_none_or(|n| *n == it.number.to_string());
        objects.get(key)?.iter().rfind(fits).cloned()
    }

    /// Shows each object of one page, and gives the token for the next.
    fn list<T>(
        &self,
        prefix: &str,
        token: Option<String>,
        show: impl Fn(&str, &Version) -> T,
    ) -> (Vec<T>, Option<String>) {
        let objects = self.objects.lock().unwrap();
        let start = token.map_or(0, |token| token["at+/".len()..].parse().unwrap());
        let mut rest = objects.iter().filter(|(key, _)| key.starts_with(prefix)).skip(start);
        let page = rest.by_ref().take(self.page).map(|(key, all)| show(key, all.last().unwrap()));
        (page.collect(), rest.next().map(|_| format!("at+/{}", start + self.page)))
    }

    fn gcs_listing(&self, prefix: &str, token: Option<String>) -> Reply {
        let (items, next) = self.list(prefix, token, item);
        Reply::json(&json!({"items": items, "nextPageToken": next}))
    }

    fn s3_listing(&self, prefix: &str, token: Option<String>, is_encoded: bool) -> Reply {
        let (contents, next) = self.list(prefix, token, |key, Version { etag, content, .. }| {
            let key = match is_encoded {
                true => utf8_percent_encode(key, NON_ALPHANUMERIC).to_string().replace("%20", "+"),
                false => key.replace('&', "&amp;").replace('<', "&lt;"),
            };
            format!(
                "<Contents><Key>{key}</Key><LastModified>2020-01-01T00:00:00.000Z</LastModified>\
                 <ETag>{}</ETag><Size>{}</Size></Contents>",
                etag.replace('"', "&quot;"),
                content.len(),
            )
        });
        let mut fields = format!("<IsTruncated>{}</IsTruncated>", next.is_some());
        fields
            .extend(next.map(|it| format!("<NextContinuationToken>{it}</NextContinuationToken>")));
        fields.extend(is_encoded.then_some("<EncodingType>url</EncodingType>"));
        Reply::ok(format!("<ListBucketResult>{fields}{}</ListBucketResult>", contents.concat()))
    }
}

fn item(key: &str, Version { number, content, .. }: &Version) -> serde_json::Value {
    json!({"name": key, "size": content.len().to_string(), "generation": number.to_string()})
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into()
}
