//! A pack on disk, which can be read while it grows. A call to the host costs as much as copying
//! many kilobytes, so both directions are buffered.

use std::fs;
use std::io::{self, BufRead, Read, Seek, SeekFrom, Write};
use std::ops::Range;

use cas_getter::Result;

use crate::repo::disk;

const READ: usize = 64 << 10;
const WRITE: usize = 1 << 20;

/// How many pieces of [`READ`] bytes are kept. A walk jumps to and fro among a pack's trees.
const WINDOWS: usize = 64;

pub struct File {
    file: fs::File,
    name: String,
    /// How much is on disk. `tail` follows it.
    written: u64,
    tail: Vec<u8>,
    /// Each piece of the file has one place here. The last is for long reads, which so evict nothing.
    windows: Vec<Window>,
}

#[derive(Clone, Default)]
struct Window {
    start: u64,
    bytes: Vec<u8>,
}

impl File {
    pub fn open(name: &str) -> Result<Self> {
        Self::new(name, fs::File::options().read(true))
    }

    pub fn create(name: &str) -> Result<Self> {
        Self::new(name, fs::File::options().read(true).write(true).create(true).truncate(true))
    }

    fn new(name: &str, options: &fs::OpenOptions) -> Result<Self> {
        let file = options.open(disk::path(name)).map_err(disk::failed("open", name))?;
        let written = file.metadata().map_err(disk::failed("read", name))?.len();
        Ok(Self {
            file,
            name: name.into(),
            written,
            tail: Vec::new(),
            windows: vec![Window::default(); WINDOWS + 1],
        })
    }

    pub fn len(&self) -> u64 {
        self.written + self.tail.len() as u64
    }

    /// Appends in memory. Call [`Self::spill`] often enough to bound that.
    pub fn append(&mut self, bytes: &[u8]) {
        self.tail.extend_from_slice(bytes);
    }

    /// Writes what was appended, if that is worth a call.
    pub fn spill(&mut self) -> Result<()> {
        if self.tail.len() < WRITE { Ok(()) } else { self.flush() }
    }

    /// Appends, in bounded memory.
    pub fn write_piece(&mut self, bytes: &[u8]) -> Result<()> {
        self.append(bytes);
        self.spill()
    }

    pub fn flush(&mut self) -> Result<()> {
        write_at(&self.file, self.written, &self.tail)
            .map_err(disk::failed("write", &self.name))?;
        self.written = self.len();
        self.tail.clear();
        Ok(())
    }

    pub fn replace_header(&mut self, header: &[u8]) -> Result<()> {
        self.flush()?;
        self.windows.iter_mut().for_each(|window| window.bytes.clear());
        write_at(&self.file, 0, header).map_err(disk::failed("write", &self.name))
    }

    pub fn reader(&mut self, offset: u64) -> Reader<'_> {
        Reader { file: self, start: offset, offset }
    }

    /// Gives `each` the whole file, in pieces.
    pub fn stream(&mut self, each: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        self.stream_range(0..self.len(), each)
    }

    /// As [`Self::stream`], for the part of the file that lies in `range`.
    pub fn stream_range(
        &mut self,
        range: Range<u64>,
        mut each: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let mut reader = self.reader(range.start).take(range.end - range.start);
        while let piece @ [_, ..] = reader.fill_buf()? {
            let count = piece.len();
            each(piece)?;
            reader.consume(count);
        }
        Ok(())
    }

    /// Some of the bytes from `offset` on; none at the end.
    fn bytes_at(&mut self, offset: u64, is_long_read: bool) -> io::Result<&[u8]> {
        if let Some(skip) = offset.checked_sub(self.written) {
            return Ok(&self.tail[skip.min(self.tail.len() as u64) as usize..]);
        }
        let piece = offset / READ as u64;
        let place = if is_long_read { WINDOWS } else { piece as usize % WINDOWS };
        let Window { start, bytes } = &mut self.windows[place];
        if !(*start..*start + bytes.len() as u64).contains(&offset) {
            // Aligned, because a delta's base lies before it.
            *start = piece * READ as u64;
            bytes.resize((self.written - *start).min(READ as u64) as usize, 0);
            self.file.seek(SeekFrom::Start(*start))?;
            self.file.read_exact(bytes).inspect_err(|_| bytes.clear())?;
        }
        Ok(&bytes[(offset - *start) as usize..])
    }
}

fn write_at(mut file: &fs::File, offset: u64, bytes: &[u8]) -> io::Result<()> {
    file.seek(SeekFrom::Start(offset))?;
    file.write_all(bytes)
}

pub struct Reader<'a> {
    file: &'a mut File,
    start: u64,
    offset: u64,
}

impl BufRead for Reader<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.file.bytes_at(self.offset, self.offset - self.start > READ as u64)
    }

    fn consume(&mut self, count: usize) {
        self.offset += count as u64;
    }
}

impl Read for Reader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        super::read_buffered(self, buffer)
    }
}
