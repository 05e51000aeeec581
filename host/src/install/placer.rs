//! Running checkouts, which block, on threads of their own.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use tokio::sync::Semaphore;

use super::Request;
use crate::checkout::{Batch, Checkout, CheckoutOptions, Fault, Records};
use crate::digest::Digest;
use crate::error::Result;
use crate::event::Events;
use crate::store::{Store, Tree};
use crate::task;

/// It has jobs of its own, so that targets which wait for one slow source hold up no other.
pub(crate) struct Placer {
    store: Store,
    records: Records,
    events: Events,
    batch: Arc<Batch>,
    jobs: Semaphore,
}

impl Placer {
    pub(crate) fn new(store: Store, records: Records, events: Events, jobs: NonZeroUsize) -> Self {
        Self { store, records, events, batch: Arc::default(), jobs: Semaphore::new(jobs.get()) }
    }

    pub(super) async fn place(&self, request: &Request<'_>, tree: Tree) -> Result<(), Fault> {
        let (dest, earlier) = (request.dest.to_owned(), request.earlier);
        self.run(request.options, move |checkout| checkout.place(&dest, &tree, earlier)).await
    }

    /// See [`Checkout::remove`].
    pub(crate) async fn remove(
        &self,
        dest: PathBuf,
        earlier: Option<Digest>,
        options: CheckoutOptions,
    ) -> Result<bool> {
        self.run(options, move |checkout| checkout.remove(&dest, earlier)).await
    }

    /// See [`Checkout::compare`].
    pub(crate) async fn compare(&self, dest: PathBuf, tree: Digest) -> Result<Option<Vec<String>>> {
        self.run(CheckoutOptions::new(), move |checkout| checkout.compare(&dest, tree)).await
    }

    pub(super) async fn knows(&self, tree: Digest) -> bool {
        self.run(CheckoutOptions::new(), move |checkout| checkout.known_tree(tree).is_some()).await
    }

    async fn run<T: Send + 'static>(
        &self,
        options: CheckoutOptions,
        work: impl FnOnce(&Checkout<'_>) -> T + Send + 'static,
    ) -> T {
        let _job = self.jobs.acquire().await;
        let parts =
            (self.store.clone(), self.records.clone(), self.events.clone(), self.batch.clone());
        task::blocking(move |cancel| {
            let (_span, (store, records, events, batch)) =
                (tracing::info_span!("checkout").entered(), &parts);
            work(&Checkout { store, records, batch, options, events, cancel })
        })
        .await
    }
}
