//! The tokens and headers under `[origins]` in the configuration file.

use async_trait::async_trait;
use http::HeaderMap;
use http::header::AUTHORIZATION;
use secrecy::ExposeSecret;

use super::{Held, Outgoing, Provider, bearer, secret_value};
use crate::error::Result;
use crate::net::CredentialKind;

pub(super) struct Origins;

#[async_trait]
impl Provider for Origins {
    async fn headers(&self, request: &Outgoing) -> Result<HeaderMap> {
        let (mut headers, origin) = (HeaderMap::new(), &request.origin);
        let entry = request.session.network.config.credentials(&request.url);
        let Some(entry) = entry.filter(|_| request.may_spend(CredentialKind::Netrc)) else {
            return Ok(headers);
        };
        for (header, value) in &entry.headers {
            let what = format!("the header {} for {origin}", header.name());
            headers.insert(header.name(), secret_value(value.read()?.expose_secret(), &what)?);
        }
        if let Some(token) = &entry.token {
            let what = format!("the token for {origin}");
            headers.insert(AUTHORIZATION, bearer(&token.read()?, &what)?);
        }
        Ok(headers)
    }

    fn held(&self, request: &Outgoing) -> Option<Held> {
        let entry = request.session.network.config.credentials(&request.url)?;
        let what = if entry.token.is_some() { "token" } else { "header" };
        let what = format!("the {what} that is configured for {}", request.origin);
        Some(Held { what, kind: Some(CredentialKind::Netrc) })
    }
}
