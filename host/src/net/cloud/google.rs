//! Access tokens for Google Cloud: its application default credentials.

use std::path::{Path, PathBuf};

pub(crate) use reqsign_google::Token as GoogleToken;
use reqsign_google::{
    AuthorizedUserCredentialProvider, Credential, FileCredentialProvider,
    ServiceAccountTokenCredentialProvider, VmMetadataCredentialProvider,
};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::host::{self, Host};
use super::{Lookup, is_good, variable};
use crate::dirs;
use crate::error::{ErrorKind, Result};
use crate::net::Session;

const TOKEN_URI: &str = "https://oauth2.googleapis.com/token";

impl Session {
    pub(crate) async fn google_token(&self, lookup: Lookup) -> Result<Option<GoogleToken>> {
        let find = Box::pin(async {
            let host = Host::new(self, lookup);
            let found = match (lookup, variable("GOOGLE_OAUTH_ACCESS_TOKEN"), credentials_file()) {
                (Lookup::Metadata, ..) => from_metadata(&host).await?,
                (_, Some(access_token), _) => {
                    return Ok(Some(GoogleToken { access_token, expires_at: None }));
                }
                (_, None, Some(file)) => from_file(&host, &file).await?,
                (_, None, None) => None,
            };
            Ok(found.and_then(|credential| credential.token))
        });
        self.network.clouds.google.renew(lookup, is_good, find).await
    }
}

/// The file that the variable names, or else that of `gcloud auth application-default login`.
fn credentials_file() -> Option<PathBuf> {
    variable("GOOGLE_APPLICATION_CREDENTIALS").map(PathBuf::from).or_else(|| {
        let gcloud = variable("CLOUDSDK_CONFIG").map(PathBuf::from);
        let gcloud = gcloud.or_else(|| Some(dirs::roaming()?.join("gcloud")));
        let gcloud = gcloud.or_else(|| Some(dirs::home()?.join(".config/gcloud")))?;
        Some(gcloud.join("application_default_credentials.json")).filter(|file| file.exists())
    })
}

/// The file of default credentials, if it holds a service account's key.
pub(crate) fn service_account_file() -> Option<PathBuf> {
    credentials_file()
        .filter(|file| parse(file).is_ok_and(|json| json["type"] == "service_account"))
}

fn parse(file: &Path) -> Result<Value> {
    let json = host::read(file).map_err(|cause| cause.to_string()).and_then(|bytes| {
        serde_json::from_slice(&bytes).map_err(|it| format!("{} is not JSON: {it}", file.display()))
    });
    json.map_err(|cause| {
        ErrorKind::Unauthorized
            .error(format!("cannot read the Google credentials: {cause}"))
            .with_help("GOOGLE_APPLICATION_CREDENTIALS must be the path of a JSON file")
    })
}

async fn from_file(host: &Host, file: &Path) -> Result<Option<Credential>> {
    let (json, what) = (parse(file)?, file.display().to_string());
    let uri = json["token_uri"].as_str().unwrap_or(TOKEN_URI);
    let explain = |cause| host.explain(&what, cause);
    match json["type"].as_str() {
        Some("service_account") => {
            let provider = fields(&json).map(ServiceAccountTokenCredentialProvider::new);
            host.ask(&what, provider.and_then(|it| it.with_token_uri(uri)).map_err(explain)?).await
        }
        Some("authorized_user") => {
            let provider = fields(&json).map(AuthorizedUserCredentialProvider::new);
            host.ask(&what, provider.and_then(|it| it.with_token_uri(uri)).map_err(explain)?).await
        }
        _ => host.ask(&what, FileCredentialProvider::new(&what)).await,
    }
}

/// The parser's own message may quote a secret.
fn fields<T: DeserializeOwned>(json: &Value) -> reqsign_core::Result<T> {
    T::deserialize(json)
        .map_err(|_| reqsign_core::Error::config_invalid("it lacks a field that its type needs"))
}

async fn from_metadata(host: &Host) -> Result<Option<Credential>> {
    if variable("NO_GCE_CHECK").is_some_and(|it| it.eq_ignore_ascii_case("true")) {
        return Ok(None);
    }
    host.ask("the machine's service account", VmMetadataCredentialProvider::new()).await
}
