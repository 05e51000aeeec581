//! Finding a repository's LFS server, and asking it where objects are.

use std::collections::BTreeMap;
use std::io::Read;

use cas_getter::http::Request;
use cas_getter::pipe::Pipe;
use cas_getter::{ErrorKind, Result, Url};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::{Pointer, WITHOUT_LFS};

const MEDIA_TYPE: &str = "application/vnd.git-lfs+json";
const AGENT: &str = concat!("git-lfs/3.0.0 (cas ", env!("CARGO_PKG_VERSION"), ")");
const MAX_REPLY: u64 = 16 << 20;

/// A URL, and the headers that open it.
#[derive(Deserialize)]
pub struct Link {
    pub href: String,
    header: Option<BTreeMap<String, String>>,
}

/// The server's answer about one object.
#[derive(Deserialize)]
pub struct Answer {
    pub oid: String,
    pub actions: Option<Actions>,
    pub error: Option<Refusal>,
}

#[derive(Deserialize)]
pub struct Actions {
    pub download: Option<Link>,
}

#[derive(Deserialize)]
pub struct Refusal {
    #[serde(default)]
    pub message: String,
}

impl Link {
    /// The LFS server of the repository at `remote`, found as git-lfs finds it.
    pub fn discover(remote: &Url, config: Option<&gix_config::File>) -> Result<Self> {
        let configured = config
            .and_then(|config| config.string("lfs.url").or(config.string("remote.origin.lfsurl")));
        let href = match (configured, remote.scheme.as_str()) {
            (Some(url), _) if url.starts_with(b"https://") || url.starts_with(b"http://") => {
                url.to_string()
            }
            (Some(_), _) => {
                return Err(unsupported("`.lfsconfig` names a server that is not an HTTP one"));
            }
            (None, "file") => {
                return Err(unsupported("Git LFS is not supported for a local repository"));
            }
            (None, "ssh") => return Self::authenticate(),
            (None, scheme) => {
                let scheme = if scheme == "git" { "https" } else { scheme };
                let path = remote.path.strip_suffix(".git").unwrap_or(&remote.path);
                format!("{scheme}://{}{path}.git/info/lfs", remote.authority)
            }
        };
        Ok(Self { href, header: None })
    }

    fn authenticate() -> Result<Self> {
        let mut pipe = Pipe::connect("git-lfs-authenticate", &[])?;
        let mut reply = Vec::new();
        pipe.by_ref().take(MAX_REPLY).read_to_end(&mut reply)?;
        pipe.finish()?;
        parse(&reply)
    }

    /// Asks this server about some objects.
    pub fn batch(&self, pointers: impl Iterator<Item = Pointer>) -> Result<Vec<Answer>> {
        #[derive(Deserialize)]
        struct Reply {
            objects: Vec<Answer>,
        }
        let objects =
            pointers.map(|Pointer { oid, size, .. }| format!(r#"{{"oid":"{oid}","size":{size}}}"#));
        let objects = objects.collect::<Vec<_>>().join(",");
        let body =
            format!(r#"{{"operation":"download","transfers":["basic"],"objects":[{objects}]}}"#);
        let request =
            Request::post(format!("{}/objects/batch", self.href.trim_end_matches('/')), body)
                .header("accept", MEDIA_TYPE)
                .header("content-type", MEDIA_TYPE);
        let reply = self.authorize(request).send()?.error_for_status()?.bytes(MAX_REPLY)?;
        parse(&reply).map(|Reply { objects }| objects)
    }

    pub fn authorize(&self, request: Request) -> Request {
        let request = request.header("user-agent", AGENT);
        self.header
            .iter()
            .flatten()
            .fold(request, |request, (name, value)| request.header(name, value))
    }
}

fn parse<T: DeserializeOwned>(reply: &[u8]) -> Result<T> {
    // serde's own message may quote the reply, which holds tokens.
    serde_json::from_slice(reply).map_err(|_| {
        ErrorKind::Malformed
            .error("the server's reply is not that of the LFS API")
            .with_help(WITHOUT_LFS)
    })
}

pub fn unsupported(message: impl Into<String>) -> cas_getter::Error {
    ErrorKind::Malformed.error(message).with_help(WITHOUT_LFS)
}
