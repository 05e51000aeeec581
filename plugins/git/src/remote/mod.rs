//! The client's side of `git-upload-pack`, in protocol versions 0 and 2.

mod advertisement;
mod packet;
mod request;
mod transport;

use std::collections::BTreeSet;
use std::io::BufRead;

use cas_getter::{Result, Url};
use gix_hash::ObjectId;
use serde::{Deserialize, Serialize};

use self::advertisement::Capabilities;
pub use self::advertisement::Ref;
use self::packet::{Framing, Packets};
pub use self::request::Request;
use self::transport::Transport;

/// Some hosts turn away an agent that does not start with `git/2`.
const AGENT: &str = concat!("git/2.0.0-cas-", env!("CARGO_PKG_VERSION"));

/// A server that has said what it can do.
pub struct Remote {
    transport: Transport,
    capabilities: Capabilities,
    /// All refs, which version 0 sends unasked. `None` in version 2 and in a resumed session.
    advertised: Option<Sorted>,
    /// Prefixes that were asked for ahead of need, and the refs that they gave.
    listed: (BTreeSet<String>, Sorted),
    /// Whether the pipe has carried a pack before.
    is_reused: bool,
}

/// Refs in order of name.
#[derive(Default)]
struct Sorted(Vec<Ref>);

impl Sorted {
    fn new(mut refs: Vec<Ref>) -> Self {
        refs.sort_by(|left, right| left.name.cmp(&right.name));
        Self(refs)
    }

    fn starting_with(&self, prefixes: &[&str]) -> Vec<Ref> {
        let runs = prefixes.iter().map(|prefix| prefix.as_bytes()).flat_map(|prefix| {
            let start = self.0.partition_point(|found| found.name.as_slice() < prefix);
            self.0[start..].iter().take_while(move |found| found.name.starts_with(prefix))
        });
        runs.cloned().collect()
    }
}

/// Enough to go on talking to an HTTP server, which keeps no state, from another call.
#[derive(Serialize, Deserialize)]
pub struct Session {
    url: String,
    capabilities: Capabilities,
}

impl Remote {
    pub fn connect(url: &Url) -> Result<Self> {
        let mut transport = Transport::open(url.clone())?;
        let (capabilities, advertised) = transport.insist(|transport| {
            transport.greet()?;
            advertisement::read(&mut Packets::new(transport))
        })?;
        transport.end_reply();
        Ok(Self::new(transport, capabilities, advertised))
    }

    pub fn resume(Session { url, capabilities }: Session) -> Result<Self> {
        Ok(Self::new(Transport::open(url.parse()?)?, capabilities, None))
    }

    fn new(transport: Transport, capabilities: Capabilities, advertised: Option<Vec<Ref>>) -> Self {
        let (advertised, listed) = (advertised.map(Sorted::new), Default::default());
        Self { transport, capabilities, advertised, listed, is_reused: false }
    }

    pub fn session(&self) -> Option<Session> {
        let url = self.transport.url();
        self.transport
            .is_http()
            .then(|| Session { url: url.to_string(), capabilities: self.capabilities.clone() })
    }

    pub fn hash(&self) -> Result<gix_hash::Kind> {
        self.capabilities.hash()
    }

    pub fn can_deepen(&self) -> bool {
        self.capabilities.can_deepen()
    }

    pub fn can_filter(&self) -> bool {
        self.capabilities.can_filter()
    }

    /// The refs whose names start with one of `prefixes`.
    pub fn refs(&mut self, prefixes: &[&str]) -> Result<Vec<Ref>> {
        let (ahead, listed) = &self.listed;
        if prefixes.iter().all(|&prefix| ahead.contains(prefix)) {
            return Ok(listed.starting_with(prefixes));
        }
        if self.transport.is_spent() || !self.capabilities.v2 && self.advertised.is_none() {
            self.reconnect()?;
        }
        match &self.advertised {
            Some(refs) => Ok(refs.starting_with(prefixes)),
            None => Ok(self.list(prefixes)?.starting_with(prefixes)),
        }
    }

    /// Asks for all of `prefixes` at once, so that [`Self::refs`] needs no request for them.
    pub fn list_ahead(&mut self, prefixes: BTreeSet<String>) -> Result<()> {
        if self.capabilities.v2 && !prefixes.is_empty() {
            let refs = self.list(&Vec::from_iter(prefixes.iter().map(String::as_str)))?;
            self.listed = (prefixes, refs);
        }
        Ok(())
    }

    /// The server may send more than was asked for.
    fn list(&mut self, prefixes: &[&str]) -> Result<Sorted> {
        let (message, hash) = (request::ls_refs(&self.capabilities, prefixes)?, self.hash()?);
        let refs = self.transport.insist(|transport| {
            transport.send(&message, true)?;
            advertisement::read_listed(&mut Packets::new(transport), hash)
        })?;
        self.transport.end_reply();
        Ok(Sorted::new(refs))
    }

    /// The refs that `git clone` would fetch.
    pub fn branches_and_tags(&mut self) -> Result<Vec<Ref>> {
        self.refs(&["HEAD", "refs/heads/", "refs/tags/"])
    }

    /// The id to ask for in order to get `id`, unless the server is known to refuse. `tip` is a ref's
    /// id that led to it not long ago.
    pub fn want_for(&self, id: ObjectId, tip: Option<ObjectId>) -> Option<ObjectId> {
        let tip = match &self.advertised {
            Some(Sorted(refs)) => {
                refs.iter().find(|found| found.id == id || found.peeled == id).map(|found| found.id)
            }
            None => tip,
        };
        tip.or(self.capabilities.serves_any_id().then_some(id))
    }

    /// Asks for a pack, and once it has begun returns its bytes as they arrive. `meanwhile` runs
    /// while the server makes it.
    pub fn fetch(
        &mut self,
        request: &Request,
        mut meanwhile: impl FnMut(),
    ) -> Result<Box<dyn BufRead + '_>> {
        let framing = match self.ask(request, &mut meanwhile) {
            // git never asks for a second pack on one pipe, so a server may not expect that.
            Err(_) if self.is_reused => self.ask(request, &mut meanwhile),
            framing => framing,
        }?;
        Ok(Packets::new(&mut self.transport).into_pack(framing))
    }

    /// Notes that a pack's reply was read to its end, which frees its connection for another.
    pub fn end_pack(&mut self) {
        self.transport.end_reply();
        if self.capabilities.v2 && !self.transport.is_http() {
            self.transport.set_spent(false);
            self.is_reused = true;
        }
    }

    fn ask(&mut self, request: &Request, meanwhile: &mut dyn FnMut()) -> Result<Framing> {
        if self.transport.is_spent() {
            self.reconnect()?;
        }
        let (message, v2) = (request.encode(&self.capabilities)?, self.capabilities.v2);
        self.transport.insist(|transport| {
            transport.set_spent(true);
            transport.send(&message, v2)?;
            meanwhile();
            Packets::new(transport).skip_to_pack()
        })
    }

    fn reconnect(&mut self) -> Result<()> {
        *self = Self::connect(self.transport.url())?;
        Ok(())
    }
}
