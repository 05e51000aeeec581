//! Choosing the credentials for each request.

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
use super::http::Outgoing;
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
    /// The headers to add to `request` before its server has asked for any.
    pub(super) async fn credentials(&self, request: &Outgoing) -> Result<HeaderMap> {
        let mut headers = HeaderMap::new();
        if self.may_spend(CredentialKind::Git, request) {
            headers.extend(self.extra_headers(request)?);
        }
        if self.may_spend(CredentialKind::Netrc, request) {
            headers.extend(self.configured_headers(request)?);
        }
        if request.headers.contains_key(AUTHORIZATION) {
            headers.remove(AUTHORIZATION);
        } else if let Some(authorization) =
            self.authorization(request, headers.get(AUTHORIZATION)).await?
        {
            headers.insert(AUTHORIZATION, authorization);
        }
        Ok(headers)
    }

    /// The first that there is, in the order that docs/network.md gives.
    async fn authorization(
        &self,
        request: &Outgoing,
        configured: Option<&HeaderValue>,
    ) -> Result<Option<HeaderValue>> {
        let address_login = || self.address_login(request).map(|login| login.basic());
        let with_password = || address_login().filter(|_| self.has_password(request));
        if let Some(found) =
            self.docker_token(request).await.or_else(with_password).or_else(|| configured.cloned())
        {
            return Ok(Some(found));
        }
        if let Some(token) = self.terraform_token(request) {
            return bearer(&token, "the TF_TOKEN_ variable").map(Some);
        }
        if let Some(login) = self.netrc_login(request, Match::Default) {
            return Ok(Some(login.basic()));
        }
        Ok(self.known_git_login(request).await?.or_else(address_login))
    }

    /// An `Authorization` header to try after a 401, other than the one that was `refused`.
    pub(super) async fn answer(
        &self,
        request: &Outgoing,
        challenge: &HeaderMap,
        refused: Option<&HeaderValue>,
    ) -> Result<Option<HeaderValue>> {
        if request.headers.contains_key(AUTHORIZATION) {
            return Ok(None);
        }
        let answer = match self.answer_registry(request, challenge, refused).await? {
            Some(answer) => Some(answer),
            None => self.ask_git(request, challenge).await?,
        };
        Ok(answer.filter(|answer| Some(answer) != refused))
    }

    /// Tells whoever supplied the header that was `sent` what the server made of it.
    pub(super) async fn settle(
        &self,
        request: &Outgoing,
        sent: Option<&HeaderValue>,
        status: StatusCode,
    ) -> Result<()> {
        match sent {
            Some(sent) if status.is_success() => self.tell_git(request, sent, "approve").await,
            Some(sent) if status == StatusCode::UNAUTHORIZED => {
                self.tell_git(request, sent, "reject").await
            }
            _ => Ok(()),
        }
    }

    fn may_spend(&self, kind: CredentialKind, request: &Outgoing) -> bool {
        let is_exposed = request.origin.scheme == "http" && self.source.expects_encryption();
        self.grant.spends(kind) && request.reach != Reach::Redirect && !is_exposed
    }

    fn typed_login<'a>(&'a self, request: &'a Outgoing) -> Option<&'a crate::source::Login> {
        let own = self.source.login().filter(|_| self.grant.trusted && request.reach == Reach::Own);
        request.login.as_ref().or(own)
    }

    fn has_password(&self, request: &Outgoing) -> bool {
        self.typed_login(request).is_some_and(|login| login.password.is_some())
    }

    /// A user name alone is tried with an empty password, since it is often a token.
    fn address_login(&self, request: &Outgoing) -> Option<Login> {
        let login = self.typed_login(request)?;
        Some(Login {
            user: login.user.clone(),
            password: login.password.clone().unwrap_or_default(),
        })
    }

    fn configured_headers(&self, request: &Outgoing) -> Result<HeaderMap> {
        let mut headers = HeaderMap::new();
        let Some(configured) = self.network.config.credentials(&request.url) else {
            return Ok(headers);
        };
        for (header, value) in &configured.headers {
            let what = format!("the header {} for {}", header.name(), request.origin);
            headers.insert(header.name(), secret_value(value.read()?.expose_secret(), &what)?);
        }
        if let Some(token) = &configured.token {
            headers.insert(
                AUTHORIZATION,
                bearer(&token.read()?, &format!("the token for {}", request.origin))?,
            );
        }
        Ok(headers)
    }

    fn terraform_token(&self, request: &Outgoing) -> Option<SecretString> {
        if !self.may_spend(CredentialKind::Terraform, request) || request.origin.scheme != "https" {
            return None;
        }
        // A shell cannot name a variable with a port, so the source's own registry does without.
        terraform::token(request.url.authority()).or_else(|| {
            terraform::token(&request.origin.host).filter(|_| request.reach == Reach::Own)
        })
    }

    /// `at_home` is the loosest entry that serves the source's own origin.
    fn netrc_login(&self, request: &Outgoing, at_home: Match) -> Option<Login> {
        if !self.may_spend(CredentialKind::Netrc, request) {
            return None;
        }
        let on_own_host = self.source.origin().is_some_and(|own| own.host == request.origin.host);
        let loosest = match request.reach {
            Reach::Own if self.source.is_foreign() => Match::Host,
            Reach::Own => at_home,
            // The entry for the source's host must not follow it to whatever is on another port.
            _ if on_own_host && request.url.port().is_some() => Match::HostAndPort,
            _ => Match::Host,
        };
        let user = self.typed_login(request).map(|login| login.user.expose_secret());
        self.network.keyring.netrc.get_or_init(|| Netrc::load(&self.network.events)).login(
            &request.url,
            user,
            loosest,
        )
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
