//! Taking in a pack in one pass: each entry is spooled, inflated, hashed and stored as it arrives.

use std::collections::HashMap;
use std::io::{BufRead, Read};

use cas_getter::Result;
use cas_getter::sink::{self, BlobWriter};
use gix_hash::ObjectId;
use gix_object::{CommitRefIter, Kind};
use gix_pack::data::header;

use super::digests::Digests;
use super::large::BULKY;
use super::objects::{Contents, LARGE, Location, Object, Objects, Pack};
use super::thin;
use crate::limits::{self, Limits};
use crate::pack::{self, Entry, Header, Index, Row, Spool, corrupt, delta, unreadable};

/// Adds the pack in `input` to `objects`, spooling it to `file`. With `digests`, its blobs also go to
/// the sink. Returns the commits in it whose parents are missing.
pub fn run(
    input: &mut dyn BufRead,
    file: pack::File,
    objects: &mut Objects,
    digests: Option<&mut Digests>,
    limits: Limits,
) -> Result<Vec<ObjectId>> {
    let spool = Spool::new(input, objects.hash)?;
    let pack = objects.packs.len();
    objects.packs.push(Pack { file, contents: Contents::Arriving(Default::default()) });
    let mut receiver = Receiver {
        spool,
        objects,
        pack,
        digests,
        limits,
        rows: Vec::new(),
        waiting: HashMap::new(),
        borrowed: Vec::new(),
        parents: Vec::new(),
    };
    for _ in 0..receiver.header()? {
        receiver.entry()?;
    }
    receiver.finish()
}

struct Receiver<'a> {
    spool: Spool<'a>,
    objects: &'a mut Objects,
    /// Which of the packs this is.
    pack: usize,
    digests: Option<&'a mut Digests>,
    limits: Limits,
    /// In pack order. The id is null until the entry is decoded.
    rows: Vec<Row>,
    /// The rows of deltas whose base is not yet decoded.
    waiting: HashMap<Base, Vec<usize>>,
    /// Bases that were found in older packs.
    borrowed: Vec<ObjectId>,
    /// Each commit, with each of its parents.
    parents: Vec<(ObjectId, ObjectId)>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Base {
    Row(usize),
    Id(ObjectId),
}

