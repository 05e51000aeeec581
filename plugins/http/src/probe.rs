//! Learning a file's version without its body.

use std::time::Duration;

use cas_archive::Download;
use cas_getter::http::{Request, Response};
use cas_getter::{Answer, Result, Revision, Source};

use crate::validator::Validator;
use crate::{answer, identity, pointer};

const TIMEOUT: Duration = Duration::from_secs(10);

/// A request that fails here leaves the version unknown, since the download may still work: a URL
/// that is signed for GET refuses HEAD.
pub fn probe(source: &Source, last: Option<&Revision>) -> Result<Answer> {
    let download = Download::parse(source)?;
    if let Some(listed) = download.listed()? {
        return Ok(Answer::Revision(listed));
    }
    let url = download.url();
    let last = Validator::from_revision(last);

    let mut current = None;
    if let Ok(head) = send(Request::head(url)).and_then(Response::error_for_status) {
        current = Validator::of(url, &head);
        if pointer::is_possible(source, &download)? {
            if let Some(redirect) = pointer::in_header(&head)? {
                return Ok(redirect);
            }
            let likely = pointer::is_likely(url, &head);
            drop(head);
            if likely && let Ok(Some(redirect)) = pointer::ask(url) {
                return Ok(redirect);
            }
        }
    }
    if current.is_none()
        && let Some(last) = &last
        && let Ok(response) = send(last.condition(Request::get(url)))
    {
        current = if last.is_confirmed_by(url, &response) {
            Some(last.clone())
        } else {
            response.error_for_status().ok().and_then(|response| Validator::of(url, &response))
        };
    }
    // A tag that only changed its spelling should not look like a new revision.
    Ok(answer(if current == last { last } else { current }))
}

fn send(request: Request) -> Result<Response> {
    identity(request).timeout(TIMEOUT).send()
}
