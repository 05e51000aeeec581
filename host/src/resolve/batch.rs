//! One probe, and one download, for many sources of one remote.

use std::sync::Arc;

use super::bound::BoundSource;
use super::gather::Group;
use super::lookup::Wanted;
use super::state::{StateDir, Turn};
use super::{Setup, fetch};
use crate::sandbox::{Answer, Call, Reporter, Revision};

impl BoundSource {
    /// `None` if this source must be probed alone.
    pub(super) async fn probe_with_others(&self, last: Option<Revision>) -> Option<Answer> {
        let command = &self.setup.command;
        let (batch, answer) = command.probes.join(self.group()?, self.call(last, None));
        if let Some(batch) = batch {
            batch.fill(&command.traffic, None).await;
            let _job = command.job().await;
            let (calls, members): (Vec<_>, Vec<_>) = batch.close().into_iter().unzip();
            match self.component.probe_many(self.for_all(calls, None)?).await {
                Ok(answers) => {
                    for (member, answer) in members.into_iter().zip(answers) {
                        if let Some(answer) = answer {
                            let _ = member.send(answer);
                        }
                    }
                }
                Err(error) => tracing::debug!(%error, "each source is probed alone"),
            }
        }
        answer.await.ok()
    }

    /// `None` if its getter takes one source at a time.
    fn group(&self) -> Option<Group> {
        let (remote, location) = (self.remote, self.address.location());
        self.component.batches().then(|| Group { remote, location, rights: self.rights() })
    }

    /// The address without its query.
    fn shown_remote(&self) -> String {
        self.shown().split('?').next().unwrap_or_default().into()
    }

    /// Has the getter's words name the remote, and not one source. `None` if there is only one.
    fn for_all(&self, mut calls: Vec<Call>, fetch_id: Option<u64>) -> Option<Vec<Call>> {
        let [first, _, ..] = &mut calls[..] else { return None };
        first.reporter = Reporter::new(&self.setup.events, self.shown_remote(), fetch_id);
        Some(calls)
    }
}

impl Wanted {
    /// Returns once the state directory holds this revision, or that has been tried. Whoever led
    /// the batch still has its turn at the remote.
    pub(super) async fn prefetch_with_others(&self) -> Option<Turn> {
        let (source, command) = (&self.source, &self.source.setup.command);
        let (batch, done) = command.fetches.join(source.group()?, self.call_for(None));
        let Some(batch) = batch else { return done.await.ok().and(None) };
        batch.fill(&command.traffic, Some(source.remote)).await;
        // The batch stays open while an earlier one has the remote.
        let turn = Turn::take(source).await.ok()?;
        let (calls, _members): (Vec<_>, Vec<_>) = batch.close().into_iter().unzip();
        if calls.len() > 1 && matches!(*turn.state, StateDir::Kept { .. }) {
            self.prefetch(calls, &turn.state).await;
            // A refusal may have taken the directory away.
            fs_err::create_dir_all(turn.state.path()).ok()?;
        }
        Some(turn)
    }

    async fn prefetch(&self, calls: Vec<Call>, state: &Arc<StateDir>) {
        let (source, Setup { store, .. }) = (&self.source, &*self.source.setup);
        let announced = fetch::announce(&source.setup, &source.shown_remote());
        let Some(calls) = source.for_all(calls, Some(announced.id)) else { return };
        let prefetch = source.component.prefetch(calls, state.clone());
        if let Err(failure) = fetch::undone_if_refused(state, store, prefetch).await {
            tracing::debug!(error = %failure.error, "each source is fetched alone");
        }
    }
}
