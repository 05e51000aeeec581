//! Tar archives, unpacked as they arrive.

use std::cell::Cell;
use std::collections::HashMap;
use std::io::{self, Read};

use cas_getter::sink::{Content, Tree};
use cas_getter::{ErrorKind, Result};
use tar::{Archive, Entry, EntryType};

use crate::Limits;
use crate::entries::{self, Names, refuse, show};
use crate::sparse::Sparse;
use crate::unpack::malformed;

/// The most that may stand between two entries' content. The tar crate holds long names and pax
/// records in memory whatever their size, and the sink never sees them.
const HEADERS: u64 = 8 << 20;

/// Whether the archive had the block of zeros that marks its end.
#[derive(PartialEq)]
pub(crate) enum End {
    Marked,
    Unmarked,
}

/// Reads `input` to its end, so that a compressed stream's trailer is checked.
pub(crate) fn unpack(input: &mut dyn Read, limits: Limits, tree: &mut Tree) -> Result<End> {
    let allowance = Cell::new(HEADERS);
    let mut archive = Archive::new(Metered { input, allowance: &allowance, end: End::Marked });
    let mut names = Names::default();
    let mut linkable = HashMap::new();
    let (mut bytes, mut left_out) = (0u64, 0);

    for entry in archive.entries().map_err(malformed)? {
        let mut entry = entry.map_err(malformed)?;
        let sparse = Sparse::of(&mut entry)?;
        let size = sparse.as_ref().map_or(0, |sparse| sparse.size).max(entry.size());
        bytes = bytes.saturating_add(size);
        limits.check_bytes(bytes)?;
        allowance.set(entry.size().saturating_add(HEADERS));

        let name = sparse.as_ref().and_then(|sparse| sparse.name.clone());
        let name = name.unwrap_or_else(|| entry.path_bytes().into_owned());
        // A global header describes the archive, as the commit id from `git archive` does.
        let global = entry.header().entry_type().is_pax_global_extensions();
        let path = if global { None } else { names.place(&name)? };
        let Some(path) = path else {
            // The sink counts only the entries that it gets.
            left_out += 1;
            limits.check_files(left_out)?;
            continue;
        };
        let content = content(&mut entry, &name, sparse, &linkable, tree)?;
        if content != Content::Directory {
            linkable.insert(path.clone(), content.clone());
        }
        tree.add(path, content)?;
    }

    let Metered { input, end, .. } = archive.into_inner();
    let room = (limits.bytes - bytes).saturating_add(HEADERS);
    if io::copy(&mut input.take(room), &mut io::sink()).map_err(malformed)? == room {
        limits.check_bytes(u64::MAX)?;
    }
    Ok(end)
}

fn content(
    entry: &mut Entry<'_, Metered<'_>>,
    name: &[u8],
    sparse: Option<Sparse>,
    linkable: &HashMap<Vec<u8>, Content>,
    tree: &mut Tree,
) -> Result<Content> {
    let target = entry.link_name_bytes().unwrap_or_default().into_owned();
    match entry.header().entry_type() {
        EntryType::Directory => Ok(Content::Directory),
        // Before POSIX, a trailing slash was the only mark of a directory.
        EntryType::Regular if name.ends_with(b"/") => Ok(Content::Directory),
        // `tar --listed-incremental` writes its directories so.
        kind if kind.as_byte() == b'D' => Ok(Content::Directory),
        EntryType::Symlink => Ok(Content::Symlink(target)),
        EntryType::Link => {
            let earlier = entries::normalize(&target).and_then(|path| linkable.get(&path));
            earlier.cloned().ok_or_else(|| {
                let target = show(&target);
                refuse(name, &format!("is a hard link to {target}, which was not unpacked"))
            })
        }
        EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
            let executable = entries::is_executable(entry.header().mode().map_err(malformed)?);
            let digest = match sparse {
                Some(sparse) => tree.store(sparse.expand(entry)?)?,
                None => tree.store(entry)?,
            };
            Ok(if executable { Content::Executable(digest) } else { Content::File(digest) })
        }
        EntryType::Char | EntryType::Block => Err(refuse(name, "is a device")),
        EntryType::Fifo => Err(refuse(name, "is a named pipe")),
        _ => Err(refuse(name, "is not a file, a directory or a link")),
    }
}

/// The archive's bytes, up to an allowance that each entry renews.
struct Metered<'a> {
    input: &'a mut dyn Read,
    allowance: &'a Cell<u64>,
    end: End,
}

impl Read for Metered<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.input.read(buffer)?;
        if count == 0 && !buffer.is_empty() {
            self.end = End::Unmarked;
        }
        let left = self.allowance.get().checked_sub(count as u64).ok_or_else(|| {
            ErrorKind::Refused
                .error(format!("an entry has more than {} MiB of headers", HEADERS >> 20))
                .with_help("have the archive made again without extended attributes")
        })?;
        self.allowance.set(left);
        Ok(count)
    }
}
