//! The headers in front of a tar entry's content. The tar crate only decodes their fields here,
//! since its own reader splits pax records at line breaks, which names and attributes may hold.

use std::io::{self, Read, Take};
use std::str;

use cas_getter::{Error, ErrorKind, Result};
use tar::{EntryType, GnuExtSparseHeader, Header};

use crate::sparse::Sparse;
use crate::unpack::malformed;
use crate::watched::End;

pub(crate) const BLOCK: u64 = 512;

/// The most that may stand in front of one entry's content. It is held in memory, and the sink
/// never sees it.
pub(crate) const HEADERS: u64 = 8 << 20;

/// An entry, as all of its headers describe it.
pub(crate) struct Member {
    pub(crate) header: Header,
    pub(crate) name: Vec<u8>,
    pub(crate) target: Vec<u8>,
    /// How many bytes follow in the archive, without padding.
    pub(crate) size: u64,
    pub(crate) sparse: Option<Sparse>,
}

pub(crate) enum Next {
    Member(Box<Member>),
    /// A block of zeros marks it.
    End(End),
}

/// Reads up to the next entry's content.
pub(crate) fn next(input: &mut dyn Read) -> Result<Next> {
    let mut headers = Headers(input.take(HEADERS));
    let (mut pax, mut long_name, mut long_target) = (None, None, None);
    let header = loop {
        let is_announced = pax.is_some() || long_name.is_some() || long_target.is_some();
        let mut header = Header::new_old();
        let bytes = header.as_mut_bytes();
        let is_there = headers.block(bytes)?;
        if !is_there || bytes.iter().all(|&byte| byte == 0) {
            let end = if is_there { End::Marked } else { End::Unmarked };
            return if is_announced { Err(cut_short()) } else { Ok(Next::End(end)) };
        }
        check_sum(&header)?;
        match header.entry_type().as_byte() {
            b'x' | b'X' => pax = Some(headers.content(&header)?),
            b'L' => long_name = Some(headers.content(&header)?),
            b'K' => long_target = Some(headers.content(&header)?),
            // It describes the archive, as the commit id from `git archive` does.
            b'g' => drop(headers.content(&header)?),
            _ => break header,
        }
    };

    let pax = Pax::parse(pax.as_deref().unwrap_or_default())?;
    let name = pax.get("GNU.sparse.name").or(pax.get("path")).or(long_name.as_deref());
    let name = until_nul(name.unwrap_or(&header.path_bytes()));
    let target = pax.get("linkpath").or(long_target.as_deref());
    let target = until_nul(target.unwrap_or(&header.link_name_bytes().unwrap_or_default()));
    let size = match (header.entry_type(), pax.get("size")) {
        // GNU tar takes these to have no content, whatever their header says.
        (EntryType::Directory, _) | (EntryType::Link, None) => 0,
        (_, Some(size)) => decimal(size).ok_or_else(bad_record)?,
        (_, None) => header.entry_size().map_err(malformed)?,
    };
    let sparse = match header.entry_type() {
        EntryType::GNUSparse => Some(headers.holes(&header)?),
        EntryType::Regular => Sparse::in_pax(&pax, &name)?,
        _ => None,
    };
    Ok(Next::Member(Box::new(Member { header, name, target, size, sparse })))
}

/// Passes over the rest of an entry's `content`, which had `size` bytes, and its padding.
pub(crate) fn finish(mut content: Take<impl Read>, size: u64) -> Result<()> {
    let left = content.limit().saturating_add(size.wrapping_neg() % BLOCK);
    content.set_limit(left);
    let skipped = io::copy(&mut content, &mut io::sink()).map_err(malformed)?;
    if skipped < left { Err(cut_short()) } else { Ok(()) }
}

/// The archive, up to the allowance for one entry's headers.
struct Headers<R>(Take<R>);

impl<R: Read> Headers<R> {
    /// False at the end of the input.
    fn block(&mut self, block: &mut [u8; BLOCK as usize]) -> Result<bool> {
        self.allow(BLOCK)?;
        let count = self.0.read(block).map_err(malformed)?;
        if count > 0 {
            self.0.read_exact(&mut block[count..]).map_err(malformed)?;
        }
        Ok(count > 0)
    }

