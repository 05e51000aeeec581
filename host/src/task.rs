//! Blocking work that stops when its future is dropped.

use tokio_util::sync::CancellationToken;

use crate::error::{ErrorKind, Result};

/// Tells blocking work that nobody waits for it any more.
#[derive(Clone, Default)]
pub(crate) struct Cancel(CancellationToken);

impl Cancel {
    pub(crate) fn check(&self) -> Result<()> {
        if self.0.is_cancelled() { Err(ErrorKind::Other.error("cancelled")) } else { Ok(()) }
    }

    pub(crate) async fn cancelled(&self) {
        self.0.cancelled().await;
    }
}

/// Runs `work` on a thread that may block. A runtime that shuts down waits for it, so work that
/// heeds its [`Cancel`] gets to clean up.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce(&Cancel) -> T + Send + 'static,
) -> T {
    let cancel = Cancel::default();
    let _guard = cancel.0.clone().drop_guard();
    let span = tracing::Span::current();
    match tokio::task::spawn_blocking(move || span.in_scope(|| work(&cancel))).await {
        Ok(output) => output,
        Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
        // The runtime is shutting down, and is about to drop this future too.
        Err(_) => std::future::pending().await,
    }
}
