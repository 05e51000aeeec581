//! Completing a thin pack, since git accepts only packs that hold the bases of all their deltas.

use std::io;

use cas_getter::Result;
use gix_hash::ObjectId;
use gix_object::Kind;
use gix_pack::data::{Version, header};
use sirocco::Format;
use sirocco::deflate::Level;

use super::objects::{Object, Objects};
use crate::pack::{Hasher, Header, Row};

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
        let entry = encode(&objects.read(&id)?)?;
        let file = &mut objects.packs[newest].file;
        rows.push(Row { id, offset: file.len(), crc: crc32fast::hash(&entry) });
        file.append(&entry);
        file.spill()?;
    }
    let file = &mut objects.packs[newest].file;
    file.replace_header(&header::encode(Version::V2, rows.len() as u32))?;
    let mut hasher = Hasher::new(objects.hash)?;
    io::copy(&mut file.reader(0), &mut hasher)?;
    hasher.finish().map(Some)
}

/// A whole object as a pack entry.
fn encode(Object { kind, data }: &Object) -> io::Result<Vec<u8>> {
    let header = match kind {
        Kind::Blob => Header::Blob,
        Kind::Tree => Header::Tree,
        Kind::Commit => Header::Commit,
        Kind::Tag => Header::Tag,
    };
    let mut entry = Vec::new();
    header.write_to(data.len() as u64, &mut entry)?;
    entry.extend(sirocco::compress(Format::Zlib, Level::FASTEST, data));
    Ok(entry)
}
