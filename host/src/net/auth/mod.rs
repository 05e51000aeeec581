//! Choosing the credentials for each hop of a request.

mod challenge;
mod docker;
mod docker_login;
mod git;
mod memo;
mod netrc;
mod terraform;

use std::sync::OnceLock;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderValue, StatusCode};
use secrecy::{ExposeSecret, SecretString};

use self::netrc::{Match, Netrc};
use super::http::Hop;
use super::session::Reach;
use super::{CredentialKind, Session};
use crate::error::{ErrorKind, Result};

/// The credentials that have been read or earned so far.
#[derive(Default)]
pub(super) struct Keyring {
    netrc: OnceLock<Netrc>,
    git: git::Logins,
    docker: docker::Tokens,
    docker_logins: docker_login::Logins,
}

#[derive(Clone)]
struct Login {
    user: SecretString,
    password: SecretString,
}

impl Login {
    fn basic(&self) -> HeaderValue {
        let pair = BASE64_STANDARD.encode(format!(
            "{}:{}",
            self.user.expose_secret(),
            self.password.expose_secret()
        ));
        secret_value(&format!("Basic {pair}"), "a login").expect("base64 is valid in a header")
    }
}

impl Session {
    /// The headers to add to `hop` before its server has asked for any.
    pub(super) async fn credentials(&self, hop: &Hop) -> Result<HeaderMap> {
        let mut headers = HeaderMap::new();
        if self.may_spend(CredentialKind::Git, hop) {
            headers.extend(self.extra_headers(hop)?);
        }
        if self.may_spend(CredentialKind::Netrc, hop) {
            headers.extend(self.configured_headers(hop)?);
        }
        if hop.headers.contains_key(AUTHORIZATION) {
            headers.remove(AUTHORIZATION);
        } else if let Some(authorization) =
            self.authorization(hop, headers.get(AUTHORIZATION)).await?
        {
            headers.insert(AUTHORIZATION, authorization);
        }
        Ok(headers)
    }

    /// The first that there is, in the order that docs/network.md gives.
    async fn authorization(
        &self,
        hop: &Hop,
        configured: Option<&HeaderValue>,
    ) -> Result<Option<HeaderValue>> {
        let address_login = || self.address_login(hop).map(|login| login.basic());
        let with_password = || address_login().filter(|_| self.has_password(hop));
        if let Some(found) =
            self.docker_token(hop).await.or_else(with_password).or_else(|| configured.cloned())
        {
            return Ok(Some(found));
        }
        if let Some(token) = self.terraform_token(hop) {
            return bearer(&token, "the TF_TOKEN_ variable").map(Some);
        }
        if let Some(login) = self.netrc_login(hop, Match::Default) {
            return Ok(Some(login.basic()));
        }
        Ok(self.known_git_login(hop).await?.or_else(address_login))
    }

    /// An `Authorization` header to try after a 401, other than the one that was `refused`.
    pub(super) async fn answer(
        &self,
        hop: &Hop,
        challenge: &HeaderMap,
        refused: Option<&HeaderValue>,
    ) -> Result<Option<HeaderValue>> {
        if hop.headers.contains_key(AUTHORIZATION) {
            return Ok(None);
        }
        let answer = match self.answer_registry(hop, challenge, refused).await? {
            Some(answer) => Some(answer),
            None => self.ask_git(hop, challenge).await?,
        };
        Ok(answer.filter(|answer| Some(answer) != refused))
    }

    /// Tells whoever supplied the header that was `sent` what the server made of it.
    pub(super) async fn settle(
        &self,
        hop: &Hop,
        sent: Option<&HeaderValue>,
        status: StatusCode,
    ) -> Result<()> {
        match sent {
            Some(sent) if status.is_success() => self.tell_git(hop, sent, "approve").await,
            Some(sent) if status == StatusCode::UNAUTHORIZED => {
                self.tell_git(hop, sent, "reject").await
            }
            _ => Ok(()),
        }
    }

    fn may_spend(&self, kind: CredentialKind, hop: &Hop) -> bool {
        let is_exposed = hop.origin.scheme == "http" && self.source.expects_encryption();
        self.grant.spends(kind) && hop.reach != Reach::Redirect && !is_exposed
    }

    fn typed_login<'a>(&'a self, hop: &'a Hop) -> Option<&'a crate::source::Login> {
        let own = self.source.login().filter(|_| self.grant.trusted && hop.reach == Reach::Own);
        hop.login.as_ref().or(own)
    }

    fn has_password(&self, hop: &Hop) -> bool {
        self.typed_login(hop).is_some_and(|login| login.password.is_some())
    }

    /// A user name alone is tried with an empty password, since it is often a token.
    fn address_login(&self, hop: &Hop) -> Option<Login> {
        let login = self.typed_login(hop)?;
        Some(Login {
            user: login.user.clone(),
            password: login.password.clone().unwrap_or_default(),
        })
    }

    fn configured_headers(&self, hop: &Hop) -> Result<HeaderMap> {
        let mut headers = HeaderMap::new();
        let Some(configured) = self.network.config.credentials(&hop.url) else {
            return Ok(headers);
        };
        for (header, value) in &configured.headers {
            let what = format!("the header {} for {}", header.name(), hop.origin);
            headers.insert(header.name(), secret_value(value.read()?.expose_secret(), &what)?);
        }
        if let Some(token) = &configured.token {
            headers.insert(
                AUTHORIZATION,
                bearer(&token.read()?, &format!("the token for {}", hop.origin))?,
            );
        }
        Ok(headers)
    }

    fn terraform_token(&self, hop: &Hop) -> Option<SecretString> {
        if !self.may_spend(CredentialKind::Terraform, hop) || hop.origin.scheme != "https" {
            return None;
        }
        // A shell cannot name a variable with a port, so the source's own registry does without.
        terraform::token(hop.url.authority())
            .or_else(|| terraform::token(&hop.origin.host).filter(|_| hop.reach == Reach::Own))
    }

    /// `at_home` is the loosest entry that serves the source's own origin.
    fn netrc_login(&self, hop: &Hop, at_home: Match) -> Option<Login> {
        if !self.may_spend(CredentialKind::Netrc, hop) {
            return None;
        }
        let on_own_host = self.source.origin().is_some_and(|own| own.host == hop.origin.host);
        let loosest = match hop.reach {
            Reach::Own if self.source.is_foreign() => Match::Host,
            Reach::Own => at_home,
            // The entry for the source's host must not follow it to whatever is on another port.
            _ if on_own_host && hop.url.port().is_some() => Match::HostAndPort,
            _ => Match::Host,
        };
        let user = self.typed_login(hop).map(|login| login.user.expose_secret());
        self.network
            .keyring
            .netrc
            .get_or_init(|| Netrc::load(&self.network.events))
            .login(&hop.url, user, loosest)
    }
}

fn bearer(token: &SecretString, what: &str) -> Result<HeaderValue> {
    if token.expose_secret().is_empty() {
        return Err(ErrorKind::Invalid
            .error(format!("{what} is empty"))
            .with_help("fill it in, or remove it"));
    }
    secret_value(&format!("Bearer {}", token.expose_secret()), what)
}

/// `what` names the secret in an error.
fn secret_value(text: &str, what: &str) -> Result<HeaderValue> {
    let mut value = HeaderValue::from_str(text).map_err(|_| {
        ErrorKind::Invalid
            .error(format!(
                "{what} holds a line break, or something else that is not printable ASCII"
            ))
            .with_help("copy it again; an HTTP header cannot carry that")
    })?;
    value.set_sensitive(true);
    Ok(value)
}
