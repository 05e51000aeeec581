//! Completing a thin pack, since git accepts only packs that hold the bases of all their deltas.

use std::io::{self, Read};

use cas_getter::Result;
use gix_hash::ObjectId;
use gix_object::Kind;
use sirocco::Format;
use sirocco::deflate::{Level, Writer};

use super::merge;
use super::objects::Objects;
use crate::pack::{self, Header, Row};

/// Appends to the newest pack those of `bases` that it lacks. Returns its new checksum if that changed it.
pub fn complete(
    objects: &mut Objects,
    mut bases: Vec<ObjectId>,
    rows: &mut Vec<Row>,
) -> Result<Option<ObjectId>> {
    let newest = objects.packs.len() - 1;
    bases.sort();
    bases.dedup();
    bases.retain(|id| objects.find_in(newest, id).is_none());
    if bases.is_empty() {
        return Ok(None);
    }
    for id in bases {
        rows.push(if objects.is_large_blob(&id)? {
            objects.with_blob(&id, |objects, blob| {
                let (file, size) = (&mut objects.packs[newest].file, blob.len());
                append(file, id, Kind::Blob, size, blob.reader(0))
            })?
        } else {
            let (object, file) = (objects.read(&id)?, &mut objects.packs[newest].file);
            append(file, id, object.kind, object.data.len() as u64, &object.data[..])?
        });
    }
    merge::reseal(&mut objects.packs[newest].file, objects.hash, rows.len()).map(Some)
}

/// Appends a whole object.
fn append(
    file: &mut pack::File,
    id: ObjectId,
    kind: Kind,
    size: u64,
    mut content: impl Read,
) -> Result<Row> {
    let header = match kind {
        Kind::Blob => Header::Blob,
        Kind::Tree => Header::Tree,
        Kind::Commit => Header::Commit,
        Kind::Tag => Header::Tag,
    };
    merge::append(file, id, |out| {
        header.write_to(size, out)?;
        let mut compressed = Writer::new(Format::Zlib, Level::FASTEST, out);
        io::copy(&mut content, &mut compressed)?;
        compressed.finish().map(drop)
    })
}
