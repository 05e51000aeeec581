//! Putting S3's error codes into words.

use cas_getter::http::Response;
use cas_getter::{Error, ErrorKind};
use serde::Deserialize;

const MAX_BODY: u64 = 64 << 10;

/// A response that is no success.
pub struct Refusal {
    pub status: u16,
    /// Where the server says that the bucket is.
    pub region: Option<String>,
    code: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Body {
    code: String,
    region: Option<String>,
}

impl Refusal {
    pub fn read(response: Response) -> Self {
        let (status, region) =
            (response.status(), response.header("x-amz-bucket-region").map(String::from));
        let body = response.bytes(MAX_BODY).unwrap_or_default();
        let body: Body = quick_xml::de::from_reader(&*body).unwrap_or_default();
        Self { status, region: region.or(body.region), code: body.code }
    }

    pub fn is_missing_object(&self) -> bool {
        self.status == 404 && self.code != "NoSuchBucket"
    }

    pub fn explain(self, bucket: &str) -> Error {
        use ErrorKind::{Malformed, NotFound, Unauthorized, Unavailable};
        let Self { status, code, .. } = self;
        let (kind, meaning, help) = match (&*code, status) {
            ("RequestTimeTooSkewed", _) => (
                Unauthorized,
                "this machine's clock is too far from the server's",
                "set the clock; a signature is good for 15 minutes either way",
            ),
            ("ExpiredToken" | "TokenRefreshRequired", _) => (
                Unauthorized,
                "the AWS session token has expired",
                "log in again, or set a new AWS_SESSION_TOKEN with its keys",
            ),
            ("InvalidAccessKeyId" | "InvalidToken", _) => (
                Unauthorized,
                "the server does not know these AWS credentials",
                "check that they are for this server, and that a temporary key has its token",
            ),
            ("SignatureDoesNotMatch", _) => (
                Unauthorized,
                "the signature was turned down",
                "check the secret key, and that no proxy on the way changes requests",
            ),
            ("NoSuchBucket", _) => (NotFound, "there is no such bucket", "check its name"),
            ("InvalidObjectState", _) => {
                (NotFound, "the object is archived", "restore it, and try again")
            }
            ("AuthorizationHeaderMalformed", _) | (_, 301) => (
                Malformed,
                "the bucket is in another region",
                "name its region in the host, or with `region=`",
            ),
            (_, 401 | 403) => (
                Unauthorized,
                "access denied",
                "check the key, and that the login has s3:GetObject and, for a prefix, s3:ListBucket",
            ),
            (_, 404) => (NotFound, "not found", "check the address"),
            (_, 408 | 429 | 500..) => {
                (Unavailable, "the server is failing or busy", "try again later")
            }
            _ => (Malformed, "the request was turned down", "check the address"),
        };
        let code = if code.is_empty() { format!("HTTP {status}") } else { code };
        kind.error(format!("{meaning} ({code} from the bucket `{bucket}`)")).with_help(help)
    }
}
