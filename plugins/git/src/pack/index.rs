//! Version 2 of the pack index, searched in place.
//!
//! After its signature come 256 running counts by first byte; then, sorted by id, all ids, all CRCs
//! and all offsets; then the offsets too large for 31 bits, the pack's checksum and its own.

use std::ops::Range;

use cas_getter::Result;
use gix_hash::{Kind, ObjectId, Prefix, oid};

const SIGNATURE: &[u8] = b"\xfftOc\0\0\0\x02";
const IDS: usize = SIGNATURE.len() + 256 * 4;
const LARGE: u32 = 1 << 31;

/// Where a pack holds one object.
pub struct Row {
    pub id: ObjectId,
    pub offset: u64,
    pub crc: u32,
}

pub struct Index {
    bytes: Vec<u8>,
    count: usize,
    id_length: usize,
}

impl Index {
    pub fn build(mut rows: Vec<Row>, pack_checksum: ObjectId) -> Result<Self> {
        rows.sort_unstable_by_key(|row| row.id);
        let mut bytes = SIGNATURE.to_vec();
        for first in 0..=u8::MAX {
            bytes.extend(
                (rows.partition_point(|row| row.id.first_byte() <= first) as u32).to_be_bytes(),
            );
        }
        rows.iter().for_each(|row| bytes.extend_from_slice(row.id.as_slice()));
        rows.iter().for_each(|row| bytes.extend(row.crc.to_be_bytes()));
        let mut large = Vec::new();
        for row in &rows {
            let small = u32::try_from(row.offset).ok().filter(|&offset| offset < LARGE);
            bytes.extend(small.unwrap_or(LARGE | large.len() as u32).to_be_bytes());
            large.extend(small.is_none().then_some(row.offset.to_be_bytes()));
        }
        bytes.extend(large.as_flattened());
        bytes.extend(pack_checksum.as_slice());
        // It is small, and hashing it here lets the tests run with no host.
        let mut hasher = gix_hash::hasher(pack_checksum.kind());
        hasher.update(&bytes);
        bytes.extend(hasher.try_finalize().map_err(super::corrupt)?.as_slice());
        Ok(Self { bytes, count: rows.len(), id_length: pack_checksum.as_slice().len() })
    }

    /// Checks only that lookups stay in bounds. Whoever follows one checks the object that it finds.
    pub fn parse(bytes: Vec<u8>, hash: Kind) -> Option<Self> {
        let counts = bytes.get(..IDS)?.strip_prefix(SIGNATURE)?.as_chunks().0.iter();
        let counts = counts.map(|&count| u32::from_be_bytes(count));
        let count = counts.clone().next_back()? as usize;
        let id_length = hash.len_in_bytes();
        let least = count.checked_mul(id_length + 8)?.checked_add(IDS + 2 * id_length)?;
        (counts.is_sorted() && bytes.len() >= least).then_some(Self { bytes, count, id_length })
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn pack_checksum(&self) -> &oid {
        oid::from_bytes_unchecked(
            &self.bytes[self.bytes.len() - 2 * self.id_length..][..self.id_length],
        )
    }

    pub fn offset(&self, id: &oid) -> Option<u64> {
        let Range { mut start, mut end } = self.bucket(id.first_byte());
        while start < end {
            let middle = start.midpoint(end);
            let found = self.id(middle);
            match leading(found).cmp(&leading(id)).then_with(|| found.cmp(id)) {
                std::cmp::Ordering::Less => start = middle + 1,
                std::cmp::Ordering::Greater => end = middle,
                std::cmp::Ordering::Equal => return self.offset_at(middle),
            }
        }
        None
    }

    /// Each object's offset and id. `None` if the index is cut short.
    pub fn entries(&self) -> Option<Vec<(u64, ObjectId)>> {
        (0..self.count).map(|row| Some((self.offset_at(row)?, self.id(row).to_owned()))).collect()
    }

    pub fn starting_with(&self, prefix: Prefix) -> impl Iterator<Item = &oid> {
        let ids = self.bucket(prefix.as_oid().first_byte()).map(|row| self.id(row));
        ids.filter(move |id| prefix.hex_len() <= 2 * self.id_length && prefix.cmp_oid(id).is_eq())
    }

    /// The rows whose ids start with `first`.
    fn bucket(&self, first: u8) -> Range<usize> {
        let up_to = |byte: u8| self.word(SIGNATURE.len() + 4 * usize::from(byte)) as usize;
        first.checked_sub(1).map_or(0, up_to)..up_to(first)
    }

    fn id(&self, row: usize) -> &oid {
        oid::from_bytes_unchecked(&self.bytes[IDS + row * self.id_length..][..self.id_length])
    }

    fn offset_at(&self, row: usize) -> Option<u64> {
        let offsets = IDS + self.count * (self.id_length + 4);
        match self.word(offsets + 4 * row) {
            small @ ..LARGE => Some(small.into()),
            slot => {
                let (large, _) = self.bytes[offsets + 4 * self.count..].as_chunks();
                large.get((slot - LARGE) as usize).map(|&offset| u64::from_be_bytes(offset))
            }
        }
    }

    fn word(&self, position: usize) -> u32 {
        u32::from_be_bytes(*self.bytes[position..].first_chunk().expect("the length was checked"))
    }
}

/// The start of an id, which nearly always decides a comparison without a call of `memcmp`.
fn leading(id: &oid) -> u64 {
    u64::from_be_bytes(*id.as_bytes().first_chunk().expect("every id is longer"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn offsets_past_two_gibibytes_survive() {
        let id = |byte| ObjectId::from([byte; 20]);
        let rows = [(0xff, 1 << 40), (0, 12), (7, 1 << 31), (8, (1 << 31) - 1)];
        let built = rows.map(|(byte, offset)| Row { id: id(byte), offset, crc: 0 });
        let bytes = Index::build(built.into(), id(1)).unwrap().bytes;
        let index = Index::parse(bytes, Kind::Sha1).unwrap();
        for (byte, offset) in rows {
            assert_eq!(index.offset(&id(byte)), Some(offset));
        }
        assert_eq!(index.offset(&id(9)), None);
    }
}
