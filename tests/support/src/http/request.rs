//! Reading a request.

use std::io::{self, BufRead, Read};

/// A request, with its whole body.
#[derive(Clone, Debug)]
pub struct Request {
    /// Such as `GET`.
    pub method: String,
    /// The path and query, exactly as sent.
    pub target: String,
    /// In the order sent, with names in lower case.
    pub headers: Vec<(String, String)>,
    /// Without any chunked framing, but with any content encoding.
    pub body: Vec<u8>,
}

impl Request {
    /// The target up to any `?`, not decoded.
    pub fn path(&self) -> &str {
        self.target.split_once('?').map_or(&self.target, |(path, _)| path)
    }

    /// The target after the `?`, not decoded. It may be empty.
    pub fn query(&self) -> &str {
        self.target.split_once('?').map_or("", |(_, query)| query)
    }

    /// The first header of this name.
    pub fn header(&self, name: &str) -> Option<&str> {
        let (_, value) = self.headers.iter().find(|(key, _)| key.eq_ignore_ascii_case(name))?;
        Some(value)
    }

    pub(super) fn read(stream: &mut impl BufRead) -> io::Result<Self> {
        let head = read_block(stream)?;
        let mut headers = [httparse::EMPTY_HEADER; 128];
        let mut parsed = httparse::Request::new(&mut headers);
        parsed.parse(&head).map_err(io::Error::other)?;
        let header = |header: &httparse::Header<'_>| {
            (header.name.to_ascii_lowercase(), String::from_utf8_lossy(header.value).into())
        };
        let mut request = Self {
            method: parsed.method.unwrap_or_default().into(),
            target: parsed.path.unwrap_or_default().into(),
            headers: parsed.headers.iter().map(header).collect(),
            body: Vec::new(),
        };
        if request.header("transfer-encoding") == Some("chunked") {
            request.body = read_chunks(stream)?;
        } else if let Some(length) = request.header("content-length") {
            request.body = vec![0; length.parse().map_err(io::Error::other)?];
            stream.read_exact(&mut request.body)?;
        }
        Ok(request)
    }
}

/// Lines up to and including an empty one.
fn read_block(stream: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut block = Vec::new();
    loop {
        // A TLS greeting has no line end to wait for.
        if block.is_empty() && stream.fill_buf()?.first() == Some(&0x16) {
            return Err(io::ErrorKind::InvalidData.into());
        }
        match stream.read_until(b'\n', &mut block)? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            1 | 2 => return Ok(block),
            _ => {}
        }
    }
}

fn read_chunks(stream: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut body = Vec::new();
    loop {
        let mut line = String::new();
        stream.read_line(&mut line)?;
        let size = u64::from_str_radix(line.trim_end(), 16).map_err(io::Error::other)?;
        stream.by_ref().take(size).read_to_end(&mut body)?;
        read_block(stream)?;
        if size == 0 {
            return Ok(body);
        }
    }
}
