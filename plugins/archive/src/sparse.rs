//! Files with holes in pax archives, which bsdtar writes unasked. The tar crate knows only GNU's
//! older form, and would give such a file's packed content under a made-up name.

use std::io::{self, BufRead, BufReader, Read};
use std::{str, vec};

use cas_getter::{ErrorKind, Result};
use tar::Entry;

use crate::entries::refuse;
use crate::unpack::malformed;

const BLOCK: u64 = 512;

/// The most that the list of a file's extents may take up.
const MAP: u64 = 16 << 20;

/// What an entry's pax records say of its holes.
#[derive(Default)]
pub(crate) struct Sparse {
    pub(crate) name: Option<Vec<u8>>,
    pub(crate) size: u64,
}

impl Sparse {
    pub(crate) fn of(entry: &mut Entry<'_, impl Read>) -> Result<Option<Self>> {
        if !entry.header().entry_type().is_file() {
            return Ok(None);
        }
        let (mut sparse, mut supported) = (None::<Self>, false);
        for record in entry.pax_extensions().map_err(malformed)?.into_iter().flatten().flatten() {
            let Some(key) = record.key_bytes().strip_prefix(b"GNU.sparse.") else { continue };
            let (sparse, value) = (sparse.get_or_insert_default(), record.value_bytes());
            match key {
                b"major" => supported = value == b"1",
                b"name" => sparse.name = Some(value.into()),
                b"realsize" => sparse.size = number(value)?,
                _ => {}
            }
        }
        if sparse.is_some() && !supported {
            return Err(refuse(&entry.path_bytes(), "is a sparse file in a format other than 1.0"));
        }
        Ok(sparse)
    }

    /// The file's content, from the entry's: decimal lines that count the extents and give the
    /// offset and length of each, padded to a whole block, and then the extents.
    pub(crate) fn expand(self, packed: impl Read) -> Result<impl Read> {
        let mut packed = BufReader::new(packed);
        let mut map = packed.by_ref().take(MAP);
        let mut next = || {
            let mut line = Vec::new();
            map.read_until(b'\n', &mut line).map_err(malformed)?;
            number(line.trim_ascii_end())
        };
        let (mut runs, mut position) = (Vec::new(), 0u64);
        for _ in 0..next()? {
            let (offset, length) = (next()?, next()?);
            let zeros = offset.checked_sub(position).ok_or_else(bad_map)?;
            position = offset.checked_add(length).ok_or_else(bad_map)?;
            runs.push(Run { zeros, data: length });
        }
        runs.push(Run { zeros: self.size.checked_sub(position).ok_or_else(bad_map)?, data: 0 });
        let padding = map.limit() % BLOCK;
        io::copy(&mut map.take(padding), &mut io::sink()).map_err(malformed)?;
        Ok(Expanded { packed, runs: runs.into_iter() })
    }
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

fn number(text: &[u8]) -> Result<u64> {
    str::from_utf8(text).ok().and_then(|text| text.parse().ok()).ok_or_else(bad_map)
}

fn bad_map() -> cas_getter::Error {
    ErrorKind::Malformed.error("the map of a sparse file is invalid")
}
