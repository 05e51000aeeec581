//! The changes that a checkout makes to a blob.

use std::borrow::Cow;

use bstr::{BStr, ByteSlice};
use cas_getter::{Result, report};
use gix_filter::encoding::Encoding;
use gix_hash::{ObjectId, oid};

use super::crlf::Crlf;
use crate::pack;

#[derive(Default, PartialEq)]
pub struct Conversion {
    pub ident: bool,
    pub crlf: Option<Crlf>,
    pub encoding: Option<String>,
    pub lfs: bool,
}

impl Conversion {
    /// Whether this can be done only with all of a blob in memory.
    pub fn needs_whole_blob(&self) -> bool {
        self.ident || self.encoding.is_some()
    }

    /// Names what this makes of `blob`: the blob's own id, if nothing.
    pub fn key(&self, blob: ObjectId) -> Result<ObjectId> {
        if *self == Self::default() {
            return Ok(blob);
        }
        // No object's header starts with these small bytes, so no key is also an object's id.
        let hasher = pack::Hasher::new(blob.kind())?;
        hasher.update(&[
            self.ident.into(),
            self.crlf.map_or(0, |crlf| crlf as u8),
            self.lfs.into(),
        ]);
        hasher.update(blob.as_slice());
        hasher.update(self.encoding.as_deref().unwrap_or_default().as_bytes());
        hasher.finish()
    }

    /// All but LFS, in git's order.
    pub fn apply<'a>(&self, blob: &'a [u8], id: &oid, path: &BStr) -> Result<Cow<'a, [u8]>> {
        let mut content = Cow::Borrowed(blob);
        if self.ident {
            content = expand_ident(&content, id).into();
        }
        if let Some(crlf) = self.crlf {
            content = crlf.apply(content)?;
        }
        if let Some(name) = &self.encoding {
            match encode(&content, name) {
                Some(encoded) => content = encoded.into(),
                None => report::warn(&format!(
                    "`{path}` cannot be encoded as {name}; it stays as it is, as in git"
                )),
            }
        }
        Ok(content)
    }
}

fn encode(text: &[u8], name: &str) -> Option<Vec<u8>> {
    let mut encoded = Vec::new();
    gix_filter::worktree::encode_to_worktree(
        text,
        Encoding::for_label(name.as_bytes())?,
        &mut encoded,
    )
    .ok()?;
    Some(encoded)
}

/// Puts `id` into each `$Id$`. Unlike gix, git also replaces an id that was committed expanded.
fn expand_ident(mut text: &[u8], id: &oid) -> Vec<u8> {
    let mut expanded = Vec::with_capacity(text.len());
    while let Some((before, after)) = text.split_once_str(b"$Id") {
        expanded.extend_from_slice(before);
        expanded.extend_from_slice(b"$Id");
        text = after;
        let Some(end) = after.find_byteset(b"$\n").filter(|&end| after[end] == b'$') else {
            continue;
        };
        // Spaces within mark another tool's keyword, which stays.
        if matches!(&after[..end], [] | [b':'] | [b':', _])
            || matches!(&after[..end], [b':', _, within @ .., _] if !within.contains(&b' '))
        {
            expanded.extend_from_slice(format!(": {id} $").as_bytes());
            text = &after[end + 1..];
        }
    }
    expanded.extend_from_slice(text);
    expanded
}