impl Receiver<'_> {
    /// Returns the number of entries.
    fn header(&mut self) -> Result<u32> {
        let mut bytes = [0; header::SIZE];
        self.spool
            .tap(&mut self.objects.packs[self.pack].file)
            .read_exact(&mut bytes)
            .map_err(unreadable)?;
        self.spool.take_crc();
        let (_, count) =
            header::decode(&bytes).map_err(|_| corrupt("it does not start like a pack"))?;
        Ok(count)
    }

    fn entry(&mut self) -> Result<()> {
        let Objects { hash, packs, inflater, .. } = &mut *self.objects;
        let file = &mut packs[self.pack].file;
        let (row, offset) = (self.rows.len(), file.len());
        let mut input = self.spool.tap(file);
        let Entry { header, decompressed_size: size, .. } =
            pack::read_entry(&mut input, offset, *hash)?;
        check_size(size, self.limits)?;

        if header == Header::Blob && size > LARGE {
            let hasher = pack::Hasher::for_object(*hash, Kind::Blob, size)?;
            let writer = self.digests.is_some().then(BlobWriter::new);
            inflater.stream(&mut input, size, |piece| {
                hasher.update(piece);
                writer.as_ref().map_or(Ok(()), |writer| writer.write(piece))
            })?;
            self.push_row(offset);
            self.accept_streamed(row, hasher.finish()?, writer)?;
            return self.wake(row);
        }

        let data = match header.is_delta() && size > BULKY {
            true => inflater.stream(&mut input, size, |_| Ok(())).map(|()| None)?,
            false => Some(inflater.read(&mut input, size)?),
        };
        self.push_row(offset);
        let base = match header {
            Header::OfsDelta { base_distance } => {
                Base::Row(self.row_before(offset, base_distance)?)
            }
            Header::RefDelta { base_id } => Base::Id(base_id),
            whole => {
                let (kind, data) = whole.as_kind().zip(data).expect("it is not a delta");
                self.accept(row, Object { kind, data: data.into() })?;
                return self.wake(row);
            }
        };
        match self.find(base) {
            Some(location) => self.apply(row, base, location, data).and_then(|()| self.wake(row)),
            None => {
                self.waiting.entry(base).or_default().push(row);
                Ok(())
            }
        }
    }

    fn push_row(&mut self, offset: u64) {
        self.rows.push(Row { id: self.objects.hash.null(), offset, crc: self.spool.take_crc() });
    }

    fn row_before(&self, offset: u64, distance: u64) -> Result<usize> {
        Header::verified_base_pack_offset(offset, distance)
            .and_then(|base| self.rows.binary_search_by_key(&base, |row| row.offset).ok())
            .ok_or_else(|| corrupt("a delta points between objects"))
    }

    fn location(&self, row: usize) -> Location {
        Location { pack: self.pack, offset: self.rows[row].offset }
    }

    /// Where a delta's base is, unless that is still to come.
    fn find(&mut self, base: Base) -> Option<Location> {
        match base {
            Base::Row(row) => (!self.rows[row].id.is_null()).then(|| self.location(row)),
            Base::Id(id) => {
                let location = self.objects.find(&id)?;
                self.borrowed.extend((location.pack != self.pack).then_some(id));
                Some(location)
            }
        }
    }

    /// The delta in `row`, unless it is larger than `most`.
    fn read_back(&mut self, row: usize, most: u64) -> Result<Option<Vec<u8>>> {
        let location = self.location(row);
        let entry = self.objects.entry(location)?;
        (entry.decompressed_size <= most)
            .then(|| self.objects.inflate(location, &entry))
            .transpose()
    }

    /// Decodes the delta in `row`, whose base is `at`. A bulky one is not at hand as `delta`.
    fn apply(
        &mut self,
        row: usize,
        base: Base,
        at: Location,
        delta: Option<Vec<u8>>,
    ) -> Result<()> {
        let sizes = delta.as_deref().and_then(delta::sizes).unwrap_or_default();
        check_size(sizes.result, self.limits)?;
        let is_bulky = delta.is_none() || sizes.base.max(sizes.result) > BULKY;
        if is_bulky && self.objects.kind(at)? == Kind::Blob {
            return self.apply_on_disk(row);
        }
        let delta = match delta {
            Some(delta) => delta,
            None => self.read_back(row, u64::MAX)?.unwrap_or_default(),
        };
        let Object { kind, data } = match base {
            Base::Row(_) => self.objects.decode(at)?,
            Base::Id(id) => self.objects.read(&id)?,
        };
        self.accept(row, Object { kind, data: delta::apply(&data, &delta)?.into() })
    }

    fn apply_on_disk(&mut self, row: usize) -> Result<()> {
        let (writer, limits) = (self.digests.is_some().then(BlobWriter::new), self.limits);
        let id = self.objects.with_unpacked(self.location(row), |objects, blob| {
            check_size(blob.len(), limits)?;
            let write = |piece: &[u8]| writer.as_ref().map_or(Ok(()), |writer| writer.write(piece));
            pack::blob_id(objects.hash, blob, write)
        })?;
        self.accept_streamed(row, id, writer)
    }

    fn accept_streamed(
        &mut self,
        row: usize,
        id: ObjectId,
        writer: Option<BlobWriter>,
    ) -> Result<()> {
        if let Some((digests, writer)) = self.digests.as_mut().zip(writer) {
            digests.insert(id, BlobWriter::finish(writer)?);
        }
        self.name(row, id);
        Ok(())
    }

    fn accept(&mut self, row: usize, object: Object) -> Result<()> {
        let id = pack::object_id(self.objects.hash, object.kind, &object.data)?;
        match (object.kind, &mut self.digests) {
            (Kind::Blob, Some(digests)) => digests.insert(id, sink::put(&object.data)?),
            (Kind::Commit, _) => {
                let parents =
                    CommitRefIter::from_bytes(&object.data, self.objects.hash).parent_ids();
                self.parents.extend(parents.map(|parent| (id, parent)));
            }
            _ => {}
        }
        self.objects.cache.insert(self.location(row), &object);
        self.name(row, id);
        Ok(())
    }

    fn name(&mut self, row: usize, id: ObjectId) {
        self.rows[row].id = id;
        if let Contents::Arriving(offsets) = &mut self.objects.packs[self.pack].contents {
            offsets.entry(id).or_insert(self.rows[row].offset);
        }
    }

    /// Decodes the deltas that waited for `row`, and those that waited for them.
    fn wake(&mut self, row: usize) -> Result<()> {
        if self.waiting.is_empty() {
            return Ok(());
        }
        let mut decoded = vec![row];
        while let Some(base_row) = decoded.pop() {
            let names = [Base::Row(base_row), Base::Id(self.rows[base_row].id)];
            for row in names.map(|name| self.waiting.remove(&name)).into_iter().flatten().flatten()
            {
                let delta = self.read_back(row, BULKY)?;
                self.apply(row, Base::Row(base_row), self.location(base_row), delta)?;
                decoded.push(row);
            }
        }
        Ok(())
    }

    fn finish(mut self) -> Result<Vec<ObjectId>> {
        let checksum = self.spool.finish(self.objects.hash)?;
        // Offsets point only backwards, so whatever still waits is held up by a missing id.
        if let Some(Base::Id(id)) = self.waiting.keys().find(|base| matches!(base, Base::Id(_))) {
            return Err(self.objects.missing(id));
        }
        let thickened = thin::complete(self.objects, self.borrowed, &mut self.rows)?;
        let checksum = thickened.unwrap_or(checksum);

        let pack = &mut self.objects.packs[self.pack];
        pack.file.append(checksum.as_slice());
        pack.file.flush()?;
        pack.contents = Contents::Indexed(Index::build(self.rows, checksum)?);
        let orphans = self.parents.into_iter().filter(|(_, parent)| !self.objects.contains(parent));
        Ok(orphans.map(|(commit, _)| commit).collect())
    }
}

fn check_size(size: u64, limits: Limits) -> Result<()> {
    if size > limits.bytes {
        let message =
            format!("an object of {size} bytes is past the limit of {} bytes", limits.bytes);
        return Err(limits::exceeded("bytes", message));
    }
    Ok(())
}
