//! Packs and deltas: each object of a pack that is accepted reads back from disk, under the id and
//! with the content that a second, plain reading of the pack gives it.

use std::fs;

use cas_fuzz::{Target, part, parts};
use cas_getter::{STATE_DIR, memory};
use gix_hash::{Kind::Sha1, ObjectId};
use gix_object::Kind;
use gix_pack::data::{Version, header};
use sirocco::Format;
use sirocco::deflate::Level;

use crate::limits::Limits;
use crate::pack::{Hasher, Header, object_id};
use crate::repo::Repo;

pub const TARGET: Target = Target { name: "pack", seeds, check };

/// The low three bits of a part's kind. The others give the index of a delta's base.
mod kind {
    pub const COMMIT: u8 = 0;
    pub const TREE: u8 = 1;
    pub const BLOB: u8 = 2;
    pub const TAG: u8 = 3;
    pub const OFFSET_DELTA: u8 = 4;
    pub const ID_DELTA: u8 = 5;
    /// Bytes that go into the pack as they are, and count as one entry.
    pub const RAW: u8 = 6;
    /// The end of one pack. The next may be thin.
    pub const END: u8 = 7;
}

#[derive(Clone)]
struct Object {
    kind: Kind,
    data: Vec<u8>,
}

impl Object {
    fn id(&self) -> ObjectId {
        object_id(Sha1, self.kind, &self.data).unwrap()
    }
}

fn seeds() -> Vec<Vec<u8>> {
    let (id, person) = ("a1".repeat(20), "A <a@example.com> 1 +0000");
    let commit = format!("tree {id}\nparent {id}\nauthor {person}\ncommitter {person}\n\ntext\n");
    let blob = part(kind::BLOB, b"0123456789");
    // Of ten bytes make ten: seven from offset 2, and three new ones.
    let delta = |kind: u8, base: u8| part(kind | base << 3, b"\x0a\x0a\x91\x02\x07\x03new");
    let raw = entry(Header::Blob, b"raw");
    vec![
        [part(kind::COMMIT, commit.as_bytes()), part(kind::TREE, b""), part(kind::TAG, b"x")]
            .concat(),
        [blob.clone(), delta(kind::OFFSET_DELTA, 0), delta(kind::ID_DELTA, 1)].concat(),
        [delta(kind::ID_DELTA, 2), delta(kind::OFFSET_DELTA, 0), blob.clone()].concat(),
        [blob, part(kind::END, b""), delta(kind::ID_DELTA, 0), part(kind::RAW, &raw)].concat(),
    ]
}

fn check(input: &[u8]) -> bool {
    let parts: Vec<_> = parts(input).take(32).collect();
    let objects = expected(&parts);
    let open = || Repo::open(Limits::of(&crate::source(""))).expect("what was saved opens");
    let _ = fs::remove_dir_all(STATE_DIR.to_string());
    memory::take();

    let indexed: Vec<_> = parts.iter().copied().enumerate().collect();
    for entries in indexed.split(|(_, (code, _))| code & 7 == kind::END).take(3) {
        let mut repo = open();
        repo.prepare(Sha1).unwrap();
        if repo.receive(&mut &assemble(entries, &objects)[..], true).is_err() {
            return false;
        }
        repo.save([]).unwrap();
        // Raw bytes may hold any number of entries, or part of one.
        if parts.iter().any(|(code, _)| code & 7 == kind::RAW) {
            continue;
        }
        let mut repo = open();
        for &(index, _) in entries {
            let object = objects[index].as_ref().expect("a wrong delta is refused");
            let found = repo.objects.read(&object.id()).unwrap();
            assert!(found.kind == object.kind && *found.data == object.data);
        }
    }
    true
}

fn assemble(entries: &[(usize, (u8, &[u8]))], objects: &[Option<Object>]) -> Vec<u8> {
    let mut pack = header::encode(Version::V2, entries.len() as u32).to_vec();
    let mut offsets = [0; 32];
    for &(index, (code, body)) in entries {
        let base = usize::from(code >> 3);
        offsets[index] = pack.len() as u64;
        let header = match code & 7 {
            kind::COMMIT => Header::Commit,
            kind::TREE => Header::Tree,
            kind::BLOB => Header::Blob,
            kind::TAG => Header::Tag,
            kind::OFFSET_DELTA => {
                Header::OfsDelta { base_distance: offsets[index] - offsets[base] }
            }
            kind::ID_DELTA => {
                let base = objects.get(base).and_then(Option::as_ref);
                Header::RefDelta { base_id: base.map_or(Sha1.null(), Object::id) }
            }
            _ => {
                pack.extend(body);
                continue;
            }
        };
        pack.extend(entry(header, body));
    }
    let hasher = Hasher::new(Sha1).unwrap();
    hasher.update(&pack);
    pack.extend(hasher.finish().unwrap().as_slice());
    pack
}

fn entry(header: Header, body: &[u8]) -> Vec<u8> {
    let mut entry = Vec::new();
    header.write_to(body.len() as u64, &mut entry).unwrap();
    entry.extend(sirocco::compress(Format::Zlib, Level::FASTEST, body));
    entry
}

/// The object that each part stands for, if it stands for one.
fn expected(parts: &[(u8, &[u8])]) -> Vec<Option<Object>> {
    let mut objects: Vec<Option<Object>> = vec![None; parts.len()];
    let object = |objects: &[Option<Object>], (code, body): (u8, &[u8])| match code & 7 {
        whole @ kind::COMMIT..=kind::TAG => {
            let kind = [Kind::Commit, Kind::Tree, Kind::Blob, Kind::Tag][usize::from(whole)];
            Some(Object { kind, data: body.into() })
        }
        kind::OFFSET_DELTA | kind::ID_DELTA => {
            let base = objects.get(usize::from(code >> 3))?.as_ref()?;
            Some(Object { kind: base.kind, data: patch(&base.data, body)? })
        }
        _ => None,
    };
    // A base may follow its delta.
    while let Some((index, found)) = (0..parts.len())
        .filter(|&index| objects[index].is_none())
        .find_map(|index| Some((index, object(&objects, parts[index])?)))
    {
        objects[index] = Some(found);
    }
    objects
}

/// Applies a delta as gitformat-pack(5) describes it.
fn patch(base: &[u8], delta: &[u8]) -> Option<Vec<u8>> {
    let mut bytes = delta.iter().copied();
    let mut size = || {
        let mut size = 0;
        for shift in (0..64).step_by(7) {
            let byte = bytes.next()?;
            size += u128::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return usize::try_from(size).ok();
            }
        }
        None
    };
    let (base_size, result_size, mut result) = (size()?, size()?, Vec::new());
    while let Some(instruction) = bytes.next() {
        if instruction == 0 || result.len() as u64 > memory::MAX_BYTES {
            return None;
        } else if instruction < 0x80 {
            (0..instruction).try_for_each(|_| bytes.next().map(|byte| result.push(byte)))?;
            continue;
        }
        let mut fields = [0; 8];
        for bit in (0..7).filter(|bit| instruction & 1 << bit != 0) {
            fields[bit] = bytes.next()?;
        }
        let fields = u64::from_le_bytes(fields);
        let (offset, length) = (fields as u32 as usize, (fields >> 32) as usize);
        result.extend(base.get(offset..offset + if length == 0 { 1 << 16 } else { length })?);
    }
    (base.len() == base_size && result.len() == result_size).then_some(result)
}
