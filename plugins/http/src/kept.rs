//! The last body from a URL, kept so that other parameters on it need no second download.
//!
//! It is one file, published by rename: the validator on a line, the body, and a CRC-32 of both.
//! Nothing is synced, so the CRC is what shows a file that a power cut tore.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use cas_archive::Tee;
use cas_getter::{Error, ErrorKind, Result, STATE_DIR};
use crc32fast::Hasher;

use crate::validator::Validator;

/// The largest body that is kept.
pub const MAX_SIZE: u64 = 256 << 20;

/// More than the first line can be long.
const MAX_LINE: u64 = 1024;

const CRC: u64 = 4;
const BUFFER: usize = 256 << 10;

/// A body that an earlier fetch left.
pub struct Kept {
    pub validator: Option<Validator>,
    file: BufReader<File>,
    start: u64,
    /// Known once the CRC has been checked.
    length: Option<u64>,
}

impl Kept {
    pub fn open() -> Option<Self> {
        let mut file = BufReader::with_capacity(BUFFER, File::open(published()).ok()?);
        let mut line = String::new();
        let start = file.by_ref().take(MAX_LINE).read_line(&mut line).ok()? as u64;
        Some(Self {
            validator: Validator::parse(line.strip_suffix('\n')?),
            file,
            start,
            length: None,
        })
    }

    /// The body from its start, provided that it is whole.
    pub fn body(&mut self) -> Result<impl Read> {
        let length = match self.length {
            Some(length) => length,
            None => self.check().map_err(damaged)?,
        };
        self.length = Some(length);
        self.file.seek(SeekFrom::Start(self.start)).map_err(damaged)?;
        Ok(self.file.by_ref().take(length))
    }

    fn check(&mut self) -> io::Result<u64> {
        let size = self.file.seek(SeekFrom::End(0))?;
        let length = size.checked_sub(self.start + CRC).ok_or(io::ErrorKind::UnexpectedEof)?;
        self.file.rewind()?;
        let mut hasher = Hasher::new();
        let mut covered =
            Tee::new(self.file.by_ref().take(size - CRC), |bytes| hasher.update(bytes));
        io::copy(&mut covered, &mut io::sink())?;
        let mut written = [0; CRC as usize];
        self.file.read_exact(&mut written)?;
        if written != hasher.finalize().to_le_bytes() {
            return Err(io::Error::other("its content has changed"));
        }
        Ok(length)
    }
}

/// Writes a body down as it arrives. Keeping it is a saving only, so any failure just gives up.
pub struct Keeper {
    file: Option<File>,
    hasher: Hasher,
    room: u64,
}

impl Keeper {
    /// Starts on a body, which is kept if it has at most `room` bytes.
    pub fn new(validator: Option<&Validator>, length: Option<u64>, room: u64) -> Self {
        let line = format!("{}\n", validator.map(Validator::to_string).unwrap_or_default());
        let fits = length.is_none_or(|length| length <= room);
        let mut keeper = Self {
            file: fits.then(|| File::create(partial()).ok()).flatten(),
            hasher: Hasher::new(),
            room: room + line.len() as u64,
        };
        keeper.write(line.as_bytes());
        keeper
    }

    pub fn write(&mut self, bytes: &[u8]) {
        let Some(file) = &mut self.file else { return };
        match self.room.checked_sub(bytes.len() as u64) {
            Some(room) if file.write_all(bytes).is_ok() => {
                self.room = room;
                self.hasher.update(bytes);
            }
            _ => self.discard(),
        }
    }

    /// Call this only for a body that was whole and good.
    pub fn publish(mut self) {
        // Renaming onto an existing file would make ext4 flush the new one first.
        let _ = fs::remove_file(published());
        let crc = self.hasher.clone().finalize().to_le_bytes();
        if self.file.take().is_some_and(|mut file| file.write_all(&crc).is_ok()) {
            let _ = fs::rename(partial(), published());
        }
    }

    fn discard(&mut self) {
        self.file = None;
        let _ = fs::remove_file(partial());
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        self.discard();
    }
}

fn published() -> PathBuf {
    Path::new(STATE_DIR).join("body")
}

/// The host's gc clears files named `.tmp-*`, which a killed fetch leaves.
fn partial() -> PathBuf {
    Path::new(STATE_DIR).join(".tmp-body")
}

fn damaged(error: io::Error) -> Error {
    ErrorKind::DamagedState.error(format!("the kept download is damaged: {error}"))
}
