//! The getter for files and archives over HTTP.
//!
//! A revision is the server's validator or, if the address asks for one, the file's checksum.

mod fetch;
mod kept;
mod pointer;
mod probe;
mod validator;

use cas_archive::Download;
use cas_getter::http::Request;
use cas_getter::{Answer, Getter, Keys, Manifest, Result, Revision, Source};

use crate::pointer::Directory;
use crate::validator::Validator;

/// Serves `http://` and `https://` sources.
pub struct Http;

cas_getter::export!(Http);

impl Getter for Http {
    fn describe() -> Manifest {
        // A checksum file may be on any origin.
        Manifest::new("http", env!("CARGO_PKG_VERSION"), &["http", "https"])
            .with_origins(&["*"])
            .with_credentials(&["netrc"])
    }

    fn key(source: &Source, revision: Option<&Revision>) -> Result<Keys> {
        if let Some(Directory { url, .. }) = Directory::of(source)? {
            return Ok(Keys {
                remote: url.to_string(),
                request: format!("{url}\nget"),
                tree: None,
            });
        }
        let version = revision.map(|Revision { id, .. }| {
            Validator::parse(id).map_or_else(|| id.clone(), |validator| validator.key())
        });
        Ok(Download::parse(source)?.keys(version.as_deref()))
    }

    fn probe(source: &Source, last: Option<&Revision>) -> Result<Answer> {
        match Directory::of(source)? {
            Some(directory) => directory.follow(),
            None => probe::probe(source, last),
        }
    }

    fn fetch(source: &Source, revision: Option<&Revision>) -> Result<Answer> {
        match Directory::of(source)? {
            Some(directory) => directory.follow(),
            None => fetch::fetch(source, revision),
        }
    }
}

/// Asks for the bytes as they were published, which is what a checksum covers.
fn identity(request: Request) -> Request {
    request.header("accept-encoding", "identity")
}

fn answer(id: Option<impl ToString>) -> Answer {
    id.map_or(Answer::Unknown, |id| Answer::Revision(Revision::new(id.to_string())))
}
