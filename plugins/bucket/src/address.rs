//! Where in a bucket a source is.

use cas_getter::{ErrorKind, Result};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// The part of an address that means the same for every service.
pub struct Address {
    /// An object's key or a prefix, decoded. It is empty for the whole bucket.
    pub key: String,
    /// The version that the address asks for.
    pub version: Option<String>,
}

/// Makes text one name in a URL's path, or one value in its query.
pub fn encode(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// Undoes percent-encoding. Keys are UTF-8 in every service.
pub fn decode(text: &str) -> Result<String> {
    percent_decode_str(text).decode_utf8().map(Into::into).map_err(|_| {
        ErrorKind::InvalidSource
            .error(format!("`{text}` is not UTF-8 once it is decoded"))
            .with_help("write a `%` in a name as `%25`")
    })
}
