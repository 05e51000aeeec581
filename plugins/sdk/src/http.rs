//! A blocking HTTP client on `wasi:http`. The host adds credentials, follows redirects, retries,
//! and resumes a broken body.

use std::io::{self, BufRead, Read};
use std::time::Duration;

use wasip2::http::outgoing_handler;
use wasip2::http::types::{
    ErrorCode, Fields, FutureIncomingResponse, IncomingBody, IncomingResponse, Method,
    OutgoingBody, OutgoingRequest, RequestOptions, Scheme, http_error_code,
};
use wasip2::io::streams::{InputStream, StreamError};

use crate::chunks::{self, CHUNK, Chunks};
use crate::{Error, ErrorKind, Result, Url, report};

/// The most that `blocking-write-and-flush` takes at once.
const WRITE: usize = 4096;

/// A request that has not been sent.
#[must_use]
pub struct Request {
    method: Method,
    url: String,
    headers: Vec<(String, Vec<u8>)>,
    body: Vec<u8>,
    timeout: Option<Duration>,
}

impl Request {
    /// A GET request.
    pub fn get(url: impl ToString) -> Self {
        Self {
            method: Method::Get,
            url: url.to_string(),
            headers: Vec::new(),
            body: Vec::new(),
            timeout: None,
        }
    }

    /// A HEAD request.
    pub fn head(url: impl ToString) -> Self {
        Self { method: Method::Head, ..Self::get(url) }
    }

    /// A POST request. The manifest must list the method.
    pub fn post(url: impl ToString, body: impl Into<Vec<u8>>) -> Self {
        Self { method: Method::Post, body: body.into(), ..Self::get(url) }
    }

    /// Adds a header.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Makes one try only, and waits at most this long for the response's head.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Sends the request. Any status is a success; see [`Response::error_for_status`].
    pub fn send(self) -> Result<Response> {
        self.start()?.wait()
    }

    /// Sends the request without waiting for its response, so that several can be under way.
    pub fn start(self) -> Result<Pending> {
        let request = self.head_for_host()?;
        let options = RequestOptions::new();
        let nanoseconds = self.timeout.map(|limit| limit.as_nanos().try_into().unwrap_or(u64::MAX));
        options.set_first_byte_timeout(nanoseconds).expect("the host supports time-outs");

        let body = request.body().expect("the body is taken once");
        let pending = outgoing_handler::handle(request, Some(options)).map_err(unavailable)?;
        // If the host stops reading the body, the response says why.
        let stream = body.write().expect("the stream is taken once");
        let _ = self.body.chunks(WRITE).try_for_each(|part| stream.blocking_write_and_flush(part));
        drop(stream);
        let _ = OutgoingBody::finish(body, None);
        Ok(Pending(pending))
    }

    fn head_for_host(&self) -> Result<OutgoingRequest> {
        let url: Url = self.url.parse()?;
        let headers = Fields::from_list(&self.headers).map_err(|error| {
            ErrorKind::Malformed.error(format!("a header for {url} cannot be sent: {error}"))
        })?;
        let invalid = |()| ErrorKind::InvalidSource.error(format!("`{url}` is not an HTTP URL"));
        let scheme = match url.scheme.as_str() {
            "http" => Scheme::Http,
            "https" => Scheme::Https,
            _ => return Err(invalid(())),
        };
        let request = OutgoingRequest::new(headers);
        request.set_method(&self.method).map_err(invalid)?;
        request.set_scheme(Some(&scheme)).map_err(invalid)?;
        request.set_authority(Some(&url.authority)).map_err(invalid)?;
        request.set_path_with_query(Some(&url.target())).map_err(invalid)?;
        Ok(request)
    }
}

/// A request that is under way. Dropping it hangs up.
#[must_use]
pub struct Pending(FutureIncomingResponse);

impl Pending {
    /// Waits for the response's head.
    pub fn wait(self) -> Result<Response> {
        self.0.subscribe().block();
        let response =
            self.0.get().and_then(Result::ok).expect("the response is ready, and taken once");
        Ok(Response::new(&response.map_err(unavailable)?))
    }
}

