//! Git's credentials: `http.extraHeader`, and its helpers by way of `git credential`.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use http::header::WWW_AUTHENTICATE;
use http::{HeaderMap, HeaderName, HeaderValue};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use secrecy::{ExposeSecret, SecretString};
use tokio::process::Command;
use url::Url;

use super::memo::Memo;
use super::{Login, secret_value};
use crate::error::{ErrorKind, Result};
use crate::net::child::{self, Answer};
use crate::net::http::Outgoing;
use crate::net::session::Reach;
use crate::net::{CredentialKind, Session, timed_out};
use crate::source::Origin;

/// How long a helper's answer stands even if it is refused. After that it may have expired.
const FRESH: Duration = Duration::from_secs(300);

/// What git said to each question, and when.
pub(super) type Logins = Memo<Question, (Instant, Result<Option<Arc<Filled>>>)>;

/// All that can change git's answer.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Question {
    origin: Origin,
    user: Option<blake3::Hash>,
    /// Only under `credential.useHttpPath`.
    path: Option<String>,
    /// The `credential.<url>` sections that apply.
    sections: Vec<String>,
}

pub(super) struct Filled {
    authorization: HeaderValue,
    /// Git's whole answer, which it wants back to store or erase.
    description: SecretString,
    settled: AtomicBool,
}

impl Session {
    /// A header that names no URL stays on the origin that the user named.
    pub(super) fn extra_headers(&self, request: &Outgoing) -> Result<HeaderMap> {
        let mut headers = HeaderMap::new();
        for setting in
            self.network.git_config()?.all_for_url("http.extraheader", &self.git_url(request))
        {
            if setting.value.is_empty() {
                headers.clear();
            } else if setting.scope.is_some()
                || request.reach == Reach::Own && !self.source.is_foreign()
            {
                let header = setting.value.split_once(':');
                let header = header.and_then(|(name, value)| {
                    Some((name.trim().parse::<HeaderName>().ok()?, value))
                });
                let (name, value) = header.ok_or_else(|| {
                    ErrorKind::Invalid
                        .error("git's http.extraHeader is not a header")
                        .with_help("write it as `Name: value`")
                })?;
                headers.append(name, secret_value(value.trim(), "git's http.extraHeader")?);
            }
        }
        Ok(headers)
    }

    /// The request's URL with the user that was typed, which git matches its settings against.
    pub(in crate::net) fn git_url(&self, request: &Outgoing) -> Url {
        let mut url = request.url.clone();
        if let Some(login) = self.typed_login(request) {
            let user = utf8_percent_encode(login.user.expose_secret(), NON_ALPHANUMERIC);
            // This fails only for a URL with no host.
            let _ = url.set_username(&user.to_string());
        }
        url
    }

    /// The login that git gave after an earlier 401.
    pub(super) async fn known_git_login(&self, request: &Outgoing) -> Result<Option<HeaderValue>> {
        Ok(self.filled(request).await?.map(|filled| filled.authorization.clone()))
    }

    pub(super) async fn ask_git(
        &self,
        request: &Outgoing,
        challenge: &HeaderMap,
    ) -> Result<Option<HeaderValue>> {
        let Some(question) = self.question(request)? else { return Ok(None) };
        let ask = async {
            let filled = self.fill(request, challenge).await;
            (Instant::now(), filled)
        };
        let (_, filled) =
            self.network.keyring.git.renew(question, |(at, _)| at.elapsed() < FRESH, ask).await;
        Ok(filled?.map(|filled| filled.authorization.clone()))
    }

    /// Has git `approve` or `reject` its login, if that is what was `sent`. Only the first verdict
    /// counts, so one repository that refuses a working login does not get it erased.
    pub(super) async fn tell_git(
        &self,
        request: &Outgoing,
        sent: &HeaderValue,
        verdict: &str,
    ) -> Result<()> {
        if let Some(filled) = self.filled(request).await?
            && filled.authorization == sent
            && !filled.settled.swap(true, Ordering::Relaxed)
        {
            // As in git, a helper that cannot store a login does not fail the fetch.
            let _ = self.git_credential(verdict, filled.description.expose_secret()).await;
        }
        Ok(())
    }

