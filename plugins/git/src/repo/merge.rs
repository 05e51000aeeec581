//! Making one pack of many, by copying their entries as they are.

use std::io::{self, Read, Write};

use cas_getter::Result;
use gix_hash::ObjectId;
use gix_pack::data::{Version, header};

use super::disk;
use super::objects::{Contents, Location, Objects, Pack};
use crate::pack::{self, Header, Index, Row};

/// Writes each object of `packs` to `file`, once. Each pack holds the bases of its own deltas, and
/// an object is taken from the first pack that has it, so no chain of deltas can become a cycle.
pub fn run(objects: &mut Objects, packs: &[usize], mut file: pack::File) -> Result<Pack> {
    let (mut rows, mut seen) = (Vec::new(), gix_hashtable::HashSet::default());
    file.append(&header::encode(Version::V2, 0));
    for &pack in packs {
        let entries = entries(&objects.packs[pack])?;
        let trailer =
            objects.packs[pack].file.len().saturating_sub(objects.hash.len_in_bytes() as u64);
        let ends = entries.iter().skip(1).map(|&(offset, _)| offset).chain([trailer]);
        for (&(offset, id), end) in entries.iter().zip(ends).filter(|((_, id), _)| seen.insert(*id))
        {
            let entry = objects.entry(Location { pack, offset })?;
            let header = match entry.header {
                Header::OfsDelta { base_distance } => {
                    let base = offset.wrapping_sub(base_distance);
                    let row = entries.binary_search_by_key(&base, |&(offset, _)| offset);
                    let row = row.map_err(|_| disk::damaged("a delta has no base"))?;
                    Header::RefDelta { base_id: entries[row].1 }
                }
                header => header,
            };
            let data = objects.packs[pack].file.reader(entry.data_offset);
            let mut data = data.take(end.saturating_sub(entry.data_offset));
            rows.push(append(&mut file, id, |out| {
                header.write_to(entry.decompressed_size, out)?;
                io::copy(&mut data, out).map(drop)
            })?);
        }
    }
    let checksum = reseal(&mut file, objects.hash, rows.len())?;
    file.append(checksum.as_slice());
    file.flush()?;
    Ok(Pack { file, contents: Contents::Indexed(Index::build(rows, checksum)?) })
}

/// The offsets in a pack, in order, each with its object's id.
fn entries(pack: &Pack) -> Result<Vec<(u64, ObjectId)>> {
    let entries = pack.index().and_then(Index::entries);
    let mut entries = entries.ok_or_else(|| disk::damaged("a pack index is cut short"))?;
    entries.sort_unstable();
    Ok(entries)
}

/// Appends the entry that `write` writes.
pub fn append(
    file: &mut pack::File,
    id: ObjectId,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<Row> {
    let offset = file.len();
    let mut out = Appender { file, crc: crc32fast::Hasher::new() };
    write(&mut out)?;
    Ok(Row { id, offset, crc: out.crc.finalize() })
}

/// Puts the number of entries in a pack's header, and gives the checksum that must end it.
pub fn reseal(file: &mut pack::File, hash: gix_hash::Kind, count: usize) -> Result<ObjectId> {
    file.replace_header(&header::encode(Version::V2, count as u32))?;
    let hasher = pack::Hasher::new(hash)?;
    file.stream(|piece| {
        hasher.update(piece);
        Ok(())
    })?;
    hasher.finish()
}

struct Appender<'a> {
    file: &'a mut pack::File,
    crc: crc32fast::Hasher,
}

impl Write for Appender<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.crc.update(bytes);
        self.file.write_piece(bytes)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
