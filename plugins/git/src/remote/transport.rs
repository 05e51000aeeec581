//! Requests and replies, over smart HTTP or over a pipe.

use std::io::{self, BufRead, Read, Write};

use cas_getter::http::{Request, Response};
use cas_getter::pipe::Pipe;
use cas_getter::{Error, ErrorKind, Result, Url};

use super::AGENT;

const SERVICE: &str = "git-upload-pack";

/// A way to a server. Reading gives the current reply, whose framing says where it ends, so the end
/// of the stream is an error.
pub struct Transport {
    url: Url,
    link: Link,
}

enum Link {
    Http(Option<Response>),
    Pipe { pipe: Pipe, spent: bool },
}

impl Transport {
    /// Connects. The first reply is the server's advertisement.
    pub fn open(url: &Url) -> Result<Self> {
        if !url.scheme.starts_with("http") {
            let pipe = Pipe::connect(SERVICE, &[("version", "2")])?;
            return Ok(Self { url: url.clone(), link: Link::Pipe { pipe, spent: false } });
        }
        let response = send(Request::get(format!("{url}/info/refs?service={SERVICE}")), true)?;
        let content_type = response.header("content-type").unwrap_or_default();
        if !content_type.starts_with("application/x-git-upload-pack-advertisement") {
            return Err(not_smart(content_type));
        }
        // Servers redirect only this first request, and expect the rest to follow it.
        let mut url: Url = response.url().parse()?;
        url.path =
            url.path.strip_suffix("/info/refs").ok_or_else(|| not_smart(content_type))?.into();
        url.query.clear();
        Ok(Self { url, link: Link::Http(Some(response)) })
    }

    /// Goes on with the HTTP server at `url`, making no request yet.
    pub fn resume(url: Url) -> Self {
        Self { url, link: Link::Http(None) }
    }

    pub fn url(&self) -> &Url {
        &self.url
    }

    pub fn is_http(&self) -> bool {
        matches!(self.link, Link::Http(_))
    }

    pub fn send(&mut self, message: Vec<u8>, v2: bool) -> Result<()> {
        match &mut self.link {
            Link::Pipe { pipe, .. } => pipe.write_all(&message)?,
            Link::Http(response) => {
                *response = None;
                let request = Request::post(format!("{}/{SERVICE}", self.url), message)
                    .header("content-type", "application/x-git-upload-pack-request")
                    .header("accept", "application/x-git-upload-pack-result");
                *response = Some(send(request, v2)?);
            }
        }
        Ok(())
    }

    /// Reads up to the end of an HTTP body, which frees its connection for the next request.
    pub fn end_reply(&mut self) {
        if let Link::Http(response) = &mut self.link
            && let Some(mut response) = response.take()
        {
            // The reply is complete, so a failure here costs only the connection.
            let _ = response.fill_buf();
        }
    }

    /// Notes that a pack was asked for, after which the other end of a pipe takes no more requests.
    pub fn spend(&mut self) {
        if let Link::Pipe { spent, .. } = &mut self.link {
            *spent = true;
        }
    }

    pub fn is_spent(&self) -> bool {
        matches!(self.link, Link::Pipe { spent: true, .. })
    }
}

impl Drop for Transport {
    fn drop(&mut self) {
        // Without this goodbye the server logs an error.
        if let Link::Pipe { pipe, spent: false } = &mut self.link {
            let _ = pipe.write_all(b"0000");
        }
    }
}

impl BufRead for Transport {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        let bytes = match &mut self.link {
            Link::Http(None) => &[],
            Link::Http(Some(response)) => response.fill_buf()?,
            Link::Pipe { pipe, spent } => {
                if pipe.fill_buf()?.is_empty() {
                    *spent = true;
                    pipe.finish()?;
                    return Err(hung_up().into());
                }
                pipe.fill_buf()?
            }
        };
        if bytes.is_empty() { Err(hung_up().into()) } else { Ok(bytes) }
    }

    fn consume(&mut self, count: usize) {
        match &mut self.link {
            Link::Http(None) => {}
            Link::Http(Some(response)) => response.consume(count),
            Link::Pipe { pipe, .. } => pipe.consume(count),
        }
    }
}

impl Read for Transport {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        crate::pack::read_buffered(self, buffer)
    }
}

fn send(request: Request, v2: bool) -> Result<Response> {
    let request = request.header("user-agent", AGENT).header("pragma", "no-cache");
    let request = if v2 { request.header("git-protocol", "version=2") } else { request };
    request.send()?.error_for_status()
}

fn hung_up() -> Error {
    ErrorKind::Unavailable
        .error("the server hung up in the middle of its reply")
        .with_help("try again later")
}

fn not_smart(content_type: &str) -> Error {
    if content_type.starts_with("text/html") {
        return ErrorKind::Malformed
            .error("got a web page, probably a login, in place of a git repository")
            .with_help("use the URL that `git clone` takes, and check your login");
    }
    ErrorKind::Malformed.error("the server does not speak git's smart HTTP protocol").with_help(
        "check the address; a repository served as plain files needs `git http-backend` in front",
    )
}
