//! What one file's date says of it.

use std::io::{self, Read};

use crate::digest::Digest;
use crate::os::{Dir, FileKind, Stat};
use crate::store::{Blob, Blobs, Content, Node, date};

/// Disks lose whole multiples of this.
const SECTOR: u64 = 512;

pub(super) fn is_clone(directory: &Dir) -> bool {
    matches!(directory.stat(b".git"), Ok(Some(_)))
}

/// What a node's date is computed from.
pub(super) fn digest_of(node: &Node) -> Option<Digest> {
    match node {
        Node::File(blob) => Some(blob.content.digest),
        Node::Symlink(target) => Some(Digest::of(target)),
        Node::Directory | Node::Nested(_) => None,
    }
}

/// By chance, that is true of one in 500 million of the files that are dated from 2000 to 2016, and
/// of no other.
pub(super) fn has_its_date(found: &Stat, node: &Node) -> bool {
    digest_of(node).is_some_and(|digest| date::fits(found.modified, digest))
}

/// Whether a file that holds `node` has a date that `cas` gave it.
pub(super) fn has_our_date(found: &Stat, node: &Node) -> bool {
    date::is_signed(found.modified)
        || date::is_from_version_0_1(found.modified)
        || has_its_date(found, node)
}

/// What is at `name`, if its date could be computed from some content.
pub(super) fn read_dated(parent: &Dir, name: &[u8], found: &Stat) -> Option<Node> {
    match found.kind {
        _ if !date::may_fit(found.modified) => None,
        FileKind::Symlink => Some(Node::Symlink(parent.read_link(name).ok()?.into())),
        FileKind::File => {
            let content = parent.read(name).and_then(Content::read).ok()?;
            Some(Node::File(Blob { content, executable: found.mode.is_executable() }))
        }
        FileKind::Directory | FileKind::Other => None,
    }
}

/// Whether the file is `blob` as a power cut leaves it: dated by `cas`, and cut off at a sector or
/// with sectors of zeros. The rest must be the blob's, if the store still has that to compare.
pub(super) fn is_torn(parent: &Dir, name: &[u8], found: &Stat, blob: Blob, blobs: &Blobs) -> bool {
    let is_cut = found.size < blob.content.size && found.size.is_multiple_of(SECTOR);
    let compare = || -> io::Result<bool> {
        let mut file = io::BufReader::new(parent.read(name)?);
        let mut original = blobs.read(blob).ok().map(io::BufReader::new);
        let mut has_lost_any = is_cut;
        loop {
            let (sector, expected) = (next_sector(&mut file)?, original.as_mut().map(next_sector));
            match (sector.iter().all(|&byte| byte == 0), expected.transpose()?) {
                _ if sector.is_empty() => return Ok(has_lost_any),
                (true, _) => has_lost_any = true,
                (false, Some(expected)) if expected != sector => return Ok(false),
                (false, _) => {}
            }
        }
    };
    date::is_signed(found.modified)
        && found.kind == FileKind::File
        && found.mode.runs_as(blob.executable)
        && (is_cut || found.size == blob.content.size)
        && compare().unwrap_or(false)
}

fn next_sector(from: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut sector = Vec::new();
    from.take(SECTOR).read_to_end(&mut sector).map(|_| sector)
}
