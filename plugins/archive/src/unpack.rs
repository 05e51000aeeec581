//! From a stream of bytes to a tree, and whose fault it is when that fails.

use std::fmt::Display;
use std::io::{self, BufRead, BufReader, Read};

use cas_getter::sink::{Digest, Tree};
use cas_getter::{Error, ErrorKind, Result};

use crate::compression::Decoder;
use crate::entries::unsupported;
use crate::member::{self, cut_short};
use crate::watched::{End, Watched};
use crate::{Compression, Format, Limits, tar, zip};

/// Decoders are fastest on long runs, and tar asks for 512 bytes at a time.
const BUFFER: usize = 128 << 10;

/// How much of a stream is enough to tell its format, or a web page.
const HEAD: u64 = 1024;

/// What else a tar may be compressed with, by its first bytes.
const FOREIGN: [(&[u8], &str); 5] = [
    (b"\x1f\x9d", "compress"),
    (b"\x04\x22\x4d\x18", "lz4"),
    (b"LZIP", "lzip"),
    (b"\x5d\0\0", "lzma"),
    (b"\x89LZO", "lzop"),
];

/// Adds all that an archive holds to `tree`. On success, `input` has been read to its end.
///
/// Tar formats stream, and as in GNU tar it is the content that tells their compression. A zip is
/// spooled through the state directory, so this is for `fetch` only. Entries named `.git` are left
/// out with a warning. An error from `input` is returned as it is, unless it is a connection that
/// broke after the archive's end.
pub fn unpack(format: Format, input: impl Read, limits: Limits, tree: &mut Tree) -> Result<()> {
    decode(&format, &mut limits.meter(input), |head, input| {
        let end = match format {
            Format::Zip => zip::unpack(input, limits, tree)?,
            Format::Tar(named) => unpack_tar(compression_of(head, named)?, input, limits, tree)?,
        };
        Ok(((), end))
    })
}

/// Stores the content of one compressed file. On success, `input` has been read to its end.
pub fn decompress(
    compression: Compression,
    mut input: impl Read,
    tree: &mut Tree,
) -> Result<Digest> {
    decode(&compression, &mut input, |_, input| {
        let mut decoder = Decoder::new(compression, input).map_err(malformed)?;
        let digest = tree.store(&mut decoder)?;
        // Of many members, none says that it is the last.
        let end = if decoder.members() == 1 { End::Marked } else { End::Unmarked };
        match skip_rest(input)? {
            0 => Ok((digest, end)),
            _ => Err(stray_bytes()),
        }
    })
}

pub(crate) fn malformed(error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::Unsupported => unsupported(format_args!("it uses an option ({error})")),
        _ => Error::from_io(error, ErrorKind::Malformed),
    }
}

/// Servers and proxies decompress a file, or compress it, and leave its name.
fn compression_of(head: &[u8], named: Option<Compression>) -> Result<Option<Compression>> {
    if member::is_header(head) {
        return Ok(None);
    }
    match FOREIGN.iter().find(|(magic, _)| head.starts_with(magic)) {
        Some((_, tool)) => Err(unsupported(format_args!("it is compressed with {tool}"))),
        None => Ok(Compression::of_content(head).or(named)),
    }
}

fn unpack_tar(
    compression: Option<Compression>,
    input: &mut dyn BufRead,
    limits: Limits,
    tree: &mut Tree,
) -> Result<End> {
    let Some(compression) = compression else {
        return match tar::unpack(input, limits, tree)? {
            End::Marked => Ok(End::Marked),
            End::Unmarked => Err(cut_short()),
        };
    };
    let decoder = Decoder::new(compression, input).map_err(malformed)?;
    let end = tar::unpack(&mut BufReader::with_capacity(BUFFER, decoder), limits, tree)?;
    // Some writers leave the end unmarked. Then only the stream's own trailer shows that nothing is
    // missing, and what follows it could be a damaged member.
    match (end, skip_rest(input)?) {
        (End::Unmarked, 1..) => Err(stray_bytes()),
        _ => Ok(end),
    }
}

fn skip_rest(input: &mut dyn BufRead) -> Result<u64> {
    Ok(io::copy(input, &mut io::sink())?)
}

fn stray_bytes() -> Error {
    ErrorKind::Malformed.error("other bytes follow the compressed stream")
}

/// `work` gets the first bytes of the input, and all of it.
fn decode<T>(
    format: &dyn Display,
    input: &mut dyn Read,
    work: impl FnOnce(&[u8], &mut dyn BufRead) -> Result<(T, End)>,
) -> Result<T> {
    let (mut input, mut head) = (Watched::new(input), Vec::new());
    input.by_ref().take(HEAD).read_to_end(&mut head)?;
    let result = work(&head, &mut BufReader::with_capacity(BUFFER, head.chain(&mut input)));
    input.finish(result.as_ref().map_or(End::Unmarked, |&(_, end)| end))?;
    match result {
        Ok((output, _)) => Ok(output),
        Err(error) if error.kind == ErrorKind::Malformed => Err(explain(format, &head, &error)),
        Err(error) => Err(error),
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
