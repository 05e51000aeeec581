//! Files with holes, which bsdtar writes unasked.

use std::io::{self, BufRead, BufReader, Read};
use std::vec;

use cas_getter::{ErrorKind, Result};

use crate::entries::refuse;
use crate::member::{BLOCK, Pax, decimal};
use crate::unpack::malformed;

/// The most that the list of a file's extents may take up.
const MAP: u64 = 16 << 20;

/// The offset and length of a part of a file that is not a hole.
type Extent = (u64, u64);

/// What an entry's headers say of its holes.
pub(crate) struct Sparse {
    pub(crate) size: u64,
    /// None if the entry's content starts with them.
    extents: Option<Vec<Extent>>,
}

impl Sparse {
    pub(crate) fn listed(size: u64, extents: Vec<Extent>) -> Self {
        Self { size, extents: Some(extents) }
    }

    pub(crate) fn in_pax(pax: &Pax<'_>, name: &[u8]) -> Result<Option<Self>> {
        if !pax.has_prefix("GNU.sparse.") {
            return Ok(None);
        }
        if pax.get("GNU.sparse.major") != Some(b"1") {
            return Err(refuse(name, "is a sparse file in a format other than 1.0"));
        }
        let size = pax.get("GNU.sparse.realsize").and_then(decimal).ok_or_else(bad_map)?;
        Ok(Some(Self { size, extents: None }))
    }

    /// The file's content, from the entry's.
    pub(crate) fn expand(self, packed: impl Read) -> Result<impl Read> {
        let mut packed = BufReader::new(packed);
        let (mut runs, mut position) = (Vec::new(), 0u64);
        for (offset, length) in self.extents.map_or_else(|| read_map(&mut packed), Ok)? {
            let zeros = offset.checked_sub(position).ok_or_else(bad_map)?;
            position = offset.checked_add(length).ok_or_else(bad_map)?;
            runs.push(Run { zeros, data: length });
        }
        runs.push(Run { zeros: self.size.checked_sub(position).ok_or_else(bad_map)?, data: 0 });
        Ok(Expanded { packed, runs: runs.into_iter() })
    }
}

/// Decimal lines that count the extents and give the offset and length of each, padded to a block.
fn read_map(packed: impl BufRead) -> Result<Vec<Extent>> {
    let mut map = packed.take(MAP);
    let mut next = || {
        let mut line = Vec::new();
        map.read_until(b'\n', &mut line).map_err(malformed)?;
        decimal(line.trim_ascii_end()).ok_or_else(bad_map)
    };
    let extents = (0..next()?).map(|_| Ok((next()?, next()?))).collect::<Result<_>>()?;
    let padding = map.limit() % BLOCK;
    io::copy(&mut map.take(padding), &mut io::sink()).map_err(malformed)?;
    Ok(extents)
}

/// A hole, and the extent after it.
struct Run {
    zeros: u64,
    data: u64,
}

struct Expanded<R> {
    packed: R,
    runs: vec::IntoIter<Run>,
}

impl<R: Read> Read for Expanded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(run) = self.runs.as_mut_slice().first_mut() {
            let (source, left): (&mut dyn Read, _) = match run {
                Run { zeros: 0, data: 0 } => {
                    self.runs.next();
                    continue;
                }
                Run { zeros: 0, data } => (&mut self.packed, data),
                Run { zeros, .. } => (&mut io::repeat(0), zeros),
            };
            let count = source.take(*left).read(buffer)?;
            if count == 0 && !buffer.is_empty() {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            *left -= count as u64;
            return Ok(count);
        }
        Ok(0)
    }
}

fn bad_map() -> cas_getter::Error {
    ErrorKind::Malformed.error("the map of a sparse file is invalid")
}
