//! Taking in a pack in one pass: each entry is spooled, inflated, hashed and stored as it arrives.

use std::collections::HashMap;
use std::io::{BufRead, Read};

use cas_getter::Result;
use cas_getter::sink::{self, BlobWriter};
use gix_hash::ObjectId;
use gix_object::{CommitRefIter, Kind};
use gix_pack::data::header;

use super::digests::Digests;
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

#[derive(PartialEq, Eq, Hash)]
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
            let id = hasher.finish()?;
            if let Some((digests, writer)) = self.digests.as_mut().zip(writer) {
                digests.insert(id, BlobWriter::finish(writer)?);
            }
            self.push_row(offset);
            self.name(row, id);
            return self.wake(row);
        }

        let data = inflater.read(&mut input, size)?;
        self.push_row(offset);
        let base = match header {
            Header::OfsDelta { base_distance } => {
                Base::Row(self.row_before(offset, base_distance)?)
            }
            Header::RefDelta { base_id } => Base::Id(base_id),
            whole => {
                let kind = whole.as_kind().expect("it is not a delta");
                self.accept(row, Object { kind, data: data.into() })?;
                return self.wake(row);
            }
        };
        match self.load(&base)? {
            Some(base) => self.apply(row, &base, &data).and_then(|()| self.wake(row)),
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

    /// A delta's base, unless that is still to come.
    fn load(&mut self, base: &Base) -> Result<Option<Object>> {
        match *base {
            Base::Row(row) if self.rows[row].id.is_null() => Ok(None),
            Base::Row(row) => self.objects.decode(self.location(row)).map(Some),
            Base::Id(id) => {
                let Some(location) = self.objects.find(&id) else { return Ok(None) };
                self.borrowed.extend((location.pack != self.pack).then_some(id));
                self.objects.read(&id).map(Some)
            }
        }
    }

    fn apply(&mut self, row: usize, base: &Object, delta: &[u8]) -> Result<()> {
        check_size(delta::result_size(delta).unwrap_or_default(), self.limits)?;
        self.accept(row, Object { kind: base.kind, data: delta::apply(&base.data, delta)?.into() })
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
                let base = self.objects.decode(self.location(base_row))?;
                let entry = self.objects.entry(self.location(row))?;
                let delta = self.objects.inflate(self.location(row), &entry)?;
                self.apply(row, &base, &delta)?;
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
