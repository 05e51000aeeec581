//! Setting up each provider's client from its usual variables.
//!
//! Given no credentials, each would ask the machine's metadata service for some. Unless the user
//! opts in, requests then go unsigned. Skipping the signature is not enough, since an upload to GCS
//! looks up credentials all the same, so each client is also given blank ones.

use std::sync::Arc;

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey, AwsCredential};
use object_store::azure::{AzureConfigKey, AzureCredential, MicrosoftAzureBuilder};
use object_store::gcp::{GcpCredential, GoogleCloudStorageBuilder, GoogleConfigKey};
use object_store::local::LocalFileSystem;
use object_store::{ObjectStore, RetryConfig, StaticCredentialProvider};
use url::Url;

use super::Options;
use super::transport::Transport;
use crate::dirs;
use crate::error::{ErrorKind, Result};
use crate::net::Network;

pub(super) fn connect(
    url: &Url,
    options: &Options,
    network: &Network,
) -> Result<Arc<dyn ObjectStore>> {
    let transport = Transport::new(network, options.timeout);
    // A request that timed out has used up the time for retries too.
    let retry =
        RetryConfig { max_retries: 2, retry_timeout: options.timeout, ..RetryConfig::default() };
    macro_rules! build {
        ($builder:ty, $without_metadata:expr) => {{
            let builder = <$builder>::from_env().with_url(url.as_str());
            let builder = builder.with_http_connector(transport).with_retry(retry);
            let builder =
                if options.instance_credentials { builder } else { $without_metadata(builder) };
            Arc::new(builder.build().map_err(|cause| ErrorKind::Invalid.error(cause))?)
        }};
    }
    Ok(match url.scheme() {
        "s3" => build!(AmazonS3Builder, s3),
        "gs" => build!(GoogleCloudStorageBuilder, google),
        "az" => build!(MicrosoftAzureBuilder, azure),
        _ => Arc::new(LocalFileSystem::new()),
    })
}

/// A container's credentials come from a metadata service too, and so do not count.
fn s3(builder: AmazonS3Builder) -> AmazonS3Builder {
    use AmazonS3ConfigKey::{AccessKeyId, RoleArn, SecretAccessKey, WebIdentityTokenFile};
    let has = |key| builder.get_config_value(&key).is_some();
    if has(AccessKeyId) || has(SecretAccessKey) || has(WebIdentityTokenFile) && has(RoleArn) {
        return builder;
    }
    let blank = AwsCredential { key_id: String::new(), secret_key: String::new(), token: None };
    builder.with_skip_signature(true).with_credentials(fixed(blank))
}

fn google(builder: GoogleCloudStorageBuilder) -> GoogleCloudStorageBuilder {
    use GoogleConfigKey::{ApplicationCredentials, BearerToken, ServiceAccount, ServiceAccountKey};
    let keys = [ApplicationCredentials, BearerToken, ServiceAccount, ServiceAccountKey];
    if keys.iter().any(|key| builder.get_config_value(key).is_some()) {
        return builder;
    }
    let login =
        dirs::home().map(|home| home.join(".config/gcloud/application_default_credentials.json"));
    match login.filter(|file| file.exists()) {
        Some(file) => builder.with_application_credentials(file.to_string_lossy()),
        None => builder.with_credentials(fixed(GcpCredential { bearer: String::new() })),
    }
}

/// The kind of credential is named, since the automatic choice ends at managed identity.
fn azure(builder: MicrosoftAzureBuilder) -> MicrosoftAzureBuilder {
    use AzureConfigKey::*;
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
