//! What to answer, and how to fail at it.

use std::io::{self, Cursor, Read, Write};
use std::sync::atomic::{AtomicU64, Ordering};

use super::Gate;

const BUFFER: usize = 128 << 10;

/// An answer to one request. The body is left out for HEAD, 204 and 304.
pub struct Reply {
    /// The status code.
    pub status: u16,
    headers: Vec<(String, String)>,
    body: Box<dyn Read + Send>,
    length: Option<u64>,
    before_head: Option<Fault>,
    in_body: Option<(u64, Fault)>,
}

enum Fault {
    Cut,
    Stall,
    Hold(Gate),
}

impl Reply {
    /// This status, with an empty body.
    pub fn status(status: u16) -> Self {
        let body = Box::new(io::empty());
        Self {
            status,
            headers: Vec::new(),
            body,
            length: Some(0),
            before_head: None,
            in_body: None,
        }
    }

    /// 200 with this body.
    pub fn ok(body: impl Into<Vec<u8>>) -> Self {
        Self::status(200).body(body)
    }

    /// 200 with this JSON.
    pub fn json(value: &serde_json::Value) -> Self {
        Self::ok(value.to_string()).header("Content-Type", "application/json")
    }

    /// 404.
    pub fn not_found() -> Self {
        Self::status(404)
    }

    /// A redirect with this status.
    pub fn redirect(status: u16, location: impl ToString) -> Self {
        Self::status(status).header("Location", location)
    }

    /// No answer: the connection is closed.
    pub fn hang_up() -> Self {
        Self { before_head: Some(Fault::Cut), ..Self::status(0) }
    }

    /// No answer: the connection stays open until the client leaves.
    pub fn stall() -> Self {
        Self { before_head: Some(Fault::Stall), ..Self::status(0) }
    }

    /// Adds a header. A `Content-Length` stands in place of the true one.
    pub fn header(mut self, name: &str, value: impl ToString) -> Self {
        self.headers.push((name.into(), value.to_string()));
        self
    }

    /// Sets the body.
    pub fn body(self, body: impl Into<Vec<u8>>) -> Self {
        let body = body.into();
        Self { length: Some(body.len() as u64), body: Box::new(Cursor::new(body)), ..self }
    }

    /// Sends the body as it is read, in chunks unless a `Content-Length` header is given.
    pub fn stream(self, body: impl Read + Send + 'static) -> Self {
        Self { length: None, body: Box::new(body), ..self }
    }

    /// Replaces the body with what `change` makes of it.
    pub fn map_body(mut self, change: impl FnOnce(Vec<u8>) -> Vec<u8>) -> Self {
        let mut body = Vec::new();
        self.body.read_to_end(&mut body).unwrap();
        self.body(change(body))
    }

    /// A second reply with this status, headers and body.
    pub fn copy(&mut self) -> Self {
        let mut body = Vec::new();
        self.body.read_to_end(&mut body).unwrap();
        self.body = Box::new(Cursor::new(body.clone()));
        Self { headers: self.headers.clone(), ..Self::status(self.status) }.body(body)
    }

    /// Sends nothing until the gate is open.
    pub fn held(self, gate: &Gate) -> Self {
        Self { before_head: Some(Fault::Hold(gate.clone())), ..self }
    }

    /// Sends this much of the body, and the rest once the gate is open.
    pub fn held_after(self, bytes: u64, gate: &Gate) -> Self {
        Self { in_body: Some((bytes, Fault::Hold(gate.clone()))), ..self }
    }

    /// Sends this much of the body, and closes the connection.
    pub fn cut_after(self, bytes: u64) -> Self {
        Self { in_body: Some((bytes, Fault::Cut)), ..self }
    }

    /// Gives no length, and ends the body by dropping the connection, with no word to TLS.
    pub fn until_close(self) -> Self {
        self.header("Connection", "close").cut_after(u64::MAX)
    }

    /// Sends this much of the body, and then nothing until the client leaves.
    pub fn stall_after(self, bytes: u64) -> Self {
        Self { in_body: Some((bytes, Fault::Stall)), ..self }
    }

    /// Writes the reply, counting body bytes in `sent`. An error ends the connection.
    pub(super) fn send(
        mut self,
        stream: &mut (impl Read + Write),
        head_only: bool,
        sent: &AtomicU64,
    ) -> io::Result<()> {
        if let Some(fault) = &self.before_head {
            fault.strike(stream)?;
        }
        let bodiless = matches!(self.status, 204 | 304);
        let framed = bodiless
            || self.headers.iter().any(|(name, value)| {
                name.eq_ignore_ascii_case("content-length")
                    || name == "Connection" && value == "close"
            });
        let chunked = !framed && self.length.is_none();

        let mut head = format!("HTTP/1.1 {} \r\n", self.status);
        head.extend(self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")));
        match self.length {
            _ if framed => {}
            Some(length) => head += &format!("Content-Length: {length}\r\n"),
            None => head += "Transfer-Encoding: chunked\r\n",
        }
        write_now(stream, (head + "\r\n").as_bytes())?;
        if head_only || bodiless {
            return Ok(());
        }

        if let Some((bytes, fault)) = &self.in_body {
            copy(&mut self.body.by_ref().take(*bytes), stream, chunked, sent)?;
            fault.strike(stream)?;
        }
        copy(&mut self.body, stream, chunked, sent)?;
        if chunked { write_now(stream, b"0\r\n\r\n") } else { Ok(()) }
    }
}

impl Fault {
    fn strike(&self, stream: &mut impl Read) -> io::Result<()> {
        match self {
            Self::Hold(gate) => {
                gate.pass();
                return Ok(());
            }
            Self::Stall => drop(io::copy(stream, &mut io::sink())?),
            Self::Cut => {}
        }
        Err(io::ErrorKind::ConnectionAborted.into())
    }
}

fn copy(
    body: &mut impl Read,
    stream: &mut impl Write,
    chunked: bool,
    sent: &AtomicU64,
) -> io::Result<()> {
    let mut buffer = vec![0; BUFFER];
    loop {
        let count = body.read(&mut buffer)?;
        if count == 0 {
            return Ok(());
        }
        // Counted first, so that the log is complete by the time the client has the bytes.
        sent.fetch_add(count as u64, Ordering::SeqCst);
        let piece = &buffer[..count];
        if chunked {
            write_now(stream, &[format!("{count:x}\r\n").as_bytes(), piece, b"\r\n"].concat())?;
        } else {
            write_now(stream, piece)?;
        }
    }
}

fn write_now(stream: &mut impl Write, bytes: &[u8]) -> io::Result<()> {
    stream.write_all(bytes)?;
    stream.flush()
}
