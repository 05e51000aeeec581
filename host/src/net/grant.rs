//! What one getter may ask of the network.

use std::fmt;

use http::Method;

use crate::error::{Error, ErrorKind, Result};
use crate::policy::OriginPattern;

/// The rights of a getter, from its manifest.
#[derive(Clone, Debug)]
pub(crate) struct Grant {
    pub(crate) getter: String,
    /// Whether the getter is part of `cas`.
    pub(crate) is_builtin: bool,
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
        let added =
            if self.trusted { "" } else { ", and it needs `cas plugin trust` or `cas plugin add`" };
        Error::new(ErrorKind::Refused, message)
            .with_help(format!("its manifest must list that under `{list}`{added}"))
    }
}

/// What can be at the other end of a pipe, by its name in the WIT package.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Service {
    GitUploadPack,
    GitLfsAuthenticate,
    ReadFile,
}

/// A family of credentials that the host can add to requests, by its name in the WIT package.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum CredentialKind {
    Netrc,
    Git,
    Terraform,
    Docker,
    Aws,
    Google,
}
