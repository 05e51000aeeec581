//! `wasi:http`, served by the host's client.

use http_body_util::{BodyExt, Limited};
use wasmtime::StoreContextMut;
use wasmtime::component::{Linker, Resource};
use wasmtime_wasi_http::p2::bindings::http::outgoing_handler::Host as _;
use wasmtime_wasi_http::p2::types::HostOutgoingRequest;
use wasmtime_wasi_http::{
    Error as WasiError, RequestOptions, WasiBody, WasiHttpHooks, WasiHttpView,
};

use super::bindings::types;
use super::instance::State;
use super::verdict::{Failure, Verdict};
use crate::error::{Error, ErrorKind, Result};
use crate::net::Session;

/// A request's body is held whole, so that it can be sent again after a redirect or a challenge.
const REQUEST_BYTES: usize = 16 << 20;

type Boxed<T> = Box<dyn Future<Output = Result<T, WasiError>> + Send>;

/// wasmtime's own `handle` never frees the options that it is given, so a call would run out of
/// handles after a thousand requests.
pub(super) fn replace_handler(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    type Arguments = (Resource<HostOutgoingRequest>, Option<Resource<RequestOptions>>);
    let handle = |mut store: StoreContextMut<'_, State>, (request, options): Arguments| {
        let state = store.data_mut();
        let lent = options.as_ref().map(|options| Resource::new_borrow(options.rep()));
        let outcome = match state.http().handle(request, lent) {
            Ok(response) => Ok(response),
            Err(error) => Err(error.downcast()?),
        };
        if let Some(options) = options {
            state.table.delete(options)?;
        }
        wasmtime::Result::<_>::Ok((outcome,))
    };
    linker.allow_shadowing(true);
    linker.instance("wasi:http/outgoing-handler@0.2.12")?.func_wrap("handle", handle)?;
    linker.allow_shadowing(false);
    Ok(())
}

/// A call's way to the network, if it has one.
#[derive(Clone)]
pub(super) struct Connections {
    pub(super) session: Option<Session>,
    pub(super) verdict: Verdict,
}

impl Connections {
    pub(super) fn session(&self) -> Result<&Session> {
        self.session.as_ref().ok_or_else(|| {
            ErrorKind::Refused.error("the getter used the network in a call that must be pure")
        })
    }

    /// The failure to report for a getter's error.
    pub(super) fn explain(&self, error: types::Error) -> Failure {
        let mut failure = self.verdict.explain(error);
        if let Some(session) = &self.session {
            failure.error =
                session.name_ignored_settings(session.name_withheld_login(failure.error));
        }
        failure
    }

    async fn send(
        &self,
        request: http::Request<WasiBody>,
        options: Option<RequestOptions>,
    ) -> Result<http::Response<WasiBody>> {
        let session = self.session()?;
        let (head, body) = request.into_parts();
        let body = Limited::new(body, REQUEST_BYTES).collect().await;
        let body = body.map_err(|cause| {
            ErrorKind::Other.error(format!("the getter's request cannot be sent: {cause}"))
        })?;
        let timeout = options.and_then(|options| options.first_byte_timeout);
        let response =
            session.send(http::Request::from_parts(head, body.to_bytes()), timeout).await?;
        let connections = self.clone();
        Ok(response.map(|body| body.map_err(move |error| connections.tell(error)).boxed_unsync()))
    }

    fn tell(&self, error: Error) -> WasiError {
        WasiError::InternalError(Some(self.verdict.network_failed(error).message))
    }
}

impl WasiHttpHooks for Connections {
    fn set_host_header(&mut self) -> bool {
        false
    }

    fn send_request(
        &mut self,
        request: http::Request<WasiBody>,
        options: Option<RequestOptions>,
        _: Boxed<()>,
    ) -> Boxed<(http::Response<WasiBody>, Boxed<()>)> {
        let connections = self.clone();
        Box::new(async move {
            let response = connections
                .send(request, options)
                .await
                .map_err(|error| connections.tell(error))?;
            Ok((response, Box::new(async { Ok(()) }) as Boxed<()>))
        })
    }
}