    fn content(&mut self, header: &Header) -> Result<Vec<u8>> {
        let size = header.entry_size().map_err(malformed)?;
        self.allow(size)?;
        let mut content = vec![0; size.next_multiple_of(BLOCK) as usize];
        self.0.read_exact(&mut content).map_err(malformed)?;
        content.truncate(size as usize);
        Ok(content)
    }

    /// GNU's older form lists a file's extents in its header, and in blocks that continue it.
    fn holes(&mut self, header: &Header) -> Result<Sparse> {
        let header = header.as_gnu().ok_or_else(|| invalid("a sparse file has no map"))?;
        let mut extents = Vec::new();
        let (mut block, mut is_extended) = (GnuExtSparseHeader::new(), header.is_extended());
        let mut listed = &header.sparse[..];
        loop {
            for extent in listed.iter().filter(|extent| !extent.is_empty()) {
                let offset = extent.offset().map_err(malformed)?;
                extents.push((offset, extent.length().map_err(malformed)?));
            }
            if !is_extended {
                return Ok(Sparse::listed(header.real_size().map_err(malformed)?, extents));
            }
            if !self.block(block.as_mut_bytes())? {
                return Err(cut_short());
            }
            (listed, is_extended) = (block.sparse(), block.is_extended());
        }
    }

    fn allow(&self, bytes: u64) -> Result<()> {
        if bytes <= self.0.limit() {
            return Ok(());
        }
        Err(ErrorKind::Refused
            .error(format!("an entry has more than {} MiB of headers", HEADERS >> 20))
            .with_help("have the archive made again without extended attributes"))
    }
}

/// The keys and values of a pax header.
pub(crate) struct Pax<'a>(Vec<(&'a [u8], &'a [u8])>);

impl<'a> Pax<'a> {
    /// Each record is `LENGTH KEY=VALUE\n`, and its length counts all of that.
    fn parse(mut rest: &'a [u8]) -> Result<Self> {
        let mut records = Vec::new();
        while rest.first().is_some_and(|&byte| byte != 0) {
            let mut record = || {
                let (digits, _) = split(rest, b' ')?;
                let whole = rest.split_off(..usize::try_from(decimal(digits)?).ok()?)?;
                split(whole.get(digits.len() + 1..)?.strip_suffix(b"\n")?, b'=')
            };
            records.push(record().ok_or_else(bad_record)?);
        }
        Ok(Self(records))
    }

    /// The last value of `key`. An empty one takes back those before it.
    pub(crate) fn get(&self, key: &str) -> Option<&'a [u8]> {
        let &(_, value) = self.0.iter().rfind(|(name, _)| *name == key.as_bytes())?;
        (!value.is_empty()).then_some(value)
    }

    pub(crate) fn has_prefix(&self, prefix: &str) -> bool {
        self.0.iter().any(|(key, _)| key.starts_with(prefix.as_bytes()))
    }
}

/// Whether `bytes` start with a tar header.
pub(crate) fn is_header(bytes: &[u8]) -> bool {
    let block = bytes.get(..BLOCK as usize);
    block.is_some_and(|block| check_sum(Header::from_byte_slice(block)).is_ok())
}

pub(crate) fn decimal(text: &[u8]) -> Option<u64> {
    str::from_utf8(text).ok()?.parse().ok()
}

pub(crate) fn cut_short() -> Error {
    invalid("it is cut short")
}

/// The sum takes its own field as spaces. Some old writers summed signed bytes.
fn check_sum(header: &Header) -> Result<()> {
    let bytes = header.as_bytes();
    let summed = || bytes[..148].iter().chain(&[b' '; 8]).chain(&bytes[156..]);
    let written = i64::from(header.cksum().map_err(malformed)?);
    let is_right = written == summed().map(|&byte| i64::from(byte)).sum::<i64>()
        || written == summed().map(|byte| i64::from(byte.cast_signed())).sum::<i64>();
    if is_right { Ok(()) } else { Err(invalid("a header does not match its checksum")) }
}

fn split(bytes: &[u8], separator: u8) -> Option<(&[u8], &[u8])> {
    let at = bytes.iter().position(|&byte| byte == separator)?;
    Some((&bytes[..at], &bytes[at + 1..]))
}

fn until_nul(bytes: &[u8]) -> Vec<u8> {
    split(bytes, 0).map_or(bytes, |(before, _)| before).into()
}

fn bad_record() -> Error {
    invalid("a pax record is invalid")
}

fn invalid(reason: &str) -> Error {
    ErrorKind::Malformed.error(reason)
}
