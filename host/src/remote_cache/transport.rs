//! Carrying the storage clients' requests over the host's own network layer, and so through policy,
//! the audit log, proxies and private authorities.

use std::collections::HashMap;
use std::fmt;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use http::header::AUTHORIZATION;
use http::{Method, Request};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse,
    HttpResponseBody, HttpService,
};
use tokio::time::{Instant, timeout};

use crate::error::{Error, ErrorKind, Result};
use crate::net::{Grant, Network, Session};
use crate::source::Source;

/// In bytes a second. A transfer that falls behind this pace by the time-out is given up.
const SLOWEST: f64 = 128.0 * 1024.0;
/// How much of an error's body is searched for its code.
const LONGEST_COMPLAINT: usize = 16 << 10;

#[derive(Clone)]
pub(super) struct Transport {
    network: Network,
    patience: Duration,
    /// One for each origin: a session's requests do not queue behind each other, which would count
    /// against the remote's time.
    sessions: Arc<Mutex<HashMap<String, Session>>>,
}

impl Transport {
    pub(super) fn new(network: &Network, patience: Duration) -> Self {
        Self { network: network.clone(), patience, sessions: Arc::default() }
    }

    async fn send(&self, request: Request<Bytes>) -> Result<HttpResponse> {
        let session = self.session(request.uri())?;
        let limit = self.patience.saturating_add(time_for(request.body()));
        let sent = timeout(limit, session.send(request, Some(Duration::MAX))).await;
        let (head, body) = sent.map_err(|_| too_slow(self.patience))??.into_parts();
        let chunks = paced(body.into_data_stream(), self.patience);
        if !head.status.is_success() {
            return Ok(HttpResponse::from_parts(head, error_code(chunks).await?.into()));
        }
        // The body must be `Sync`, which only the mutex makes it.
        let frames = Mutex::new(chunks.map_ok(Frame::data).map_err(failure).boxed());
        let frames =
            stream::poll_fn(move |context| frames.lock().unwrap().poll_next_unpin(context));
        Ok(HttpResponse::from_parts(head, HttpResponseBody::new(StreamBody::new(frames))))
    }

    fn session(&self, uri: &http::Uri) -> Result<Session> {
        let (Some(scheme), Some(authority)) = (uri.scheme(), uri.authority()) else {
            return Err(ErrorKind::Invalid.error("its endpoint is not a URL"));
        };
        let origin = format!("{scheme}://{authority}/");
        let opened = session(&self.network, &origin)?;
        Ok(self.sessions.lock().unwrap().entry(origin).or_insert(opened).clone())
    }
}

/// The host adds no login to its requests: the storage clients do that themselves.
pub(super) fn session(network: &Network, url: &str) -> Result<Session> {
    let grant = Grant {
        getter: "remote-cache".into(),
        is_builtin: false,
        origins: Vec::new(),
        services: Vec::new(),
        credentials: Vec::new(),
        methods: vec![Method::PUT, Method::POST, Method::DELETE],
        trusted: false,
    };
    Ok(network.session(&Source::parse_in(url, "/".as_ref())?, grant.into()))
}

impl HttpConnector for Transport {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.clone()))
    }
}

#[async_trait::async_trait]
impl HttpService for Transport {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let (mut head, body) = request.into_parts();
        // The GCS client sends even a blank token with an upload.
        if head.headers.get(AUTHORIZATION).is_some_and(|value| value == "Bearer ") {
            head.headers.remove(AUTHORIZATION);
        }
        let body = body.collect().await?.to_bytes();
        self.send(Request::from_parts(head, body)).await.map_err(failure)
    }
}

impl fmt::Debug for Transport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Transport").finish_non_exhaustive()
    }
}

/// Waiting spends patience and bytes earn it back, so a trickle ends as surely as a stall.
fn paced(
    chunks: impl Stream<Item = Result<Bytes>> + Unpin,
    patience: Duration,
) -> impl Stream<Item = Result<Bytes>> {
    stream::try_unfold((chunks, patience), move |(mut chunks, left)| async move {
        let start = Instant::now();
        let chunk = timeout(left, chunks.try_next()).await.map_err(|_| too_slow(patience))??;
        Ok(chunk.map(|chunk| {
            let left = left.saturating_sub(start.elapsed()).saturating_add(time_for(&chunk));
            (chunk, (chunks, left.min(patience)))
        }))
    })
}

/// The `<Code>` in an error's body. The rest may echo the request, session token and all.
async fn error_code(chunks: impl Stream<Item = Result<Bytes>>) -> Result<String> {
    let (mut chunks, mut body) = (pin!(chunks), Vec::new());
    while body.len() < LONGEST_COMPLAINT
        && let Some(chunk) = chunks.try_next().await?
    {
        body.extend(chunk);
    }
    let body = String::from_utf8_lossy(&body);
    let (_, rest) = body.split_once("<Code>").unwrap_or_default();
    Ok(rest.chars().take(64).take_while(char::is_ascii_alphanumeric).collect())
}

fn time_for(bytes: &Bytes) -> Duration {
    Duration::from_secs_f64(bytes.len() as f64 / SLOWEST)
}

pub(super) fn too_slow(patience: Duration) -> Error {
    let patience = humantime::format_duration(patience);
    ErrorKind::Unavailable.error(format!("it fell more than {patience} behind (--remote-timeout)"))
}

/// The kind decides whether the client tries again.
fn failure(error: Error) -> HttpError {
    let may_pass = error.kind() == ErrorKind::Unavailable;
    HttpError::new(if may_pass { HttpErrorKind::Request } else { HttpErrorKind::Unknown }, error)
}
