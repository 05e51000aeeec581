//! The getter for a local file or archive. The host reads a local directory itself.

use std::io::BufRead;

use cas_archive::{Download, Tee};
use cas_getter::pipe::Pipe;
use cas_getter::{Answer, Getter, Keys, Manifest, Result, Revision, Source};

/// Serves `file://` sources that are not directories.
pub struct File;

cas_getter::export!(File);

impl Getter for File {
    fn describe() -> Manifest {
        // The origins and credentials are for `checksum=file:URL`.
        Manifest::new("file", env!("CARGO_PKG_VERSION"), &["file"])
            .with_services(&["read-file"])
            .with_origins(&["*"])
            .with_credentials(&["netrc"])
    }

    fn key(source: &Source, revision: Option<&Revision>) -> Result<Keys> {
        Ok(Download::parse(source)?.keys(revision.map(|revision| revision.id.as_str())))
    }

    /// Hashing costs far less than unpacking, and unlike a time stamp it cannot miss an edit.
    fn probe(source: &Source, _last: Option<&Revision>) -> Result<Answer> {
        if let Some(listed) = Download::parse(source)?.listed()? {
            return Ok(Answer::Revision(listed));
        }
        let mut file = open()?;
        let mut hasher = blake3::Hasher::new();
        while let bytes @ [_, ..] = file.fill_buf()? {
            let count = bytes.len();
            hasher.update(bytes);
            file.consume(count);
        }
        file.finish()?;
        Ok(content(&hasher))
    }

    fn fetch(source: &Source, revision: Option<&Revision>) -> Result<Answer> {
        let download = Download::parse(source)?;
        let checksum = download.checksum(revision)?;
        let mut file = open()?;
        // The file may have changed since the probe.
        let mut hasher = blake3::Hasher::new();
        let hashed = Tee::new(&mut file, |bytes| _ = hasher.update(bytes));
        download.receive(hashed, checksum.as_ref())?;
        file.finish()?;
        Ok(match checksum {
            Some(checksum) => Answer::Revision(Revision::new(checksum.to_string())),
            None => content(&hasher),
        })
    }
}

fn open() -> Result<Pipe> {
    Pipe::connect("read-file", &[])
}

fn content(hasher: &blake3::Hasher) -> Answer {
    Answer::Revision(Revision::new(format!("blake3:{}", hasher.finalize())))
}
