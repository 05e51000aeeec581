//! The messages that a client sends.

use std::num::NonZeroU32;

use cas_getter::{Error, ErrorKind, Result};
use gix_hash::ObjectId;
use gix_packetline::blocking_io::encode;

use super::AGENT;
use super::advertisement::Capabilities;

/// The depth that `git fetch --unshallow` asks for.
const ALL_HISTORY: u32 = i32::MAX as u32;

/// Asked of a version 0 server that offers them. Nothing here needs `multi_ack`, but some servers
/// refuse a client without it.
const FEATURES: [&str; 6] =
    ["multi_ack", "multi_ack_detailed", "thin-pack", "ofs-delta", "no-progress", "shallow"];

/// A request for a pack. It says all that the client has at once, so it takes one round trip.
#[derive(Default)]
pub struct Request<'a> {
    pub wants: &'a [ObjectId],
    pub haves: Vec<ObjectId>,
    /// The client's commits whose parents it lacks.
    pub shallow: Vec<ObjectId>,
    /// `None` for all history.
    pub depth: Option<NonZeroU32>,
    /// Leave out every blob that is not among `wants`.
    pub omits_blobs: bool,
}

impl Request<'_> {
    pub(super) fn encode(&self, server: &Capabilities) -> Result<Vec<u8>> {
        let mut message = Message::default();
        let mut features = String::new();
        if server.v2 {
            message.command("fetch", server)?;
            message.lines("", ["thin-pack", "ofs-delta", "no-progress"])?;
        } else {
            let band = ["side-band-64k", "side-band"].into_iter().find(|name| server.has(name));
            let offered = FEATURES.into_iter().filter(|name| server.has(name)).chain(band);
            let offered = offered.chain(self.omits_blobs.then_some("filter")).map(String::from);
            features = offered.chain(introduction(server)).map(|name| format!(" {name}")).collect();
        }
        for want in self.wants {
            message.line(&format!("want {want}{}", std::mem::take(&mut features)))?;
        }

        let is_shallow = !self.shallow.is_empty();
        if server.can_deepen() {
            message.lines("shallow ", &self.shallow)?;
            message.lines(
                "deepen ",
                self.depth.map(u32::from).or(is_shallow.then_some(ALL_HISTORY)),
            )?;
        }
        message.lines("filter ", self.omits_blobs.then_some("blob:none"))?;
        if !server.v2 {
            message.flush()?;
        }
        // A server that cannot be told where our history stops would take it to be whole.
        if server.can_deepen() || !is_shallow {
            message.lines("have ", &self.haves)?;
        }
        message.line("done")?;
        if server.v2 {
            message.flush()?;
        }
        Ok(message.0)
    }
}

pub fn ls_refs(server: &Capabilities, prefixes: &[&str]) -> Result<Vec<u8>> {
    let mut message = Message::default();
    message.command("ls-refs", server)?;
    message.line("peel")?;
    message.lines("ref-prefix ", prefixes)?;
    message.flush()?;
    Ok(message.0)
}

/// The capabilities with values, each of which may be sent only to a server that sent it first.
fn introduction(server: &Capabilities) -> impl Iterator<Item = String> {
    let agent = server.has("agent").then(|| format!("agent={AGENT}"));
    agent
        .into_iter()
        .chain(server.get("object-format").map(|format| format!("object-format={format}")))
}

#[derive(Default)]
struct Message(Vec<u8>);

impl Message {
    /// Starts a version 2 command, up to its arguments.
    fn command(&mut self, name: &str, server: &Capabilities) -> Result<()> {
        self.line(&format!("command={name}"))?;
        self.lines("", introduction(server))?;
        encode::delim_to_write(&mut self.0)?;
        Ok(())
    }

    fn line(&mut self, text: &str) -> Result<()> {
        let written = encode::text_to_write(text.as_bytes(), &mut self.0);
        written.map(drop).map_err(|error| Error::from_io(error, ErrorKind::InvalidSource))
    }

    fn lines(
        &mut self,
        keyword: &str,
        values: impl IntoIterator<Item: std::fmt::Display>,
    ) -> Result<()> {
        values.into_iter().try_for_each(|value| self.line(&format!("{keyword}{value}")))
    }

    fn flush(&mut self) -> Result<()> {
        encode::flush_to_write(&mut self.0)?;
        Ok(())
    }
}
