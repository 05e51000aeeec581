//! Choosing the stored login for a repository in a container registry.

use std::cmp::Reverse;
use std::io;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use secrecy::SecretString;
use serde::Deserialize;
use tokio::process::Command;

use super::Login;
use super::docker_config::{DockerConfig, Stored};
use super::memo::Memo;
use crate::error::{ErrorKind, Result};
use crate::event::Activity;
use crate::net::terraform::OciCredentials;
use crate::net::{Session, child, timed_out};

/// The name under which Docker files its own registry.
const HUB: &str = "https://index.docker.io/v1/";

#[derive(Clone)]
pub(super) enum DockerLogin {
    Password(Login),
    /// An OAuth 2 refresh token, for the token service.
    IdentityToken(SecretString),
    /// A token for the registry itself.
    RegistryToken(SecretString),
}

#[derive(Default)]
pub(super) struct Logins {
    from_helpers: Memo<Question, Result<Option<DockerLogin>>>,
}

#[derive(PartialEq, Eq, Hash)]
struct Question {
    helper: String,
    server: String,
}

/// What a login is wanted for.
#[derive(Clone, Copy)]
pub(super) struct Wanted<'a> {
    /// A host, with its port unless that is the default.
    pub(super) registry: &'a str,
    pub(super) repository: &'a str,
}

/// Where a login may be.
enum Candidate {
    Stored(Stored),
    Helper(String),
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct HelperReply {
    #[serde(alias = "username")]
    username: String,
    #[serde(alias = "secret")]
    secret: String,
}

impl Logins {
    /// The login that is stored under the longest start of the repository's name.
    pub(super) async fn find(
        &self,
        session: &Session,
        wanted: Wanted<'_>,
    ) -> Result<Option<DockerLogin>> {
        let tofu = session.network.terraform_config();
        let blocks = tofu.oci_credentials.iter();
        let mut candidates: Vec<_> =
            blocks.filter_map(|(key, block)| Some((wanted.depth(key)?, block.into()))).collect();
        for config in DockerConfig::all(&session.network)? {
            candidates.extend(wanted.candidates(config));
        }
        let last =
            tofu.oci_default_credentials.iter().map(|it| it.docker_credentials_helper.clone());
        candidates.extend(last.map(|helper| (0, Candidate::Helper(helper))));
        candidates.sort_by_key(|&(depth, _)| Reverse(depth));

        let server = if is_hub(wanted.registry) { HUB } else { wanted.registry };
        for (_, candidate) in candidates {
            let login = match candidate {
                Candidate::Stored(stored) => stored.login(wanted.registry)?,
                Candidate::Helper(helper) if helper.is_empty() => None,
                Candidate::Helper(helper) => {
                    let question = Question { helper: helper.clone(), server: server.into() };
                    self.from_helpers.recent(question, ask_helper(session, &helper, server)).await?
                }
            };
            if login.is_some() {
                return Ok(login);
            }
        }
        Ok(None)
    }
}

impl Wanted<'_> {
    /// Those that fit, each with its depth. As in Docker, a helper comes before the file's own entry.
    fn candidates(self, config: DockerConfig) -> impl Iterator<Item = (usize, Candidate)> {
        let mut helpers = config.cred_helpers.into_iter().flatten();
        let own = helpers.find(|(key, _)| self.depth(key).is_some()).map(|(_, helper)| helper);
        let helper = own.or(config.creds_store).map(|helper| (0, Candidate::Helper(helper)));
        let mut entries = Vec::from_iter(config.auths.unwrap_or_default());
        entries.sort_by_key(|(key, _)| key.contains("://"));
        let entries = entries.into_iter();
        helper.into_iter().chain(
            entries.filter_map(move |(key, it)| Some((self.depth(&key)?, Candidate::Stored(it?)))),
        )
    }

