//! Signing requests to S3.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use async_trait::async_trait;
use http::HeaderMap;
use http::header::CONTENT_LENGTH;
use reqwest::Response;
use secrecy::ExposeSecret;

use super::{Outgoing, Provider, Timing, is_origin_in};
use crate::error::Result;
use crate::net::CredentialKind;
use crate::net::cloud::{self, AwsCredential, Lookup};
use crate::net::http::read_at_most;
use crate::net::session::Reach;
use crate::source::{AwsKeys, Origin, S3Host};

/// The request header by which a getter says which region to sign for. No server sees it.
pub(in crate::net) const REGION: &str = "cas-aws-region";

/// How much of an error's body is searched for its code.
const LONGEST_COMPLAINT: usize = 16 << 10;

#[derive(Default)]
pub(super) struct Signature {
    /// A metadata service is asked only once a bucket has turned a stranger away.
    has_role: AtomicBool,
}

#[async_trait]
impl Provider for Signature {
    async fn headers(&self, request: &Outgoing) -> Result<HeaderMap> {
        if !is_for_bucket(request) {
            return Ok(HeaderMap::new());
        }
        match self.credential(request).await? {
            Some(credential) => cloud::sign(request, &credential, &region(request)).await,
            None => Ok(HeaderMap::new()),
        }
    }

    async fn look_further(&self, request: &Outgoing) -> bool {
        if !is_for_bucket(request) {
            return false;
        }
        if !may_have_users_login(request) {
            request.note_no_login(
                "your AWS credentials were withheld, since another source chose this server".into(),
                &format!("if you trust it, set AWS_ENDPOINT_URL_S3={}", request.origin),
            );
            return false;
        }
        let cause = match request.session.aws_credential(Lookup::Metadata, None).await {
            Ok(Some(_)) => {
                self.has_role.store(true, Relaxed);
                return true;
            }
            Ok(None) => String::new(),
            Err(error) => format!(" ({error})"),
        };
        request.note_no_login(
            format!("no AWS credentials were found{cause}"),
            "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE",
        );
        false
    }

    /// S3's complaints repeat the key's id and the session token, so only two fields are passed on.
    async fn screen(&self, request: &Outgoing, mut response: Response) -> Result<Response> {
        if response.status().as_u16() < 400 || !is_for_bucket(request) {
            return Ok(response);
        }
        let body = read_at_most(request, &mut response, LONGEST_COMPLAINT).await?;
        let body = String::from_utf8_lossy(&body);
        let fields = ["Code", "Region"].into_iter().filter_map(|name| {
            let (_, rest) = body.split_once(&format!("<{name}>"))?;
            let word = rest.chars().take_while(|&c| c.is_ascii_alphanumeric() || c == '-');
            Some(format!("<{name}>{}</{name}>", word.take(64).collect::<String>()))
        });
        let mut screened =
            http::Response::new(format!("<Error>{}</Error>", fields.collect::<String>()));
        (*screened.status_mut(), *screened.headers_mut()) =
            (response.status(), response.headers().clone());
        screened.headers_mut().remove(CONTENT_LENGTH);
        Ok(screened.into())
    }
}

impl Signature {
    async fn credential(&self, request: &Outgoing) -> Result<Option<AwsCredential>> {
        let session = &request.session;
        if let Some(AwsKeys { id, secret, token }) = session.source.aws_keys()? {
            return Ok(Some(AwsCredential {
                access_key_id: id.expose_secret().into(),
                secret_access_key: secret.expose_secret().into(),
                session_token: token.map(|token| token.expose_secret().into()),
                expires_in: None,
            }));
        }
        if !may_have_users_login(request) {
            return Ok(None);
        }
        let profile = session.source.parameter("aws_profile").filter(|name| !name.is_empty());
        match session.aws_credential(Lookup::Configured, profile.as_deref()).await? {
            None if self.has_role.load(Relaxed) => {
                session.aws_credential(Lookup::Metadata, None).await
            }
            found => Ok(found),
        }
    }
}

/// Whether it goes to the source's own server, or from one of Amazon's to another, and wants a
/// signature.
fn is_for_bucket(request: &Outgoing) -> bool {
    let own = || request.session.source.origin();
    request.may_spend(CredentialKind::Aws)
        && (request.reach == Reach::Own
            || is_amazon(&request.origin) && own().is_some_and(|own| is_amazon(&own)))
        && request.timing() != Timing::Never
        && !request.url.query_pairs().any(|(name, _)| name == "X-Amz-Signature")
}

/// A signature shows the key's id and the session token, so a server that a registry or a module
/// chose gets one only if it is Amazon's, or the user has named it too.
fn may_have_users_login(request: &Outgoing) -> bool {
    request.is_to_named_origin()
        || is_amazon(&request.origin)
        || is_origin_in(&["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"], &request.origin)
}

fn is_amazon(origin: &Origin) -> bool {
    origin.scheme == "https" && S3Host::parse(&origin.host).is_some()
}

fn region(request: &Outgoing) -> String {
    let of_host = || S3Host::parse(&request.origin.host)?.region;
    let asked = || request.headers.get(REGION)?.to_str().ok();
    let region = of_host().or_else(asked).map(String::from);
    region.or_else(|| request.session.source.parameter("region")).unwrap_or("us-east-1".into())
}