    async fn filled(&self, request: &Outgoing) -> Result<Option<Arc<Filled>>> {
        let Some(question) = self.question(request)? else { return Ok(None) };
        Ok(self.network.keyring.git.get(&question).await.and_then(|(_, filled)| filled.ok()?))
    }

    /// `None` if git is not to be asked about this request.
    fn question(&self, request: &Outgoing) -> Result<Option<Question>> {
        if !self.may_spend(CredentialKind::Git, request) || self.has_password(request) {
            return Ok(None);
        }
        let (config, url) = (self.network.git_config()?, self.repository(request));
        let by_path =
            config.for_url("credential.usehttppath", &url).is_some_and(|setting| setting.is_true());
        Ok(Some(Question {
            origin: request.origin.clone(),
            user: self
                .typed_login(request)
                .map(|login| blake3::hash(login.user.expose_secret().as_bytes())),
            path: by_path.then(|| url.path().to_owned()),
            sections: config.scopes("credential", &url),
        }))
    }

    /// Git files a login under the repository's URL, not under that of each request to it.
    fn repository(&self, request: &Outgoing) -> Url {
        let path = request.url.path();
        let end = ["/info/", "/git-upload-pack"].iter().find_map(|endpoint| path.rfind(endpoint));
        let mut url = self.git_url(request);
        url.set_query(None);
        url.set_path(if request.reach == Reach::Own {
            self.source.url().path()
        } else {
            &path[..end.unwrap_or(path.len())]
        });
        url
    }

    async fn fill(&self, request: &Outgoing, challenge: &HeaderMap) -> Result<Option<Arc<Filled>>> {
        let url = self.repository(request);
        // Neither a URL nor a header can hold a line break, so neither can add a line of its own.
        let mut input = format!("capability[]=authtype\nurl={url}\n");
        for header in
            challenge.get_all(WWW_AUTHENTICATE).iter().filter_map(|header| header.to_str().ok())
        {
            input += &format!("wwwauth[]={header}\n");
        }
        let description = match self.git_credential("fill", &input).await {
            Ok(Answer { success: true, stdout, .. }) => stdout,
            Err(error) if error.kind() == io::ErrorKind::TimedOut => {
                let what =
                    format_args!("git's credential helper to give a login for {}", request.origin);
                return Err(timed_out(
                    what,
                    self.network.settings().stall_timeout,
                    "stall-timeout",
                ));
            }
            Ok(Answer { stderr, .. }) => {
                // That git could not prompt is no news. What a helper said before that is.
                let complaint =
                    stderr.split("fatal: could not read").next().unwrap_or_default().trim();
                if !complaint.is_empty() {
                    self.network
                        .events
                        .warn(format!("git gave no login for {}: {complaint}", request.origin));
                }
                return Ok(None);
            }
            Err(error) => {
                tracing::debug!("cannot run git to ask for a login: {error}");
                return Ok(None);
            }
        };
        let field =
            |name| description.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('='));
        let authorization =
            match (field("authtype"), field("credential"), field("username"), field("password")) {
                (Some(scheme), Some(token), ..) => {
                    secret_value(&format!("{scheme} {token}"), "the credential helper's token")?
                }
                (.., Some(user), Some(password)) => {
                    Login { user: user.into(), password: password.into() }.basic()
                }
                _ => return Ok(None),
            };
        Ok(Some(Arc::new(Filled {
            authorization,
            description: description.into(),
            settled: false.into(),
        })))
    }

    async fn git_credential(&self, action: &str, input: &str) -> io::Result<Answer> {
        let mut git = Command::new("git");
        // Like `git clone`, take no helper from whichever repository the working directory is in.
        git.args(["credential", action]).env("GIT_DIR", "/dev/null");
        if !child::is_attended() {
            git.env("GIT_TERMINAL_PROMPT", "0").env("GCM_INTERACTIVE", "never");
        }
        child::ask(&mut git, input, self.network.settings().stall_timeout).await
    }
}