/// A response whose head has arrived. Reading it gives the body; a body cut short is an error.
pub struct Response {
    status: u16,
    headers: Vec<(String, String)>,
    chunks: Chunks,
    received: u64,
    progress: Option<(&'static str, Option<u64>)>,
    // A child of `_body`, so it must be dropped first.
    stream: InputStream,
    _body: IncomingBody,
}

impl Response {
    fn new(response: &IncomingResponse) -> Self {
        let headers = response.headers().entries().into_iter();
        let body = response.consume().expect("the body is taken once");
        Self {
            status: response.status(),
            headers: headers
                .map(|(name, value)| (name, String::from_utf8_lossy(&value).into()))
                .collect(),
            chunks: Chunks::default(),
            received: 0,
            progress: None,
            stream: body.stream().expect("the stream is taken once"),
            _body: body,
        }
    }

    /// The status code.
    pub fn status(&self) -> u16 {
        self.status
    }

    /// The first header of this name.
    pub fn header(&self, name: &str) -> Option<&str> {
        let (_, value) = self.headers.iter().find(|(key, _)| key.eq_ignore_ascii_case(name))?;
        Some(value)
    }

    /// The URL that answered, after any redirects.
    pub fn url(&self) -> &str {
        self.header("cas-final-url").unwrap_or_default()
    }

    /// The length of the body, if the server gave it.
    pub fn content_length(&self) -> Option<u64> {
        self.header("content-length")?.parse().ok()
    }

    /// Turns any status but 2xx into an error of the fitting kind.
    pub fn error_for_status(self) -> Result<Self> {
        let (kind, meaning, help) = match self.status {
            200..=299 => return Ok(self),
            401 | 403 => (
                ErrorKind::Unauthorized,
                "access denied",
                "check that a login is given, as in ~/.netrc, and that it may read this",
            ),
            404 | 410 => (
                ErrorKind::NotFound,
                "not found",
                "check the address; some servers also say this when a login is missing",
            ),
            408 | 429 | 500.. => {
                (ErrorKind::Unavailable, "the server is failing or busy", "try again later")
            }
            _ => (ErrorKind::Malformed, "the request was turned down", "check the address"),
        };
        Err(kind
            .error(format!("{meaning} (HTTP {} from {})", self.status, self.url()))
            .with_help(help))
    }

    /// Shows the user how much of the body has been read.
    pub fn with_progress(mut self, phase: &'static str) -> Self {
        self.progress = Some((phase, self.content_length()));
        self
    }

    /// The whole body, which may be at most `limit` bytes long.
    pub fn bytes(mut self, limit: u64) -> Result<Vec<u8>> {
        let mut body = Vec::new();
        self.by_ref().take(limit.saturating_add(1)).read_to_end(&mut body)?;
        if body.len() as u64 > limit {
            let message = format!("the reply from {} is longer than {limit} bytes", self.url());
            return Err(ErrorKind::Refused.error(message).with_help("check the address"));
        }
        Ok(body)
    }
}

impl BufRead for Response {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.chunks.fill(|| {
            let chunk = next_chunk(&self.stream)?;
            self.received += chunk.len() as u64;
            if let Some((phase, total)) = self.progress {
                report::progress(phase, self.received, total);
            }
            Ok(chunk)
        })
    }

    fn consume(&mut self, count: usize) {
        self.chunks.consume(count);
    }
}

impl Read for Response {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        chunks::read(self, buffer)
    }
}

fn next_chunk(stream: &InputStream) -> Result<Vec<u8>> {
    loop {
        match stream.blocking_read(CHUNK.into()) {
            Ok(chunk) if chunk.is_empty() => {}
            Ok(chunk) => return Ok(chunk),
            Err(StreamError::Closed) => return Ok(Vec::new()),
            Err(StreamError::LastOperationFailed(error)) => {
                return Err(match http_error_code(&error) {
                    Some(code) => unavailable(code),
                    None => ErrorKind::Unavailable.error(error.to_debug_string()),
                });
            }
        }
    }
}

fn unavailable(code: ErrorCode) -> Error {
    ErrorKind::Unavailable.error(match code {
        ErrorCode::InternalError(Some(message)) => message,
        other => other.to_string(),
    })
}