    /// How many of the repository's names `key` gives, if it fits. A key is a host and any start of
    /// a repository's name or, from older tools, the URL of the registry's API.
    fn depth(self, key: &str) -> Option<usize> {
        let place = key.split_once("://").map_or(key, |(_, place)| place);
        let (host, path) = place.split_once('/').unwrap_or((place, ""));
        let host = host.strip_suffix(":443").unwrap_or(host);
        if !(host.eq_ignore_ascii_case(self.registry) || is_hub(host) && is_hub(self.registry)) {
            return None;
        }
        let names: Vec<_> = path.split('/').filter(|name| !name.is_empty()).collect();
        if self.repository.split('/').take(names.len()).eq(names.iter().copied()) {
            return Some(names.len());
        }
        (place != key || matches!(names[..], ["v1" | "v2"])).then_some(0)
    }
}

impl From<&OciCredentials> for Candidate {
    fn from(block: &OciCredentials) -> Self {
        if !block.docker_credentials_helper.is_empty() {
            return Self::Helper(block.docker_credentials_helper.clone());
        }
        Self::Stored(Stored {
            auth: String::new(),
            username: block.username.clone(),
            password: block.password.clone(),
            identitytoken: block.refresh_token.clone(),
            registrytoken: block.access_token.clone(),
        })
    }
}

async fn ask_helper(session: &Session, helper: &str, server: &str) -> Result<Option<DockerLogin>> {
    let (program, limit) =
        (format!("docker-credential-{helper}"), session.network.settings().stall_timeout);
    let _prompt = session.network.events.begin(Activity::Prompt);
    let problem = match child::ask(
        Command::new(crate::os::program(&program)).arg("get"),
        server,
        limit,
    )
    .await
    {
        Ok(answer) if answer.success => match serde_json::from_str(&answer.stdout) {
            Ok(HelperReply { username, secret }) if username == "<token>" => {
                return Ok(Some(DockerLogin::IdentityToken(secret.into())));
            }
            Ok(HelperReply { username, secret }) => return Ok(password(&username, &secret)),
            Err(_) => "its answer is not a login".into(),
        },
        Ok(answer) if answer.stdout.contains("credentials not found") => return Ok(None),
        Ok(answer) => format!("it failed. {}", answer.stderr),
        Err(error) if error.kind() == io::ErrorKind::TimedOut => {
            return Err(timed_out(program, limit, "stall-timeout"));
        }
        Err(error) => error.to_string(),
    };
    // A public repository needs no login, so a broken helper should not stand in its way.
    session
        .network
        .events
        .warn(format!("{program} gave no login for {server}: {}", problem.trim_end()));
    Ok(None)
}

impl Stored {
    fn login(self, registry: &str) -> Result<Option<DockerLogin>> {
        if !self.identitytoken.is_empty() {
            return Ok(Some(DockerLogin::IdentityToken(self.identitytoken.into())));
        }
        if !self.registrytoken.is_empty() {
            return Ok(Some(DockerLogin::RegistryToken(self.registrytoken.into())));
        }
        if self.auth.is_empty() {
            return Ok(password(&self.username, &self.password));
        }
        let pair = BASE64_STANDARD
            .decode(self.auth.trim())
            .ok()
            .and_then(|bytes| String::from_utf8(bytes).ok());
        let (user, secret) =
            pair.as_deref().and_then(|pair| pair.split_once(':')).ok_or_else(|| {
                ErrorKind::Invalid
                    .error(format!(
                        "Docker's `auth` for {registry} is not a user name and password in base64"
                    ))
                    .with_help(format!("run `docker login {registry}` again"))
            })?;
        Ok(password(user, secret.trim_matches('\0')))
    }
}

fn password(user: &str, secret: &str) -> Option<DockerLogin> {
    (!secret.is_empty())
        .then(|| DockerLogin::Password(Login { user: user.into(), password: secret.into() }))
}

fn is_hub(host: &str) -> bool {
    matches!(host, "docker.io" | "index.docker.io" | "registry-1.docker.io")
}
