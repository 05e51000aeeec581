//! Putting one request on the wire, again if it fails in a way that may pass.

use std::time::{Duration, Instant, SystemTime};

use http::header::RETRY_AFTER;
use http::{HeaderMap, Method, StatusCode};
use reqwest::{Client, Request, Response};
use tokio::time::{sleep, timeout};

use super::Hop;
use super::client::Route;
use super::failure::{self, Failure, Outlook};
use crate::error::{ErrorKind, Result};
use crate::net::{Session, timed_out};
use crate::text::clean;

/// A server that asks for a longer pause than this is taken at its word, and not tried again.
const MAX_PAUSE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, PartialEq)]
pub(in crate::net) enum Tries {
    Several,
    /// Holds what is left of the time, which a request's redirects and logins share.
    OneWithin(Duration),
}

impl Session {
    /// Every HTTP request passes through here, and so through policy and the audit log.
    pub(in crate::net) async fn transmit(
        &self,
        hop: &Hop,
        credentials: &HeaderMap,
        tries: &mut Tries,
    ) -> Result<Response> {
        let route = self.route(hop)?;
        let retries = if *tries == Tries::Several { self.network.settings().retries } else { 0 };
        let (mut retried, mut has_timed_out) = (0, false);
        loop {
            let verdict = self.network.check_route(&hop.origin, &route).await;
            self.audit(hop.method.as_str(), hop.url.as_str(), route.proxy().as_deref(), verdict)?;
            let client = self.network.client(&hop.origin, &route)?;
            let outcome = self.attempt(&client, hop, &route, credentials, tries).await;
            let pause = match &outcome {
                Ok(response) => pause_for(hop, response, retried)?,
                Err(failure) => match failure.outlook {
                    Outlook::Passing => Some(back_off(retried)),
                    Outlook::Slow if !std::mem::replace(&mut has_timed_out, true) => {
                        Some(Duration::ZERO)
                    }
                    Outlook::Slow | Outlook::Lasting => None,
                },
            };
            let Some(pause) = pause.filter(|_| retried < retries) else {
                return outcome.map_err(|failure| failure.error);
            };
            drop(outcome);
            tracing::debug!("trying again in {pause:.1?}");
            sleep(pause).await;
            retried += 1;
        }
    }

    async fn attempt(
        &self,
        client: &Client,
        hop: &Hop,
        route: &Route,
        credentials: &HeaderMap,
        tries: &mut Tries,
    ) -> Result<Response, Failure> {
        let mut request = Request::new(hop.method.clone(), hop.url.clone());
        *request.headers_mut() = hop.headers.clone();
        request.headers_mut().extend(credentials.clone());
        if !hop.body.is_empty() || ![Method::GET, Method::HEAD].contains(&hop.method) {
            *request.body_mut() = Some(hop.body.clone().into());
        }

        let settings = self.network.settings();
        let limit = match *tries {
            Tries::OneWithin(left) => left.min(settings.stall_timeout),
            Tries::Several => settings.stall_timeout,
        };
        let started = Instant::now();
        let outcome = timeout(limit, client.execute(request)).await;
        if let Tries::OneWithin(left) = tries {
            *left = left.saturating_sub(started.elapsed());
        }

        let outcome = match outcome {
            Ok(Ok(response)) if response.status() == StatusCode::PROXY_AUTHENTICATION_REQUIRED => {
                Err(failure::proxy_login(route))
            }
            Ok(Ok(response)) => Ok(response),
            Ok(Err(cause)) => Err(failure::explain(&cause, &hop.origin, route, settings)),
            Err(_) if limit < settings.stall_timeout => {
                let message =
                    format!("{} did not answer in the time that the getter allows", hop.origin);
                Err(Outlook::Slow
                    .of(ErrorKind::Unavailable.error(message).with_help("try again later")))
            }
            Err(_) => Err(Outlook::Slow.of(timed_out(&hop.origin, limit, "stall-timeout"))),
        };
        match &outcome {
            Ok(response) => {
                tracing::debug!("{} {}: {}", hop.method, clean(hop.url.as_str()), response.status())
            }
            Err(failure) => {
                tracing::debug!("{} {}: {}", hop.method, clean(hop.url.as_str()), failure.error)
            }
        }
        outcome
    }
}

/// How long to wait before asking again, if that is worth it.
fn pause_for(hop: &Hop, response: &Response, retried: u8) -> Result<Option<Duration>> {
    let status = response.status();
    if !matches!(status.as_u16(), 408 | 429 | 500 | 502..=504) {
        return Ok(None);
    }
    let asked =
        response.headers().get(RETRY_AFTER).and_then(|value| retry_after(value.to_str().ok()?));
    match asked {
        // Not `Unavailable`, which would have the whole fetch start again at once.
        Some(pause) if pause > MAX_PAUSE => Err(ErrorKind::Other
            .error(format!("{} answered {status}", hop.origin))
            .with_help(format!("try again in {} seconds, as it asks", pause.as_secs()))),
        _ => Ok(Some(asked.unwrap_or_else(|| back_off(retried)))),
    }
}

fn retry_after(value: &str) -> Option<Duration> {
    let date = || {
        Some(
            httpdate::parse_http_date(value)
                .ok()?
                .duration_since(SystemTime::now())
                .unwrap_or_default(),
        )
    };
    value.parse().ok().map(Duration::from_secs).or_else(date)
}

/// Doubles from about a fifth of a second. The jitter keeps parallel fetches from returning together.
pub(super) fn back_off(retried: u8) -> Duration {
    Duration::from_millis(fastrand::u64(125..=250) << retried.min(6))
}
