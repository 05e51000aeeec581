//! Setting up each provider's client from its usual variables. An empty one counts as unset.
//!
//! Given no credentials, each would ask the machine's metadata service for some. Unless the user
//! opts in, requests then go unsigned. Skipping the signature is not enough, since an upload to GCS
//! looks up credentials all the same, so each client is also given blank ones.

use std::env;
use std::str::FromStr;
use std::sync::Arc;

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey, AwsCredential};
use object_store::azure::{AzureConfigKey, AzureCredential, MicrosoftAzureBuilder};
use object_store::gcp::{GcpCredential, GoogleCloudStorageBuilder, GoogleConfigKey};
use object_store::local::LocalFileSystem;
use object_store::{ObjectStore, RetryConfig, StaticCredentialProvider};
use url::Url;

use super::Options;
use super::credentials::Found;
use super::transport::{self, Transport};
use crate::error::{ErrorKind, Result};
use crate::net::{Lookup, Network, Session, service_account_file, variable};

pub(super) async fn connect(
    url: &Url,
    options: &Options,
    network: &Network,
) -> Result<Arc<dyn ObjectStore>> {
    let transport = Transport::new(network, options.timeout);
    // A request that timed out has used up the time for retries too.
    let retry =
        RetryConfig { max_retries: 2, retry_timeout: options.timeout, ..RetryConfig::default() };
    macro_rules! build {
        ($builder:expr) => {{
            let builder = $builder.with_url(url.as_str());
            let builder = builder.with_http_connector(transport).with_retry(retry);
            Arc::new(builder.build().map_err(|cause| ErrorKind::Invalid.error(cause))?)
        }};
    }
    let lookups: &[_] = match options.instance_credentials {
        true => &[Lookup::Configured, Lookup::Metadata],
        false => &[Lookup::Configured],
    };
    let session = || transport::session(network, url.as_str());
    Ok(match url.scheme() {
        "s3" => build!(s3(&session()?, lookups).await?),
        "gs" => build!(google(&session()?, lookups).await?),
        "az" => build!(azure(options.instance_credentials)),
        _ => Arc::new(LocalFileSystem::new()),
    })
}

/// The variables that start with `prefix`, are not empty and mean something to a client.
fn settings<K: FromStr>(prefix: &str) -> impl Iterator<Item = (K, String)> {
    let names = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    names
        .filter(move |name| name.starts_with(prefix))
        .filter_map(|name| Some((name.to_ascii_lowercase().parse().ok()?, variable(&name)?)))
}

async fn s3(session: &Session, lookups: &[Lookup]) -> Result<AmazonS3Builder> {
    let mut builder = settings("AWS_")
        .fold(AmazonS3Builder::new(), |builder, (key, value)| builder.with_config(key, value));
    if let Some(region) = session.aws_region().await {
        builder = builder.with_region(region);
    }
    let is_unsigned =
        builder.get_config_value(&AmazonS3ConfigKey::SkipSignature).is_some_and(|it| it == "true");
    if !is_unsigned && let Some(found) = Found::<AwsCredential>::first(session, lookups).await? {
        return Ok(builder.with_credentials(found));
    }
    let blank = AwsCredential { key_id: String::new(), secret_key: String::new(), token: None };
    Ok(builder.with_skip_signature(true).with_credentials(fixed(blank)))
}

/// A service account's key is left to the client, which needs no token service for it.
async fn google(session: &Session, lookups: &[Lookup]) -> Result<GoogleCloudStorageBuilder> {
    use GoogleConfigKey::{BearerToken, ServiceAccount, ServiceAccountKey};
    let builder = (variable("SERVICE_ACCOUNT").map(|path| (ServiceAccount, path)).into_iter())
        .chain(settings("GOOGLE_"))
        .fold(GoogleCloudStorageBuilder::new(), |it, (key, value)| it.with_config(key, value));
    let own = [BearerToken, ServiceAccount, ServiceAccountKey];
    if own.iter().any(|key| builder.get_config_value(key).is_some()) {
        return Ok(builder);
    }
    if let Some(file) = service_account_file() {
        return Ok(builder.with_application_credentials(file.to_string_lossy()));
    }
    Ok(match Found::<GcpCredential>::first(session, lookups).await? {
        Some(found) => builder.with_credentials(found),
        None => builder.with_credentials(fixed(GcpCredential { bearer: String::new() })),
    })
}

/// The kind of credential is named, since the automatic choice ends at managed identity.
fn azure(may_ask_metadata: bool) -> MicrosoftAzureBuilder {
    use AzureConfigKey::*;
    let builder = settings("AZURE_")
        .chain(variable("IDENTITY_ENDPOINT").map(|endpoint| (MsiEndpoint, endpoint)))
        .fold(MicrosoftAzureBuilder::new(), |builder, (key, value)| {
            builder.with_config(key, value)
        });
    if may_ask_metadata {
        return builder;
    }
    let has = |key| builder.get_config_value(&key).is_some();
    let is_on = |key| builder.get_config_value(&key).is_some_and(|value| value == "true");
    let is_application = has(ClientId) && has(AuthorityId);
    let kinds = [
        ("bearer_token", has(Token)),
        ("access_key", has(AccessKey) || is_on(UseEmulator)),
        ("workload_identity", is_application && has(FederatedTokenFile)),
        ("client_secret", is_application && has(ClientSecret)),
        ("sas_token", has(SasKey)),
        ("azure_cli", is_on(UseAzureCli)),
    ];
    let asked = builder.get_config_value(&CredentialType);
    let named = kinds.iter().find(|(kind, _)| asked.as_deref() == Some(kind));
    match named.or_else(|| kinds.iter().find(|(_, is_set)| *is_set)) {
        Some((kind, _)) => builder.with_config(CredentialType, *kind),
        None => builder
            .with_skip_signature(true)
            .with_credentials(fixed(AzureCredential::SASToken(Vec::new()))),
    }
}

fn fixed<T>(credential: T) -> Arc<StaticCredentialProvider<T>> {
    Arc::new(StaticCredentialProvider::new(credential))
}
