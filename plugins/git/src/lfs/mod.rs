//! Git LFS: the content behind pointers, through the batch API.

mod batch;
mod pointer;

use std::io::BufRead;

use bstr::BStr;
use cas_getter::http::Request;
use cas_getter::sink::{self, BlobWriter, Digest};
use cas_getter::{Error, ErrorKind, Result, Url, report};
use gix_hash::{Kind, ObjectId};

use self::batch::{Answer, Link, unsupported};
pub use self::pointer::Pointer;
use crate::pack;
use crate::repo::Digests;

/// How many objects one request asks about, as in git-lfs.
const BATCH: usize = 100;

const WITHOUT_LFS: &str = "add `lfs=false` to the address to get the pointer files instead";

/// A file whose content is wanted.
pub struct File<'a> {
    /// What to note its digest under.
    pub key: ObjectId,
    pub path: &'a BStr,
    pub pointer: Pointer,
}

/// Gives the sink the content of `files`. `config` is the commit's `.lfsconfig`.
pub fn download(
    remote: &Url,
    config: Option<&gix_config::File>,
    files: Vec<File>,
    digests: &mut Digests,
) -> Result<()> {
    if let Some(File { path, .. }) = files.iter().find(|file| file.pointer.has_extensions) {
        return Err(unsupported(format!(
            "`{path}` needs a Git LFS extension, which cannot be run"
        )));
    }
    let (empty, files): (Vec<_>, Vec<_>) =
        files.into_iter().partition(|file| file.pointer.size == 0);
    for file in empty {
        digests.insert(file.key, sink::put(&[])?);
    }

    let mut progress = Progress {
        done: 0,
        total: files.iter().fold(0, |sum, file| file.pointer.size.saturating_add(sum)),
    };
    for files in files.chunks(BATCH) {
        // Asked anew each time, because a grant from ssh lasts only minutes.
        let server = Link::discover(remote, config)?;
        let answers =
            server.batch(files.iter().map(|file| file.pointer)).map_err(about(&files[0]))?;
        for file in files {
            let digest = link(&answers, file.pointer)
                .and_then(|link| store(link, file.pointer, &mut progress));
            digests.insert(file.key, digest.map_err(about(file))?);
        }
    }
    Ok(())
}

struct Progress {
    done: u64,
    total: u64,
}

fn link(answers: &[Answer], pointer: Pointer) -> Result<&Link> {
    let oid = pointer.oid.to_string();
    let answer = answers.iter().find(|answer| answer.oid == oid);
    answer.and_then(|answer| answer.actions.as_ref()?.download.as_ref()).ok_or_else(|| {
        let reason = answer
            .and_then(|answer| answer.error.as_ref())
            .map_or("no reason given", |error| &error.message);
        ErrorKind::NotFound
            .error(format!("the server does not give out object {oid}: {reason}"))
            .with_help(format!("have its author run `git lfs push --all`, or {WITHOUT_LFS}"))
    })
}

fn store(link: &Link, pointer: Pointer, progress: &mut Progress) -> Result<Digest> {
    let mut response = link.authorize(Request::get(&link.href)).send()?.error_for_status()?;
    let (writer, hasher, mut size) = (BlobWriter::new(), pack::Hasher::new(Kind::Sha256)?, 0);
    while size <= pointer.size
        && let piece @ [_, ..] = response.fill_buf()?
    {
        hasher.update(piece);
        writer.write(piece)?;
        let length = piece.len();
        response.consume(length);
        size += length as u64;
        progress.done += length as u64;
        report::progress("downloading LFS files", progress.done, Some(progress.total));
    }
    if size != pointer.size || hasher.finish()? != pointer.oid {
        return Err(ErrorKind::Integrity
            .error(format!("the content does not match its pointer, sha256:{}", pointer.oid))
            .with_help("the server or a proxy changed it; tell the repository's owner"));
    }
    BlobWriter::finish(writer)
}

fn about(File { path, .. }: &File) -> impl FnOnce(Error) -> Error {
    move |error| Error {
        message: format!("cannot get `{path}` from Git LFS: {}", error.message),
        ..error
    }
}
