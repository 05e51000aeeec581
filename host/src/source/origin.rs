//! The unit to which credentials and network rules apply.

use std::fmt;

use url::Url;

/// The host that `tfr:///` stands for.
pub(crate) const DEFAULT_REGISTRY: &str = "registry.opentofu.org";

/// A scheme, host and port.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Origin {
    pub(crate) scheme: &'static str,
    /// In lower case; an IPv6 address has its brackets.
    pub(crate) host: String,
    pub(crate) port: u16,
}

impl Origin {
    /// The origin that serves `url`. A scheme of a getter's own, such as `oci`, is served by HTTPS.
    pub(crate) fn of(url: &Url) -> Option<Self> {
        let host = url.host_str().filter(|host| !host.is_empty())?.to_ascii_lowercase();
        let scheme = ["http", "ssh", "git"]
            .into_iter()
            .find(|&known| known == url.scheme())
            .unwrap_or("https");
        Some(Self { scheme, host, port: url.port().unwrap_or(Self::default_port(scheme)) })
    }

    pub(crate) fn default_port(scheme: &str) -> u16 {
        match scheme {
            "http" => 80,
            "ssh" => 22,
            "git" => 9418,
            _ => 443,
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}", self.scheme, self.host)?;
        if self.port != Self::default_port(self.scheme) {
            write!(f, ":{}", self.port)?;
        }
        Ok(())
    }
}
