//! Which server, bucket and region an address names.

use cas_bucket::{decode, encode};
use cas_getter::{Error, ErrorKind, Result, Url};

const DEFAULT_REGION: &str = "us-east-1";
const AMAZON: [&str; 2] = [".amazonaws.com", ".amazonaws.com.cn"];

#[derive(Clone)]
pub struct Endpoint {
    scheme: String,
    authority: String,
    pub bucket: String,
    pub region: String,
    /// Whether the bucket's name goes in front of the host's, and not in the path.
    is_virtual: bool,
}

impl Endpoint {
    /// Also gives the key.
    pub fn parse(url: &Url, region: Option<String>) -> Result<(Self, String)> {
        let path = url.path.strip_prefix('/').unwrap_or_default();
        let host = AmazonHost::parse(&url.authority);
        let (bucket, key, authority) = match host.as_ref().and_then(|host| host.bucket.as_ref()) {
            Some(bucket) => (bucket.clone(), path, &url.authority[bucket.len() + 1..]),
            None => {
                let (bucket, key) = path.split_once('/').unwrap_or((path, ""));
                (decode(bucket)?, key, &*url.authority)
            }
        };
        if bucket.is_empty() {
            return Err(invalid("the address names no bucket"));
        }
        // Amazon's certificates cover no name with a further dot in it.
        let is_virtual = authority != url.authority && !bucket.contains('.');
        let region = host.and_then(|host| host.region).or(region).unwrap_or(DEFAULT_REGION.into());
        if !is_region(&region) {
            return Err(invalid(&format!("`{region}` is not the name of a region")));
        }
        let (scheme, authority) = (url.scheme.clone(), authority.into());
        Ok((Self { scheme, authority, bucket, region, is_virtual }, decode(key)?))
    }

    /// The same bucket, where the server says that it is. `None` if that is nothing new.
    pub fn in_region(&self, region: &str) -> Option<Self> {
        let authority = match AmazonHost::parse(&self.authority) {
            Some(host) if host.is_plain => format!("s3.{region}{}", host.suffix),
            _ => self.authority.clone(),
        };
        (is_region(region) && region != self.region).then(|| Self {
            authority,
            region: region.into(),
            ..self.clone()
        })
    }

    /// The URL of an object, or with no `key` that of the bucket.
    pub fn url(&self, key: &str) -> String {
        let Self { scheme, authority, bucket, .. } = self;
        let key = key.split('/').map(encode).collect::<Vec<_>>().join("/");
        match (self.is_virtual, &*key) {
            (true, _) => format!("{scheme}://{bucket}.{authority}/{key}"),
            (false, "") => format!("{scheme}://{authority}/{}", encode(bucket)),
            (false, _) => format!("{scheme}://{authority}/{}/{key}", encode(bucket)),
        }
    }
}

/// `[BUCKET.]s3[-REGION | .REGION].amazonaws.com`, perhaps with a word such as `dualstack`.
struct AmazonHost {
    bucket: Option<String>,
    region: Option<String>,
    suffix: &'static str,
    /// It has no such word, which the host of another region would have to keep.
    is_plain: bool,
}

impl AmazonHost {
    fn parse(host: &str) -> Option<Self> {
        let (names, suffix) = AMAZON.iter().find_map(|it| Some((host.strip_suffix(it)?, *it)))?;
        let names: Vec<_> = names.split('.').collect();
        let service = names.iter().rposition(|name| *name == "s3" || name.starts_with("s3-"))?;
        let words = names[service].strip_prefix("s3-").into_iter();
        let words: Vec<_> = words.chain(names[service + 1..].iter().copied()).collect();
        let region = words.iter().rfind(|word| word.matches('-').count() >= 2);
        // A private endpoint is `[BUCKET.]bucket.vpce-ID.s3.REGION.vpce.amazonaws.com`.
        let end = if words.last() == Some(&"vpce") { service.saturating_sub(2) } else { service };
        Some(Self {
            bucket: (end > 0).then(|| names[..end].join(".")),
            region: region.map(|region| region.trim_start_matches("fips-").into()),
            suffix,
            is_plain: words.len() == usize::from(region.is_some()),
        })
    }
}

fn is_region(name: &str) -> bool {
    (1..=64).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
}

fn invalid(message: &str) -> Error {
    ErrorKind::InvalidSource.error(message).with_help(
        "write it as s3::https://s3.REGION.amazonaws.com/BUCKET/KEY, or with another server's host",
    )
}

#[cfg(test)]
mod tests {
    use super::Endpoint;

    fn parse(place: &str) -> (Endpoint, String) {
        Endpoint::parse(&format!("https://{place}").parse().unwrap(), None).unwrap()
    }

    #[test]
    fn each_form_gives_its_bucket_key_and_region() {
        for (place, region) in [
            ("s3.amazonaws.com/b", "us-east-1"),
            ("s3-eu-west-1.amazonaws.com/b", "eu-west-1"),
            ("s3.eu-west-1.amazonaws.com/b", "eu-west-1"),
            ("b.s3.amazonaws.com", "us-east-1"),
            ("b.s3-eu-west-1.amazonaws.com", "eu-west-1"),
            ("b.s3.eu-west-1.amazonaws.com", "eu-west-1"),
            ("b.s3.dualstack.eu-west-1.amazonaws.com", "eu-west-1"),
            ("b.s3-accelerate.amazonaws.com", "us-east-1"),
            ("s3-fips.us-gov-west-1.amazonaws.com/b", "us-gov-west-1"),
            ("b.s3.cn-north-1.amazonaws.com.cn", "cn-north-1"),
            ("bucket.vpce-1a-2b.s3.eu-west-1.vpce.amazonaws.com/b", "eu-west-1"),
            ("minio.example:9000/b", "us-east-1"),
        ] {
            let (endpoint, key) = parse(&format!("{place}/m/a+b%20c"));
            assert_eq!([&*endpoint.bucket, &key, &endpoint.region], ["b", "m/a+b c", region]);
            assert_eq!(endpoint.url(&key), format!("https://{place}/m/a%2Bb%20c"));
        }
    }

    #[test]
    fn another_region_has_another_host_only_at_amazon() {
        for (place, moved) in [
            ("s3.amazonaws.com/b/k", "s3.eu-west-2.amazonaws.com/b/k"),
            ("s3-b.s3-us-west-1.amazonaws.com/k", "s3-b.s3.eu-west-2.amazonaws.com/k"),
            ("a.b.s3.amazonaws.com/k", "s3.eu-west-2.amazonaws.com/a.b/k"),
            ("minio.example/b/k", "minio.example/b/k"),
        ] {
            let (endpoint, key) = parse(place);
            assert_eq!(
                endpoint.in_region("eu-west-2").unwrap().url(&key),
                format!("https://{moved}")
            );
            assert!(endpoint.in_region("other.example/").is_none());
        }
    }
}
