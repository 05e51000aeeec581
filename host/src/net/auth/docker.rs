//! Answering a container registry's challenge, as the Distribution token specification describes.

use bytes::{Bytes, BytesMut};
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, Method};
use secrecy::ExposeSecret;
use serde::Deserialize;
use tokio::time::timeout;
use url::{Url, form_urlencoded};

use super::bearer;
use super::challenge::Challenge;
use super::docker_login::{DockerLogin, is_hub};
use super::memo::Memo;
use super::netrc::Match;
use crate::error::{Error, ErrorKind, Result};
use crate::net::http::{Outgoing, Tries, web_url};
use crate::net::session::Reach;
use crate::net::{CredentialKind, Session, timed_out};
use crate::source::Origin;

const MAX_REPLY: usize = 1 << 20;

/// The `Authorization` header that each repository's challenge led to.
pub(super) type Tokens = Memo<Repository, Result<Option<HeaderValue>>>;

#[derive(PartialEq, Eq, Hash)]
pub(super) struct Repository {
    registry: Origin,
    name: Option<String>,
    /// Keeps a token that one address's login earned from serving another.
    login: blake3::Hash,
}

#[derive(Deserialize)]
struct Reply {
    token: Option<String>,
    access_token: Option<String>,
}

impl Session {
    /// The answer to an earlier challenge.
    pub(super) async fn docker_token(&self, request: &Outgoing) -> Option<HeaderValue> {
        self.network.keyring.docker.get(&self.registry_repository(request)?).await?.ok()?
    }

    pub(super) async fn answer_registry(
        &self,
        request: &Outgoing,
        challenge: &HeaderMap,
        refused: Option<&HeaderValue>,
    ) -> Result<Option<HeaderValue>> {
        let Some(repository) = self.registry_repository(request) else { return Ok(None) };
        let ask = async {
            let login = match self.address_login(request) {
                Some(login) => Some(DockerLogin::Password(login)),
                None => self.docker_login(request.url.authority()).await?,
            };
            // Not `default`, which would go to any token service that a registry cares to name.
            let login =
                login.or_else(|| self.netrc_login(request, Match::Host).map(DockerLogin::Password));
            match (Challenge::find(challenge, "bearer"), login) {
                (Some(challenge), login) => {
                    self.request_token(request, &challenge, login).await.map(Some)
                }
                (None, Some(DockerLogin::Password(login))) => Ok(Some(login.basic())),
                (None, _) => Ok(None),
            }
        };
        // A token has expired when the registry refuses it, whatever the clocks say.
        let is_good =
            |known: &Result<_>| matches!(known, Ok(Some(token)) if Some(token) != refused);
        self.network.keyring.docker.renew(repository, is_good, ask).await
    }

    /// `None` unless `request` goes to the source's registry. Docker Hub's has a name of its own.
    fn registry_repository(&self, request: &Outgoing) -> Option<Repository> {
        let to_hub = request.origin.scheme == "https"
            && is_hub(request.url.authority())
            && is_hub(self.source.url().authority());
        (self.may_spend(CredentialKind::Docker, request) && (request.reach == Reach::Own || to_hub))
            .then(|| Repository {
                registry: request.origin.clone(),
                name: repository_name(&request.url).map(str::to_owned),
                login: self.source.secrets_hash(),
            })
    }

    async fn request_token(
        &self,
        request: &Outgoing,
        challenge: &Challenge,
        login: Option<DockerLogin>,
    ) -> Result<HeaderValue> {
        let has_login = login.is_some();
        let asking = token_request(request, challenge, login)?;
        let mut response = self.transmit(&asking, &HeaderMap::new(), &mut Tries::Several).await?;
        let (realm, status) = (&asking.origin, response.status().as_u16());
        if matches!(status, 400 | 401 | 403) {
            let problem = if has_login { "turned down the login" } else { "wants a login" };
            return Err(ErrorKind::Unauthorized
                .error(format!("the registry's token service {realm} {problem} (HTTP {status})"))
                .with_help(format!("run `docker login {}`", request.url.authority())));
        }

        let limit = self.network.settings().stall_timeout;
        let mut body = BytesMut::new();
        let read = async {
            while body.len() <= MAX_REPLY
                && let Ok(Some(chunk)) = response.chunk().await
            {
                body.extend_from_slice(&chunk);
            }
        };
        timeout(limit, read).await.map_err(|_| timed_out(realm, limit, "stall-timeout"))?;
        let reply = serde_json::from_slice::<Reply>(&body).ok().filter(|_| status == 200);
        let mut tokens =
            reply.into_iter().flat_map(|reply| [reply.token, reply.access_token]).flatten();
        let token = tokens.find(|token| !token.is_empty()).ok_or_else(|| {
            ErrorKind::Unavailable
                .error(format!(
                    "the registry's token service {realm} gave no token (HTTP {status})"
                ))
                .with_help("try again later")
        })?;
        bearer(&token.into(), "the registry's token")
    }
}

fn token_request(
    request: &Outgoing,
    challenge: &Challenge,
    login: Option<DockerLogin>,
) -> Result<Outgoing> {
    let realm = challenge.get("realm").unwrap_or_default();
    let url = Url::parse(realm)
        .ok()
        .filter(|url| url.scheme() == "https")
        .ok_or_else(|| insecure(request, realm))?;
    let (mut url, origin) = web_url(url)?;

    // Whatever scope the registry suggests, only pulling is asked for.
    let suggested = challenge
        .get("scope")
        .and_then(|scope| scope.strip_prefix("repository:")?.split([':', ' ']).next());
    let scope =
        suggested.or(repository_name(&request.url)).map(|name| format!("repository:{name}:pull"));
    let parameters = [("service", challenge.get("service")), ("scope", scope.as_deref())];
    let parameters = parameters.into_iter().filter_map(|(name, value)| Some((name, value?)));

    let mut headers = HeaderMap::new();
    let (method, body) = if let Some(DockerLogin::IdentityToken(token)) = &login {
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/x-www-form-urlencoded"));
        let grant = [
            ("grant_type", "refresh_token"),
            ("client_id", "cas"),
            ("refresh_token", token.expose_secret()),
        ];
        let form = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(parameters)
            .extend_pairs(grant)
            .finish();
        (Method::POST, form.into())
    } else {
        url.query_pairs_mut().extend_pairs(parameters);
        (Method::GET, Bytes::new())
    };
    if let Some(DockerLogin::Password(login)) = &login {
        headers.insert(AUTHORIZATION, login.basic());
    }
    Ok(Outgoing { method, url, origin, reach: Reach::Redirect, login: None, headers, body })
}

fn insecure(request: &Outgoing, realm: &str) -> Error {
    ErrorKind::Refused
        .error(format!(
            "{} names `{realm}` as its token service, which is not an HTTPS URL",
            request.origin
        ))
        .with_help("logins and tokens travel over HTTPS only; tell whoever runs the registry")
}

/// The `<name>` in `/v2/<name>/manifests/<reference>`, and in the paths of blobs and tags.
fn repository_name(url: &Url) -> Option<&str> {
    url.path().strip_prefix("/v2/")?.rsplitn(3, '/').nth(2)
}
