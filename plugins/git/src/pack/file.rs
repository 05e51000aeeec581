//! A pack on disk, which can be read while it grows. A call to the host costs as much as copying
//! many kilobytes, so both directions are buffered.

use std::fs;
use std::io::{self, BufRead, Read, Seek, SeekFrom, Write};

use cas_getter::Result;

use crate::repo::disk;

const READ: usize = 64 << 10;
const WRITE: usize = 1 << 20;

pub struct File {
    file: fs::File,
    name: String,
    /// How much is on disk. `tail` follows it.
    written: u64,
    tail: Vec<u8>,
    /// The last piece that was read, and where it starts.
    window: Vec<u8>,
    window_start: u64,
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
            window: Vec::new(),
            window_start: 0,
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

    pub fn flush(&mut self) -> Result<()> {
        write_at(&self.file, self.written, &self.tail)
            .map_err(disk::failed("write", &self.name))?;
        self.written = self.len();
        self.tail.clear();
        Ok(())
    }

    pub fn replace_header(&mut self, header: &[u8]) -> Result<()> {
        self.flush()?;
        self.window.clear();
        write_at(&self.file, 0, header).map_err(disk::failed("write", &self.name))
    }

    pub fn reader(&mut self, offset: u64) -> Reader<'_> {
        Reader { file: self, offset }
    }

    /// Some of the bytes from `offset` on; none at the end.
    fn bytes_at(&mut self, offset: u64) -> io::Result<&[u8]> {
        if let Some(skip) = offset.checked_sub(self.written) {
            return Ok(&self.tail[skip.min(self.tail.len() as u64) as usize..]);
        }
        if !(self.window_start..self.window_start + self.window.len() as u64).contains(&offset) {
            // Aligned, because a delta's base lies before it.
            self.window_start = offset - offset % READ as u64;
            self.window.resize((self.written - self.window_start).min(READ as u64) as usize, 0);
            self.file.seek(SeekFrom::Start(self.window_start))?;
            self.file.read_exact(&mut self.window)?;
        }
        Ok(&self.window[(offset - self.window_start) as usize..])
    }
}

fn write_at(mut file: &fs::File, offset: u64, bytes: &[u8]) -> io::Result<()> {
    file.seek(SeekFrom::Start(offset))?;
    file.write_all(bytes)
}

pub struct Reader<'a> {
    file: &'a mut File,
    offset: u64,
}

impl BufRead for Reader<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.file.bytes_at(self.offset)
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
