//! The `TF_TOKEN_*` variables of Terraform and OpenTofu.

use std::env;

use async_trait::async_trait;
use secrecy::SecretString;

use super::{Offer, Outgoing, Provider, bearer};
use crate::net::CredentialKind;
use crate::net::session::Reach;

pub(super) struct Tokens;

#[async_trait]
impl Provider for Tokens {
    async fn offer(&self, request: &Outgoing) -> Offer {
        let Outgoing { url, origin, reach, .. } = request;
        if !request.may_spend(CredentialKind::Terraform) || origin.scheme != "https" {
            return Ok(None);
        }
        // A shell cannot name a variable with a port, so the source's own registry does without.
        let portless = || token(&origin.host).filter(|_| *reach == Reach::Own);
        let token = token(url.authority()).or_else(portless);
        token.map(|token| bearer(&token, "the TF_TOKEN_ variable")).transpose()
    }
}

/// The token for `host`, which ends in `:port` unless that is 443.
fn token(host: &str) -> Option<SecretString> {
    env::vars_os().find_map(|(name, value)| {
        let name = name.to_str()?.strip_prefix("TF_TOKEN_")?.replace("__", "-").replace('_', ".");
        let token = value.to_str()?.trim();
        (name.eq_ignore_ascii_case(host) && !token.is_empty()).then(|| token.into())
    })
}
