//! The logins that `docker login` leaves in Docker's configuration file and credential helpers.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::{env, fs, io};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use secrecy::SecretString;
use serde::Deserialize;
use tokio::process::Command;

use super::Login;
use crate::config::is_absent;
use crate::dirs;
use crate::error::{ErrorKind, Result};
use crate::net::{Session, child, timed_out};

/// The name under which Docker files its own registry.
const HUB: &str = "https://index.docker.io/v1/";

#[derive(Clone)]
pub(super) enum DockerLogin {
    Password(Login),
    /// An OAuth 2 refresh token.
    IdentityToken(SecretString),
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ConfigFile {
    auths: Option<BTreeMap<String, Stored>>,
    cred_helpers: Option<BTreeMap<String, String>>,
    creds_store: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Stored {
    auth: String,
    username: String,
    password: String,
    identitytoken: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct HelperReply {
    username: String,
    secret: String,
}

/// `registry` is a host, with its port unless that is the default.
pub(super) async fn look_up(session: &Session, registry: &str) -> Result<Option<DockerLogin>> {
    let config = ConfigFile::load()?;
    let helper =
        entry(config.cred_helpers, registry).or(config.creds_store).filter(|name| !name.is_empty());
    let server = if is_hub(registry) { HUB } else { registry };
    if let Some(helper) = helper
        && let Some(login) = ask_helper(session, &helper, server).await?
    {
        return Ok(Some(login));
    }
    entry(config.auths, registry).map_or(Ok(None), |stored| stored.login(registry))
}

async fn ask_helper(session: &Session, helper: &str, server: &str) -> Result<Option<DockerLogin>> {
    let (program, limit) =
        (format!("docker-credential-{helper}"), session.network.settings().stall_timeout);
    let problem = match child::ask(Command::new(&program).arg("get"), server, limit).await {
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

impl ConfigFile {
    fn load() -> Result<Self> {
        let named = env::var_os("DOCKER_CONFIG")
            .filter(|directory| !directory.is_empty())
            .map(PathBuf::from);
        let Some(directory) = named.or_else(|| Some(dirs::home()?.join(".docker"))) else {
            return Ok(Self::default());
        };
        let path = directory.join("config.json");
        let invalid = |reason: String| {
            ErrorKind::Invalid
                .error(format!("cannot read {}: {reason}", path.display()))
                .with_help("correct it, or remove it and run `docker login` again")
        };
        let text = match fs::read_to_string(&path) {
            Err(error) if is_absent(&error) => String::new(),
            text => text.map_err(|error| invalid(error.to_string()))?,
        };
        match text.trim_start_matches('\u{feff}').trim_end() {
            "" => Ok(Self::default()),
            // serde's own message could quote a password.
            json => serde_json::from_str(json)
                .map_err(|error| invalid(format!("line {} is not valid", error.line()))),
        }
    }
}

impl Stored {
    fn login(self, registry: &str) -> Result<Option<DockerLogin>> {
        if !self.identitytoken.is_empty() {
            return Ok(Some(DockerLogin::IdentityToken(self.identitytoken.into())));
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
        Ok(password(user, secret))
    }
}

fn password(user: &str, secret: &str) -> Option<DockerLogin> {
    (!secret.is_empty())
        .then(|| DockerLogin::Password(Login { user: user.into(), password: secret.into() }))
}

/// Keys are host names, or from older tools URLs.
fn entry<T>(table: Option<BTreeMap<String, T>>, registry: &str) -> Option<T> {
    table?.into_iter().find_map(|(key, value)| {
        let host = key.rsplit("://").next()?.split('/').next()?;
        (host.eq_ignore_ascii_case(registry) || is_hub(host) && is_hub(registry)).then_some(value)
    })
}

pub(super) fn is_hub(host: &str) -> bool {
    matches!(host, "docker.io" | "index.docker.io" | "registry-1.docker.io")
}
