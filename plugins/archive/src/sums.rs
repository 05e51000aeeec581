//! Checksum files, such as `SHA256SUMS`.

use cas_getter::http::Request;
use cas_getter::{Error, ErrorKind, Result, Url};

use crate::Checksum;

const MAX_SIZE: u64 = 16 << 20;

/// The checksum that the file at `list` gives for `file`.
pub(crate) fn look_up(list: &Url, file: &Url) -> Result<Checksum> {
    let text = Request::get(list)
        .send()
        .and_then(|response| response.error_for_status()?.bytes(MAX_SIZE))
        .map_err(|error| Error {
            message: format!("cannot read the checksum file: {}", error.message),
            ..error
        })?;
    let text = String::from_utf8_lossy(&text);
    let lines: Vec<_> =
        text.trim_start_matches('\u{feff}').lines().filter_map(parse_line).collect();
    let path = file.segments();
    if let Some(checksum) = by_tail(&lines, &path) {
        return Ok(checksum.clone());
    }
    // A file is often summed where it was built, such as in `dist/`, and published elsewhere.
    let name = path.last().map_or("", String::as_str);
    let mut namesakes = lines.iter().filter(|(listed, _)| listed.rsplit('/').next() == Some(name));
    let problem = match namesakes.next() {
        Some((_, first)) if namesakes.all(|(_, other)| other == first) => return Ok(first.clone()),
        Some(_) => "has lines that disagree",
        None => "has no line",
    };
    Err(ErrorKind::NotFound
        .error(format!("the checksum file {problem} for `{name}`"))
        .with_help("check the address after `checksum=file:`, or give the checksum itself"))
}

/// Of the lines whose name is a tail of `path`, the first with the longest one.
fn by_tail<'a>(lines: &'a [(&str, Checksum)], path: &[String]) -> Option<&'a Checksum> {
    let matches = lines.iter().rev().filter_map(|(name, checksum)| {
        let tail: Vec<_> =
            name.split('/').filter(|part| !matches!(*part, "" | "." | "..")).collect();
        let start = path.len().checked_sub(tail.len())?;
        (path[start..] == tail).then_some((tail.len(), checksum))
    });
    matches.max_by_key(|&(length, _)| length).map(|(_, checksum)| checksum)
}

/// A line's file name, which is empty if it has none, and its checksum.
fn parse_line(line: &str) -> Option<(&str, Checksum)> {
    let line = line.trim();
    gnu(line).or_else(|| bsd(line))
}

/// `hex  name`, where a `*` or `?` before the name tells how it was read, and `-` is standard input.
fn gnu(line: &str) -> Option<(&str, Checksum)> {
    let (hex, name) = line.split_once([' ', '\t']).unwrap_or((line, ""));
    let name = name.strip_prefix(['*', '?']).unwrap_or(name.trim_start());
    Some((if name == "-" { "" } else { name }, Checksum::guessed(hex)?))
}

/// `TYPE (name) = hex`
fn bsd(line: &str) -> Option<(&str, Checksum)> {
    let (algorithm, rest) = line.split_once('(')?;
    let (name, rest) = rest.rsplit_once(')')?;
    let hex = rest.trim_start().strip_prefix('=')?;
    Some((name, Checksum::typed(algorithm.trim_end(), hex.trim_start())?))
}
