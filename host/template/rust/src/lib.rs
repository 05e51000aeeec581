//! A getter for `cas`. As generated, it fetches one file and takes its ETag for the revision.
//!
//! `sdk/wit/getter.wit` says what each call must do.

use cas_getter::http::{Request, Response};
use cas_getter::sink::Tree;
use cas_getter::{Answer, ErrorKind, Getter, Keys, Manifest, Result, Revision, Source, Url};

const SCHEME: &str = "NAME";

pub struct Plugin;

cas_getter::export!(Plugin);

impl Getter for Plugin {
    fn describe() -> Manifest {
        Manifest::new("NAME", env!("CARGO_PKG_VERSION"), &[SCHEME])
    }

    fn key(source: &Source, revision: Option<&Revision>) -> Result<Keys> {
        let url = location(source)?.to_string();
        // Equal names must mean equal trees, and an ETag means nothing without its URL.
        let tree = revision.map(|revision| format!("{url} {}", revision.id));
        Ok(Keys { remote: url.clone(), request: url, tree })
    }

    fn probe(source: &Source, _last: Option<&Revision>) -> Result<Answer> {
        Ok(answer(&Request::head(location(source)?).send()?.error_for_status()?))
    }

    fn fetch(source: &Source, _revision: Option<&Revision>) -> Result<Answer> {
        let url = location(source)?;
        let name = url.segments().pop().ok_or_else(|| {
            ErrorKind::InvalidSource.error("the address names no file").with_help("add a path")
        })?;
        let response = Request::get(url).send()?.error_for_status()?;
        let answer = answer(&response);
        let mut tree = Tree::new();
        tree.add_file(name, response.with_progress("downloading"))?;
        tree.finish()?;
        Ok(answer)
    }
}

/// `NAME://host/path` stands for `https://host/path`, and `NAME::URL` for that URL.
fn location(source: &Source) -> Result<Url> {
    let url = source.parse()?;
    Ok(if url.scheme == SCHEME { Url { scheme: "https".into(), ..url } } else { url })
}

fn answer(response: &Response) -> Answer {
    response.header("etag").map_or(Answer::Unknown, |etag| Answer::Revision(Revision::new(etag)))
}
