//! Blobs that are too large to patch in memory, and so are patched from one file to another.

use cas_getter::Result;
use gix_object::Kind;

use super::disk;
use super::objects::{Location, Objects, as_damage};
use crate::pack::{self, Entry, delta};

/// A delta is applied on disk if it, its base or its result is larger than this.
pub const BULKY: u64 = 16 << 20;

/// A file that goes when this is dropped, or else when the repository is next opened.
pub(super) struct Scratch {
    pub file: pack::File,
    name: String,
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = disk::remove(&self.name);
    }
}

impl Objects {
    /// The kind of the object at `location`, which for a delta is that of its base.
    pub(super) fn kind(&mut self, mut location: Location) -> Result<Kind> {
        let mut depth = 0;
        loop {
            let header = self.entry(location)?.header;
            match header.as_kind() {
                Some(kind) => return Ok(kind),
                None => location = self.base(location, header, depth)?,
            }
            depth += 1;
        }
    }

    /// Gives `work` a file with the content of the blob at `location`. The file is kept until the
    /// next call, so that a chain of deltas takes linear time.
    pub(super) fn with_unpacked<T>(
        &mut self,
        location: Location,
        work: impl FnOnce(&mut Self, &mut pack::File) -> Result<T>,
    ) -> Result<T> {
        let mut blob = self.unpack(location)?;
        let outcome = work(self, &mut blob.file);
        self.unpacked = Some((location, blob));
        outcome
    }

    fn unpack(&mut self, mut location: Location) -> Result<Scratch> {
        let mut deltas = Vec::new();
        let mut blob = loop {
            if let Some((_, blob)) = self.unpacked.take_if(|(kept, _)| *kept == location) {
                break blob;
            }
            let entry = self.entry(location)?;
            if entry.header.is_base() {
                self.unpacked = None;
                break self.inflate_to_disk(location, &entry)?;
            }
            let base = self.base(location, entry.header, deltas.len())?;
            deltas.push((location, entry));
            location = base;
        };
        for (location, entry) in deltas.into_iter().rev() {
            let (mut delta, mut result) =
                (self.inflate_to_disk(location, &entry)?, self.scratch()?);
            let write = |piece: &[u8]| result.file.write_piece(piece);
            delta::stream(&mut blob.file, delta.file.reader(0), write)?;
            blob = result;
        }
        Ok(blob)
    }

    fn inflate_to_disk(&mut self, location: Location, entry: &Entry) -> Result<Scratch> {
        let mut scratch = self.scratch()?;
        let mut input = self.packs[location.pack].file.reader(entry.data_offset);
        let write = |piece: &[u8]| scratch.file.write_piece(piece);
        self.inflater.stream(&mut input, entry.decompressed_size, write).map_err(as_damage)?;
        Ok(scratch)
    }

    fn scratch(&mut self) -> Result<Scratch> {
        self.scratches += 1;
        let name = format!("{}/.tmp-blob-{}", self.scope.path(super::PACKS), self.scratches);
        Ok(Scratch { file: pack::File::create(&name)?, name })
    }
}
