//! The client's side of `git-upload-pack`, in protocol versions 0 and 2.

mod advertisement;
mod packet;
mod request;
mod transport;

use std::io::BufRead;

use cas_getter::{Result, Url};
use gix_hash::ObjectId;
use serde::{Deserialize, Serialize};

use self::advertisement::Capabilities;
pub use self::advertisement::Ref;
use self::packet::Packets;
pub use self::request::Request;
use self::transport::Transport;

/// Some hosts turn away an agent that does not start with `git/2`.
const AGENT: &str = concat!("git/2.0.0-cas-", env!("CARGO_PKG_VERSION"));

/// A server that has said what it can do.
pub struct Remote {
    transport: Transport,
    capabilities: Capabilities,
    /// All refs, which version 0 sends unasked. `None` in version 2 and in a resumed session.
    advertised: Option<Vec<Ref>>,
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
        Ok(Self { transport, capabilities, advertised })
    }

    pub fn resume(Session { url, capabilities }: Session) -> Result<Self> {
        Ok(Self { transport: Transport::open(url.parse()?)?, capabilities, advertised: None })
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

    /// The refs whose names start with one of `prefixes`.
    pub fn refs(&mut self, prefixes: &[&str]) -> Result<Vec<Ref>> {
        if self.transport.is_spent() || !self.capabilities.v2 && self.advertised.is_none() {
            self.reconnect()?;
        }
        let is_wanted =
            |found: &&Ref| prefixes.iter().any(|prefix| found.name.starts_with(prefix.as_bytes()));
        if let Some(refs) = &self.advertised {
            return Ok(refs.iter().filter(is_wanted).cloned().collect());
        }
        let (message, hash) = (request::ls_refs(&self.capabilities, prefixes)?, self.hash()?);
        let refs = self.transport.insist(|transport| {
            transport.send(&message, true)?;
            advertisement::read_listed(&mut Packets::new(transport), hash)
        })?;
        self.transport.end_reply();
        Ok(refs.iter().filter(is_wanted).cloned().collect())
    }

    /// The refs that `git clone` would fetch.
    pub fn branches_and_tags(&mut self) -> Result<Vec<Ref>> {
        self.refs(&["HEAD", "refs/heads/", "refs/tags/"])
    }

    /// The id to ask for in order to get `id`, unless the server is known to refuse. `tip` is a ref's
    /// id that led to it not long ago.
    pub fn want_for(&self, id: ObjectId, tip: Option<ObjectId>) -> Option<ObjectId> {
        let tip = match &self.advertised {
            Some(refs) => {
                refs.iter().find(|found| found.id == id || found.peeled == id).map(|found| found.id)
            }
            None => tip,
        };
        tip.or(self.capabilities.serves_any_id().then_some(id))
    }

    /// Asks for a pack, and once it has begun returns its bytes as they arrive.
    pub fn fetch(&mut self, request: &Request) -> Result<Box<dyn BufRead + '_>> {
        if self.transport.is_spent() {
            self.reconnect()?;
        }
        let (message, v2) = (request.encode(&self.capabilities)?, self.capabilities.v2);
        let framing = self.transport.insist(|transport| {
            transport.spend();
            transport.send(&message, v2)?;
            Packets::new(transport).skip_to_pack()
        })?;
        Ok(Packets::new(&mut self.transport).into_pack(framing))
    }

    fn reconnect(&mut self) -> Result<()> {
        *self = Self::connect(self.transport.url())?;
        Ok(())
    }
}
