//! AWS credentials, and signing with them.
//!
//! The providers are asked one by one, since `reqsign`'s own chain passes over one that fails: an
//! expired login would end as an unsigned request, or as the machine's role.

use http::header::HOST;
use http::{HeaderMap, Request};
pub(crate) use reqsign_aws_v4::Credential as AwsCredential;
use reqsign_aws_v4::{
    AssumeRoleWithWebIdentityCredentialProvider as WebIdentity, DefaultCredentialProvider,
    ECSCredentialProvider, EMPTY_STRING_SHA256, EnvCredentialProvider, IMDSv2CredentialProvider,
    ProcessCredentialProvider, RequestSigner, SharedConfig,
};
use reqsign_core::{Context, SignRequest};

use super::crypto::Ring;
use super::host::Host;
use super::{Lookup, is_good, variable};
use crate::error::{ErrorKind, Result};
use crate::net::Session;
use crate::net::http::Outgoing;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Wanted {
    lookup: Lookup,
    profile: Option<String>,
}

impl Session {
    /// With a `profile`, it alone is used, and must give some.
    pub(crate) async fn aws_credential(
        &self,
        lookup: Lookup,
        profile: Option<&str>,
    ) -> Result<Option<AwsCredential>> {
        let find = Box::pin(async {
            let host = Host::new(self, lookup);
            match (lookup, profile) {
                (Lookup::Metadata, _) => from_metadata(&host).await,
                (Lookup::Configured, None) => configured(host).await,
                (Lookup::Configured, Some(name)) => {
                    from_profile(host, name).await?.map(Some).ok_or_else(|| {
                        ErrorKind::Unauthorized
                            .error(format!("the AWS profile `{name}` is missing, or has no login"))
                            .with_help("set it up with `aws configure`, or remove `aws_profile=`")
                    })
                }
            }
        });
        let wanted = Wanted { lookup, profile: profile.map(Into::into) };
        self.network.clouds.aws.renew(wanted, is_good, find).await
    }

    /// The region of the variables, or else of the profile in force.
    pub(crate) async fn aws_region(&self) -> Option<String> {
        let context = Host::new(self, Lookup::Configured).context();
        SharedConfig::new().resolve_region(&context).await.ok().flatten()
    }
}

async fn configured(host: Host) -> Result<Option<AwsCredential>> {
    if let Some(found) = host.ask("AWS_ACCESS_KEY_ID", EnvCredentialProvider::new()).await? {
        return Ok(Some(found));
    }
    if let Some(found) = host.ask("AWS_WEB_IDENTITY_TOKEN_FILE", web_identity()).await? {
        return Ok(Some(found));
    }
    from_profile(host, &variable("AWS_PROFILE").unwrap_or("default".into())).await
}

/// Where a region is set, its own token service is asked, as Amazon's tools do.
fn web_identity() -> WebIdentity {
    let is_legacy = variable("AWS_STS_REGIONAL_ENDPOINTS").is_some_and(|it| it == "legacy");
    let region = variable("AWS_REGION").or_else(|| variable("AWS_DEFAULT_REGION"));
    match region.filter(|_| !is_legacy) {
        Some(region) => WebIdentity::new().with_region(region).with_regional_sts_endpoint(),
        None => WebIdentity::new(),
    }
}

async fn from_profile(mut host: Host, name: &str) -> Result<Option<AwsCredential>> {
    let what = format!("the AWS profile `{name}`");
    host.set("AWS_PROFILE", name);
    let profile = SharedConfig::new().load(&host.context()).await;
    let profile = profile.map_err(|cause| host.explain(&what, cause))?;
    if let (Some(role), Some(file)) =
        (profile.get("role_arn"), profile.get("web_identity_token_file"))
    {
        return host
            .ask(&what, web_identity().with_role_arn(role).with_web_identity_token_file(file))
            .await;
    }
    // Assuming a role takes a region, which a profile need not have.
    host.set("AWS_REGION", profile.region().unwrap_or("us-east-1"));
    let roles_keys_and_sso = DefaultCredentialProvider::builder()
        .no_env()
        .no_web_identity()
        .no_process()
        .no_ecs()
        .no_imds();
    let found = host.ask(&what, roles_keys_and_sso.build()).await?;
    match (found.filter(|it| !it.access_key_id.is_empty()), profile.get("credential_process")) {
        (None, Some(command)) => {
            host.ask(&what, ProcessCredentialProvider::new().with_command(command)).await
        }
        (found, _) => Ok(found),
    }
}

async fn from_metadata(host: &Host) -> Result<Option<AwsCredential>> {
    if let Some(found) = host.ask("the container's role", ECSCredentialProvider::new()).await? {
        return Ok(Some(found));
    }
    let mut instance = IMDSv2CredentialProvider::new();
    if variable("AWS_IMDSV1_FALLBACK").is_some_and(|it| it == "true") {
        instance = instance.with_imdsv1_fallback();
    }
    host.ask("the instance's role", instance).await
}

/// The headers that sign a request to S3.
pub(in crate::net) async fn sign(
    request: &Outgoing,
    credential: &AwsCredential,
    region: &str,
) -> Result<HeaderMap> {
    let unsigned = Request::builder().method(&request.method).uri(request.url.as_str()).body(());
    let (mut head, ()) = unsigned.map_err(|cause| ErrorKind::Invalid.error(cause))?.into_parts();
    for (name, value) in request.headers.iter().filter(|it| it.0.as_str().starts_with("x-amz-")) {
        head.headers.append(name, value.clone());
    }
    if request.body.is_empty() {
        let hash = http::HeaderValue::from_static(EMPTY_STRING_SHA256);
        head.headers.insert("x-amz-content-sha256", hash);
    }
    let (context, signer) = (Context::new().with_crypto(Ring), RequestSigner::new("s3", region));
    signer.sign_request(&context, &mut head, Some(credential), None).await.map_err(|cause| {
        let message = match (cause.kind(), credential.expires_in) {
            (reqsign_core::ErrorKind::CredentialInvalid, Some(end)) => {
                format!("the AWS credentials have expired, by this machine's clock, at {end}")
            }
            _ => format!("cannot sign with the AWS credentials: {cause}"),
        };
        ErrorKind::Unauthorized.error(message).with_help("log in again, and check the clock")
    })?;
    head.headers.remove(HOST);
    Ok(head.headers)
}
