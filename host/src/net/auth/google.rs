//! The access token for Google Cloud Storage.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use async_trait::async_trait;

use super::{Offer, Outgoing, Provider, bearer, is_origin_in};
use crate::net::CredentialKind;
use crate::net::cloud::Lookup;
use crate::net::session::Reach;
use crate::source::is_gcs_host;

#[derive(Default)]
pub(super) struct AccessToken {
    /// The metadata service is asked only once a bucket has turned a stranger away.
    has_account: AtomicBool,
}

#[async_trait]
impl Provider for AccessToken {
    async fn offer(&self, request: &Outgoing) -> Offer {
        if !is_for_bucket(request) || !is_google(request) {
            return Ok(None);
        }
        let session = &request.session;
        let token = match session.google_token(Lookup::Configured).await? {
            None if self.has_account.load(Relaxed) => {
                session.google_token(Lookup::Metadata).await?
            }
            found => found,
        };
        token.map(|it| bearer(&it.access_token.into(), "the Google access token")).transpose()
    }

    async fn look_further(&self, request: &Outgoing) -> bool {
        if !is_for_bucket(request) {
            return false;
        }
        if !is_google(request) {
            request.note_no_login(
                "any Google login of yours was withheld, since this server is not Google's".into(),
                &format!("if you trust it, set GOOGLE_BASE_URL={}", request.origin),
            );
            return false;
        }
        let cause = match request.session.google_token(Lookup::Metadata).await {
            Ok(Some(_)) => {
                self.has_account.store(true, Relaxed);
                return true;
            }
            Ok(None) => String::new(),
            Err(error) => format!(" ({error})"),
        };
        request.note_no_login(
            format!("no Google credentials were found{cause}"),
            "run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS",
        );
        false
    }
}

fn is_for_bucket(request: &Outgoing) -> bool {
    let is_storage =
        ["/storage/", "/download/storage/"].iter().any(|it| request.url.path().starts_with(it));
    request.may_spend(CredentialKind::Google) && request.reach == Reach::Own && is_storage
}

/// Whoever gets the token can use it anywhere, so an address alone cannot send it elsewhere.
fn is_google(Outgoing { origin, .. }: &Outgoing) -> bool {
    origin.scheme == "https" && is_gcs_host(&origin.host)
        || is_origin_in(&["GOOGLE_BASE_URL"], origin)
}
