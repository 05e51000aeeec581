//! Addresses that stand for another source, by Terraform's `X-Terraform-Get` header or
//! `terraform-get` meta tag.
//!
//! Terraform asks every address that is not an archive, with `terraform-get=1` added. Here an
//! address may also be a plain file, whose query must reach the server unchanged. So a directory
//! is asked at once, and anything else only if its own answer does not look like a file.

use std::io::Read;

use cas_archive::Download;
use cas_getter::http::{Request, Response};
use cas_getter::{Answer, ErrorKind, Redirect, Result, Source, Url};
use cas_location::ASK;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, escape};

/// How much of a page is searched for the tag.
const MAX_HEAD: u64 = 1 << 20;

/// An address that can only lead to another source.
pub struct Directory {
    pub url: Url,
    /// Whether it was written with `terraform-get=1`, and so may not lead to a single file either.
    is_module: bool,
}

impl Directory {
    /// The source, if it has `terraform-get=1` and is no archive, or if it ends in a slash and no
    /// parameter says that it is a file.
    pub fn of(source: &Source) -> Result<Option<Self>> {
        let typed = source.parse()?;
        let mut url = typed.clone();
        let is_module = url.take(ASK).is_some() && !cas_location::is_archive(&url);
        let [archive, filename, checksum] =
            ["archive", "filename", "checksum"].map(|name| url.take(name).is_some());
        if is_module && checksum {
            return Err(ErrorKind::InvalidSource
                .error("`checksum=` cannot cover an address that only points to a module")
                .with_help("add `archive=` if this is an archive"));
        }
        Ok(if is_module {
            Some(Self { url: cas_location::asking(url), is_module })
        } else {
            let is_bare = !(archive || filename || checksum);
            (is_bare && (url.path.is_empty() || url.path.ends_with('/')))
                .then_some(Self { url: typed, is_module })
        })
    }

    /// Where it leads.
    pub fn follow(&self) -> Result<Answer> {
        match ask(&self.url)? {
            Some(Answer::Redirect(Redirect { to, revision })) if self.is_module => {
                Ok(Answer::Redirect(Redirect { to: cas_location::as_directory(to), revision }))
            }
            Some(answer) => Ok(answer),
            None => Err(ErrorKind::NotFound
                .error("the page has no `X-Terraform-Get` header or `terraform-get` meta tag")
                .with_help(if self.is_module {
                    "if this is an archive, its address needs an extension or `archive=`"
                } else {
                    "name a file or an archive, or add `archive=` or `filename=` if this is one"
                })),
        }
    }
}

/// Whether an address that is not a directory's may lead elsewhere all the same.
pub fn is_possible(source: &Source, download: &Download) -> Result<bool> {
    Ok(!download.is_packed() && source.parse()? == *download.url())
}

/// Whether the answer to a plain request is reason to [`ask`]: the name has no extension, and what
/// came is a page, or nothing.
pub fn is_likely(url: &Url, response: &Response) -> bool {
    let name = url.path.rsplit('/').next().unwrap_or_default();
    let has_extension =
        name.rsplit_once('.').is_some_and(|(_, end)| end.starts_with(char::is_alphabetic));
    let is_page = response.header("content-type").is_some_and(|kind| kind.starts_with("text/html"));
    !has_extension
        && match response.status() {
            200 => is_page || response.content_length() == Some(0),
            status => matches!(status, 204 | 400 | 404),
        }
}

/// Asks as Terraform does.
pub fn ask(url: &Url) -> Result<Option<Answer>> {
    let mut response =
        Request::get(cas_location::asking(url.clone())).send()?.error_for_status()?;
    if let Some(answer) = in_header(&response)? {
        return Ok(Some(answer));
    }
    let mut page = Vec::new();
    response.by_ref().take(MAX_HEAD).read_to_end(&mut page)?;
    in_page(&String::from_utf8_lossy(&page))
        .map(|location| redirect(&response, &location))
        .transpose()
}

pub fn in_header(response: &Response) -> Result<Option<Answer>> {
    let location = response.header("x-terraform-get").filter(|location| !location.is_empty());
    let location = location.filter(|_| matches!(response.status(), 200..=299));
    location.map(|location| redirect(response, location)).transpose()
}

/// Only the head is searched, since a page's body may hold what its visitors wrote.
fn in_page(page: &str) -> Option<String> {
    let mut reader = Reader::from_str(page);
    let config = reader.config_mut();
    config.check_end_names = false;
    config.allow_unmatched_ends = true;
    config.allow_dangling_amp = true;
    loop {
        match reader.read_event().ok()? {
            Event::Start(tag) | Event::Empty(tag) => match &*tag.name().0.to_ascii_lowercase() {
                "body" => return None,
                "meta" if attribute(&tag, "name").is_some_and(|name| name == "terraform-get") => {
                    return attribute(&tag, "content").filter(|location| !location.is_empty());
                }
                _ => {}
            },
            Event::End(tag) if tag.name().0.eq_ignore_ascii_case("head") => return None,
            Event::Eof => return None,
            _ => {}
        }
    }
}

fn attribute(tag: &BytesStart<'_>, name: &str) -> Option<String> {
    let mut attributes = tag.html_attributes();
    let mut attributes = attributes.with_checks(false).flatten();
    let found = attributes.find(|found| found.key.0.eq_ignore_ascii_case(name))?;
    let value = found.value.trim();
    // HTML allows a bare `&`, as between a query's parameters.
    Some(escape::unescape(value).as_deref().unwrap_or(value).into())
}

fn redirect(response: &Response, location: &str) -> Result<Answer> {
    let to = cas_location::resolve(&response.url().parse()?, location)?;
    // A location may be signed, so it cannot serve as a revision.
    Ok(Answer::Redirect(Redirect { to, revision: None }))
}
