//! Tar archives, unpacked as they arrive.

use std::collections::HashMap;
use std::io::{self, Read};

use cas_getter::Result;
use cas_getter::sink::{Content, Tree};
use tar::EntryType;

use crate::Limits;
use crate::entries::{self, Names, refuse, show};
use crate::member::{self, HEADERS, Member, Next};
use crate::unpack::malformed;
use crate::watched::End;

/// Reads `input` to its end, so that a compressed stream's trailer is checked.
pub(crate) fn unpack(input: &mut dyn Read, limits: Limits, tree: &mut Tree) -> Result<End> {
    let mut names = Names::new(limits);
    let mut linkable = HashMap::new();
    let mut bytes = 0u64;

    let end = loop {
        let member = match member::next(input)? {
            Next::Member(member) => *member,
            Next::End(end) => break end,
        };
        let size = member.size;
        let expanded = member.sparse.as_ref().map_or(0, |sparse| sparse.size);
        bytes = bytes.saturating_add(size.max(expanded));
        limits.check_bytes(bytes)?;

        let mut data = (&mut *input).take(size);
        if let Some(path) = names.place(&member.name)? {
            let content = content(member, &mut data, &linkable, tree)?;
            if content != Content::Directory {
                linkable.insert(path.clone(), content.clone());
            }
            tree.add(path, content)?;
        }
        member::finish(data, size)?;
    };

    let room = (limits.bytes - bytes).saturating_add(HEADERS);
    if io::copy(&mut input.take(room), &mut io::sink()).map_err(malformed)? == room {
        limits.check_bytes(u64::MAX)?;
    }
    Ok(end)
}

fn content(
    Member { header, name, target, sparse, .. }: Member,
    data: impl Read,
    linkable: &HashMap<Vec<u8>, Content>,
    tree: &mut Tree,
) -> Result<Content> {
    let name = name.as_slice();
    match header.entry_type() {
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
            let executable = entries::is_executable(header.mode().map_err(malformed)?);
            let digest = match sparse {
                Some(sparse) => tree.store(sparse.expand(data)?)?,
                None => tree.store(data)?,
            };
            Ok(if executable { Content::Executable(digest) } else { Content::File(digest) })
        }
        EntryType::Char | EntryType::Block => Err(refuse(name, "is a device")),
        EntryType::Fifo => Err(refuse(name, "is a named pipe")),
        _ => Err(refuse(name, "is not a file, a directory or a link")),
    }
}
