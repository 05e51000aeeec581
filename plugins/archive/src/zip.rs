//! Zip archives. Modes and links are listed only at the end, so the whole file is spooled first.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};

use cas_getter::sink::{Content, Tree};
use cas_getter::{Error, ErrorKind, Result, state_dir};
use zip::read::ZipFileEntry;
use zip::result::ZipError;
use zip::{CompressionMethod, System, ZipArchive};

use crate::Limits;
use crate::entries::{self, Names, refuse, show, unsupported};
use crate::unpack::malformed;
use crate::watched::End;

/// Linux's `PATH_MAX`.
const LINK_TARGET: u64 = 4096;

const UNIX_KIND: u32 = 0o170_000;
const UNIX_DIRECTORY: u32 = 0o040_000;
const DOS_DIRECTORY: u32 = 0x10;

pub(crate) fn unpack(input: &mut dyn BufRead, limits: Limits, tree: &mut Tree) -> Result<End> {
    let mut archive = ZipArchive::new(Spool::fill(input, limits)?).map_err(invalid)?;
    let listing = archive.metadata();
    limits.check_files(listing.len() as u64)?;
    let listed = || (0..listing.len()).map(|index| listing.entry(index).map_err(invalid));
    let mut bytes = 0u64;
    for entry in listed() {
        let entry = entry?;
        if entry.encrypted() {
            return Err(refuse(entry.name_raw(), "is encrypted"));
        }
        bytes = bytes.saturating_add(entry.size());
    }
    limits.check_bytes(bytes)?;

    let goes_by_attributes = goes_by_attributes(listed)?;
    let mut names = Names::new(limits);
    for (index, entry) in listed().enumerate() {
        let entry = entry?;
        let name = name(&entry)?;
        let Some(path) = names.place(&name)? else { continue };
        let content = if name.ends_with(b"/") || goes_by_attributes && has_directory_bit(&entry) {
            Content::Directory
        } else {
            check_method(&entry)?;
            content(&entry, archive.by_index(index).map_err(invalid)?, tree)?
        };
        tree.add(path, content)?;
    }
    // What seems to be a zip behind a prefix may be one that is stored in a longer zip.
    Ok(if archive.offset() == 0 { End::Marked } else { End::Unmarked })
}

/// Whether the archive's writer marks directories by their attributes, and not by a final slash.
/// unzip takes such an entry for an empty file, so that reading stands unless others lie beneath.
fn goes_by_attributes<'a, I>(listed: impl Fn() -> I) -> Result<bool>
where
    I: Iterator<Item = Result<ZipFileEntry<'a>>>,
{
    let mut marked = HashSet::new();
    for entry in listed() {
        let entry = entry?;
        if has_directory_bit(&entry) && !entry.is_dir() {
            marked.insert(name(&entry)?);
        }
    }
    for entry in listed().take_while(|_| !marked.is_empty()) {
        let name = name(&entry?)?;
        if (0..name.len()).any(|end| name[end] == b'/' && marked.contains(&name[..end])) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn has_directory_bit(entry: &ZipFileEntry<'_>) -> bool {
    let attributes = entry.external_attributes();
    let is_marked =
        (attributes >> 16) & UNIX_KIND == UNIX_DIRECTORY || attributes & DOS_DIRECTORY != 0;
    is_marked && entry.size() == 0
}

/// Windows tools write names in code page 437, and some put backslashes between them.
fn name(entry: &ZipFileEntry<'_>) -> Result<Vec<u8>> {
    let raw = entry.name_raw();
    if entry.system() == System::Unix {
        return Ok(raw.into());
    }
    let name = entry.name().map_err(invalid)?;
    Ok(if name.contains('/') { name.into_owned() } else { name.replace('\\', "/") }.into())
}

fn check_method(entry: &ZipFileEntry<'_>) -> Result<()> {
    #[allow(deprecated, reason = "nothing else gives the method's number")]
    let CompressionMethod::Unsupported(method) = entry.compression() else { return Ok(()) };
    let name = show(entry.name_raw());
    Err(unsupported(format_args!("the entry {name} is packed with zip method {method}")))
}

fn content(entry: &ZipFileEntry<'_>, data: impl Read, tree: &mut Tree) -> Result<Content> {
    if entry.is_symlink() {
        let mut target = Vec::new();
        if data.take(LINK_TARGET).read_to_end(&mut target).map_err(malformed)? as u64 == LINK_TARGET
        {
            return Err(refuse(entry.name_raw(), "is a link whose target is too long"));
        }
        return Ok(Content::Symlink(target));
    }
    let digest = tree.store(data)?;
    let executable = entry.unix_mode().is_some_and(entries::is_executable);
    Ok(if executable { Content::Executable(digest) } else { Content::File(digest) })
}

fn invalid(error: ZipError) -> Error {
    match error {
        ZipError::Io(error) => malformed(error),
        ZipError::InvalidArchive(reason) => ErrorKind::Malformed.error(reason),
        ZipError::UnsupportedArchive(reason) => {
            unsupported(format_args!("the zip uses a feature ({reason})"))
        }
        other => ErrorKind::Malformed.error(other.to_string()),
    }
}

/// The archive on disk. The zip crate seeks twice for each entry, mostly to where it already is,
/// and a plain `BufReader` would drop its buffer each time.
struct Spool {
    file: BufReader<File>,
    position: u64,
}

impl Spool {
    fn fill(input: &mut dyn BufRead, limits: Limits) -> Result<Self> {
        let failed = |error| ErrorKind::Other.error(format!("cannot spool the archive: {error}"));
        let path = state_dir().join("spool");
        let mut options = File::options();
        options.read(true).write(true).create(true).truncate(true);
        let mut file = options.open(&path).map_err(failed)?;
        // Without a name, its space comes back however this call ends.
        fs::remove_file(&path).map_err(failed)?;
        let mut position = 0;
        loop {
            let bytes = input.fill_buf()?;
            let count = bytes.len();
            if count == 0 {
                return Ok(Self { file: BufReader::with_capacity(64 << 10, file), position });
            }
            position += count as u64;
            limits.check_bytes(position)?;
            file.write_all(bytes).map_err(failed)?;
            input.consume(count);
        }
    }
}

impl Read for Spool {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read(buffer)?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for Spool {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let step = match to {
            SeekFrom::Start(offset) => offset.checked_signed_diff(self.position),
            SeekFrom::Current(step) => Some(step),
            SeekFrom::End(_) => None,
        };
        self.position = match step {
            Some(step) => {
                self.file.seek_relative(step)?;
                self.position.wrapping_add_signed(step)
            }
            None => self.file.seek(to)?,
        };
        Ok(self.position)
    }
}
