//! The kinds of hash that `checksum=` can give.

use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub(super) enum ChecksumKind {
    Md5,
    Sha1,
    Sha256,
    Sha512,
}

impl ChecksumKind {
    /// The kind of `type:hex` or of bare hex. The length tells it, since a getter refuses a type
    /// that disagrees with the length.
    pub(super) fn of(checksum: &str) -> Option<Self> {
        let is_hex = |text: &&str| text.bytes().all(|byte| byte.is_ascii_hexdigit());
        match checksum.rsplit(':').next().filter(is_hex)?.len() {
            32 => Some(Self::Md5),
            40 => Some(Self::Sha1),
            64 => Some(Self::Sha256),
            128 => Some(Self::Sha512),
            _ => None,
        }
    }
}

impl TryFrom<String> for ChecksumKind {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        match &*name.trim().to_ascii_lowercase().replace('-', "") {
            "md5" => Ok(Self::Md5),
            "sha1" => Ok(Self::Sha1),
            "sha256" => Ok(Self::Sha256),
            "sha512" => Ok(Self::Sha512),
            _ => Err(format!("`{name}` is not one of md5, sha1, sha256 and sha512")),
        }
    }
}
