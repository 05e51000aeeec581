//! From a stream of bytes to a tree, and whose fault it is when that fails.

use std::fmt::Display;
use std::io::{self, BufRead, BufReader, Read};

use cas_getter::sink::{Digest, Tree};
use cas_getter::{Error, ErrorKind, Result};

use crate::compression::Decoder;
use crate::member::{End, cut_short};
use crate::{Compression, Format, Limits, tar, zip};

/// Decoders are fastest on long runs, and tar asks for 512 bytes at a time.
const BUFFER: usize = 128 << 10;

/// How much of a stream is enough to tell a web page.
const HEAD: u64 = 1024;

/// Adds all that an archive holds to `tree`. On success, `input` has been read to its end.
///
/// Tar formats stream. A zip is spooled through the state directory, so this is for `fetch` only.
/// Entries named `.git` are left out with a warning. An error from `input` is returned as it is.
pub fn unpack(format: Format, input: impl Read, limits: Limits, tree: &mut Tree) -> Result<()> {
    decode(&format, &mut limits.meter(input), |input| match format {
        Format::Zip => zip::unpack(input, limits, tree),
        Format::Tar(None) => match tar::unpack(input, limits, tree)? {
            End::Marked => Ok(()),
            End::Unmarked => Err(cut_short()),
        },
        // Some writers leave the end unmarked, and here the trailer shows that nothing is missing.
        Format::Tar(Some(compression)) => {
            let decoder = Decoder::new(compression, input).map_err(malformed)?;
            tar::unpack(&mut BufReader::with_capacity(BUFFER, decoder), limits, tree).map(drop)
        }
    })
}

/// Stores the content of one compressed file. On success, `input` has been read to its end.
pub fn decompress(
    compression: Compression,
    mut input: impl Read,
    tree: &mut Tree,
) -> Result<Digest> {
    decode(&compression, &mut input, |input| {
        tree.store(Decoder::new(compression, input).map_err(malformed)?)
    })
}

pub(crate) fn malformed(error: io::Error) -> Error {
    Error::from_io(error, ErrorKind::Malformed)
}

fn decode<T>(
    format: &dyn Display,
    input: &mut dyn Read,
    work: impl FnOnce(&mut dyn BufRead) -> Result<T>,
) -> Result<T> {
    let mut head = Vec::new();
    input.take(HEAD).read_to_end(&mut head)?;
    let mut watched = Watched { input, failure: None };
    let result = work(&mut BufReader::with_capacity(BUFFER, head.chain(&mut watched)));
    match (watched.failure, result) {
        (Some(failure), _) => Err(failure),
        (_, Err(error)) if error.kind == ErrorKind::Malformed => {
            Err(explain(format, &head, &error))
        }
        (_, result) => result,
    }
}

fn explain(format: &dyn Display, head: &[u8], error: &Error) -> Error {
    if is_web_page(head) {
        return ErrorKind::Unauthorized
            .error(format!("got a web page, probably a login, in place of a {format} file"))
            .with_help(
                "give a login for this server, such as one in ~/.netrc, or check the address",
            );
    }
    ErrorKind::Malformed
        .error(format!("not a valid {format} file: {}", error.message))
        .with_help("check that it was published whole")
}

fn is_web_page(head: &[u8]) -> bool {
    let text = String::from_utf8_lossy(head).to_ascii_lowercase();
    text.trim_start_matches('\u{feff}').trim_start().starts_with('<')
        && ["<!doctype html", "<html", "<head", "<body"].iter().any(|tag| text.contains(tag))
}

/// Remembers a failure of the input itself. Some decoders turn it into one of their own, and a
/// broken connection would pass for a broken archive.
struct Watched<'a> {
    input: &'a mut dyn Read,
    failure: Option<Error>,
}

impl Read for Watched<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let result = self.input.read(buffer);
        result.map_err(|error| self.failure.get_or_insert(error.into()).clone().into())
    }
}
