//! Calling a getter for many sources at once. The first lends the call its session and its reporter.

use std::path::Path;
use std::sync::Arc;

use super::bindings::batch::BatchPlugin;
use super::bindings::batch::exports::cas::extras::batch::{Order, Question};
use super::instance::{Rights, run};
use super::{Answer, Call, Component, Failure, checked};
use crate::error::{ErrorKind, Result};
use crate::task;

impl Component {
    /// Gives one item for each call: `None` where the getter wants to be asked alone.
    pub(crate) async fn probe_many(&self, calls: Vec<Call>) -> Result<Vec<Option<Answer>>> {
        let question = |call: &Call| Question {
            source: call.source(self.limits),
            last: call.revision.clone(),
        };
        let (this, count) = (self.clone(), calls.len());
        let (questions, rights) = (Vec::from_iter(calls.iter().map(question)), rights_of(calls));
        let probed = task::blocking(move |cancel| {
            let _span = tracing::info_span!("probe many").entered();
            run(&this, rights, cancel, async |guest, store| {
                let guest = BatchPlugin::new(&mut *store, guest)?;
                guest.cas_extras_batch().call_probe_many(store, &questions).await
            })
        });
        let (answers, _) = probed.await?;
        if answers.len() != count {
            let message = format!("the getter gave {} answers to {count} questions", answers.len());
            return Err(ErrorKind::Other.error(message));
        }
        answers.into_iter().map(|answer| answer.map(checked).transpose()).collect()
    }

    /// `state_dir` is held as by [`Self::fetch`].
    pub(crate) async fn prefetch(
        &self,
        calls: Vec<Call>,
        state_dir: Arc<impl AsRef<Path> + Send + Sync + 'static>,
    ) -> Result<(), Failure> {
        let order = |call: &Call| Order {
            source: call.source(self.limits),
            revision: call.revision.clone(),
            path: call.path.clone(),
        };
        let (this, orders) = (self.clone(), Vec::from_iter(calls.iter().map(order)));
        task::blocking(move |cancel| {
            let _span = tracing::info_span!("prefetch").entered();
            let state_dir = Some((*state_dir).as_ref().to_owned());
            let prefetched = run(
                &this,
                Rights { state_dir, ..rights_of(calls) },
                cancel,
                async |guest, store| {
                    let guest = BatchPlugin::new(&mut *store, guest)?;
                    guest.cas_extras_batch().call_prefetch(store, &orders).await
                },
            );
            prefetched.map(drop)
        })
        .await
    }
}

fn rights_of(calls: Vec<Call>) -> Rights {
    calls.into_iter().next().map_or_else(Rights::default, |Call { session, reporter, .. }| Rights {
        session: Some(session),
        reporter,
        ..Rights::default()
    })
}
