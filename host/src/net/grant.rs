//! What one getter may ask of the network.

use std::fmt;
use std::str::FromStr;

use http::Method;

use crate::error::{Error, ErrorKind, Result};
use crate::policy::OriginPattern;

/// The rights of a getter, from its manifest.
#[derive(Clone, Debug)]
pub(crate) struct Grant {
    pub(crate) getter: String,
    /// Beyond the source's own, and where that redirects.
    pub(crate) origins: Vec<OriginPattern>,
    pub(crate) services: Vec<Service>,
    pub(crate) credentials: Vec<CredentialKind>,
    /// Beyond GET and HEAD.
    pub(crate) methods: Vec<Method>,
    /// Without this it gets no credential of any kind, not even the address's login, and no ssh.
    pub(crate) trusted: bool,
}

impl Grant {
    pub(super) fn spends(&self, kind: CredentialKind) -> bool {
        self.trusted && self.credentials.contains(&kind)
    }

    pub(super) fn check_method(&self, method: &Method) -> Result<()> {
        // TRACE and TRACK echo the request, credentials included, and CONNECT opens a socket.
        if ["TRACE", "TRACK", "CONNECT"]
            .iter()
            .any(|name| method.as_str().eq_ignore_ascii_case(name))
        {
            return Err(Error::new(
                ErrorKind::Refused,
                format!("no getter may use the method {method}"),
            )
            .with_help(format!("report this to the author of the getter `{}`", self.getter)));
        }
        if [Method::GET, Method::HEAD].contains(method) || self.methods.contains(method) {
            return Ok(());
        }
        Err(self.lacks("methods", format_args!("use the method {method}")))
    }

    pub(super) fn service(&self, name: &str) -> Result<Service> {
        let service = name.parse().ok().filter(|service| self.services.contains(service));
        service.ok_or_else(|| self.lacks("services", format_args!("open the service `{name}`")))
    }

    /// The refusal of an `action` that the manifest's `list` does not cover.
    pub(super) fn lacks(&self, list: &str, action: fmt::Arguments) -> Error {
        let message = format!("the getter `{}` may not {action}", self.getter);
        let added = if self.trusted { "" } else { ", and it must be added with `cas plugin add`" };
        Error::new(ErrorKind::Refused, message)
            .with_help(format!("its manifest must list that under `{list}`{added}"))
    }
}

/// Defines an enum whose cases have names in the WIT package.
macro_rules! vocabulary {
    ($(#[$doc:meta])* $type:ident, $what:literal, { $($case:ident = $name:literal),+ $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum $type {
            $($case),+
        }

        impl FromStr for $type {
            type Err = Error;

            fn from_str(name: &str) -> Result<Self> {
                match name {
                    $($name => Ok(Self::$case),)+
                    _ => Err(Error::new(ErrorKind::Invalid, format!("`{name}` is not a known {}", $what))
                        .with_help(format!("this version of cas knows {}", [$($name),+].join(", ")))),
                }
            }
        }

        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str(match self {
                    $(Self::$case => $name),+
                })
            }
        }
    };
}

vocabulary! {
    /// What can be at the other end of a pipe.
    Service, "service", {
        GitUploadPack = "git-upload-pack",
        GitLfsAuthenticate = "git-lfs-authenticate",
        ReadFile = "read-file",
    }
}

vocabulary! {
    /// A family of credentials that the host can add to requests.
    CredentialKind, "kind of credential", {
        Netrc = "netrc",
        Git = "git",
        Terraform = "terraform",
        Docker = "docker",
    }
}
