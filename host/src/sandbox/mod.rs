//! Running getters: wasmtime, and the host side of each WIT import.

mod batch;
mod bindings;
mod code;
mod config;
mod crash;
mod embedded;
mod engine;
mod hash;
mod http;
mod instance;
#[cfg(windows)]
mod open_files;
mod pipe;
mod report;
mod sink;
mod verdict;

use std::path::Path;
use std::sync::{Arc, LazyLock};

use url::Url;
use wasmtime::component::InstancePre;

use self::bindings::batch::BatchPluginIndices;
pub(crate) use self::bindings::cas::getter::types::{Answer, Keys, Redirect, Revision};
pub(crate) use self::bindings::exports::cas::getter::plugin::Manifest;
use self::bindings::sparse::{SparsePlugin, SparsePluginIndices};
use self::bindings::{GetterPlugin, GetterPluginIndices, types};
pub(crate) use self::embedded::{Aligned, Embedded};
use self::instance::{Rights, State, run};
pub(crate) use self::report::Reporter;
pub(crate) use self::verdict::{Blame, Failure};
use crate::error::{Error, ErrorKind, Result};
use crate::event::Events;
use crate::limits::Limits;
use crate::net::Session;
use crate::store::{Intake, Store, Tree};
use crate::{task, text};

const LONGEST_REVISION: usize = 1024;

/// A compiled getter that fits the interface. Cloning it is cheap.
#[derive(Clone)]
pub(crate) struct Component {
    pre: InstancePre<State>,
    batches: bool,
    fetches_parts: bool,
    limits: Limits,
}

/// What `probe` and `fetch` have in common.
pub(crate) struct Call {
    pub(crate) url: Url,
    /// `last` for `probe`, and the one that is wanted for `fetch`.
    pub(crate) revision: Option<Revision>,
    /// The one path to fetch, if the getter fetches parts.
    pub(crate) path: Option<Vec<u8>>,
    /// 0 for all history.
    pub(crate) clone_depth: u32,
    pub(crate) session: Session,
    pub(crate) reporter: Reporter,
}

/// What a fetch gave.
pub(crate) enum Fetched {
    Listing(Tree, Option<Revision>),
    Redirect(Redirect),
}

impl Component {
    /// Blocks, for seconds if the code has to be compiled.
    pub(crate) fn load(
        wasm: &[u8],
        embedded: Option<&Embedded>,
        limits: Limits,
        events: &Events,
    ) -> Result<Self> {
        // The linker takes as long to set up as embedded code takes to load.
        rayon::spawn(|| _ = LazyLock::force(&engine::LINKER));
        let component = match embedded.and_then(|code| code.component(&engine::ENGINE)) {
            Some(component) => component,
            None => code::load(wasm, events)?,
        };
        let pre = engine::LINKER
            .instantiate_pre(&component)
            .and_then(|pre| GetterPluginIndices::new(&pre).map(|_| pre))
            .map_err(|cause| {
                ErrorKind::Invalid
                    .error(format!(
                        "it does not fit the getter interface: {}",
                        bindings::guest_text(&format!("{cause:#}"))
                    ))
                    .with_help("build it against the world `getter-plugin` of `cas:getter@0.1.0`")
            })?;
        let batches = BatchPluginIndices::new(&pre).is_ok();
        let fetches_parts = SparsePluginIndices::new(&pre).is_ok();
        Ok(Self { pre, batches, fetches_parts, limits })
    }

    /// Whether it exports `cas:extras/batch`.
    pub(crate) fn batches(&self) -> bool {
        self.batches
    }

    /// Whether it exports `cas:extras/sparse`.
    pub(crate) fn fetches_parts(&self) -> bool {
        self.fetches_parts
    }

    pub(crate) async fn describe(&self) -> Result<Manifest> {
        let this = self.clone();
        let described = task::blocking(move |cancel| {
            run(&this, Rights::default(), cancel, async |guest, store| {
                let guest = GetterPlugin::new(&mut *store, guest)?;
                guest.cas_getter_plugin().call_describe(store).await.map(Ok)
            })
        });
        Ok(described.await?.0)
    }

    pub(crate) async fn key(&self, url: &Url, revision: Option<&Revision>) -> Result<Keys> {
        let this = self.clone();
        let source = types::Source { url: url.to_string(), settings: Vec::new() };
        // The hint is never stored, so no name may depend on it.
        let revision =
            revision.map(|it| Revision { stable: it.stable, ..Revision::bare(it.id.clone()) });
        let keyed = task::blocking(move |cancel| {
            let _span = tracing::info_span!("key").entered();
            run(&this, Rights::default(), cancel, async |guest, store| {
                let guest = GetterPlugin::new(&mut *store, guest)?;
                guest.cas_getter_getter().call_key(store, &source, revision.as_ref()).await
            })
        });
        Ok(keyed.await?.0)
    }

    pub(crate) async fn probe(&self, call: Call) -> Result<Answer> {
        let (this, source) = (self.clone(), call.source(self.limits));
        let rights =
            Rights { session: Some(call.session), reporter: call.reporter, ..Rights::default() };
        let probed = task::blocking(move |cancel| {
            let _span = tracing::info_span!("probe").entered();
            run(&this, rights, cancel, async |guest, store| {
                let guest = GetterPlugin::new(&mut *store, guest)?;
                guest.cas_getter_getter().call_probe(store, &source, call.revision.as_ref()).await
            })
        });
        checked(probed.await?.0)
    }

    /// Stores the listing and its blobs. `state_dir` is held until the guest has really stopped,
    /// which for a cancelled call is after this future is gone.
    pub(crate) async fn fetch(
        &self,
        call: Call,
        into: &Store,
        state_dir: Arc<impl AsRef<Path> + Send + Sync + 'static>,
    ) -> Result<Fetched, Failure> {
        let (this, source, into) = (self.clone(), call.source(self.limits), into.clone());
        task::blocking(move |cancel| {
            let _span = tracing::info_span!("fetch").entered();
            let rights = Rights {
                session: Some(call.session),
                intake: Some(Intake::new(&into, this.limits)),
                state_dir: Some((*state_dir).as_ref().to_owned()),
                reporter: call.reporter,
            };
            let (answer, intake) = run(&this, rights, cancel, async |guest, store| {
                let revision = call.revision.as_ref();
                if let Some(path) = &call.path {
                    let guest = SparsePlugin::new(&mut *store, guest)?;
                    return guest
                        .cas_extras_sparse()
                        .call_fetch_part(store, &source, revision, path)
                        .await;
                }
                let guest = GetterPlugin::new(&mut *store, guest)?;
                guest.cas_getter_getter().call_fetch(store, &source, revision).await
            })?;
            let revision = match checked(answer)? {
                Answer::Redirect(redirect) => return Ok(Fetched::Redirect(redirect)),
                Answer::Revision(revision) => Some(revision),
                Answer::Unknown => None,
            };
            let _span = tracing::info_span!("commit").entered();
            Ok(Fetched::Listing(intake.expect("a fetch has an intake").commit()?.0, revision))
        })
        .await
    }
}

impl Call {
    fn source(&self, limits: Limits) -> types::Source {
        let settings = [
            ("clone-depth", self.clone_depth.into()),
            ("max-bytes", limits.bytes),
            ("max-files", limits.files),
            ("max-depth", limits.depth),
        ];
        types::Source {
            url: self.url.to_string(),
            settings: settings
                .map(|(name, value): (_, u64)| (name.into(), value.to_string()))
                .into(),
        }
    }
}

impl Revision {
    /// One that is known by its id alone, as from a lock file.
    pub(crate) fn bare(id: String) -> Self {
        Self { id, stable: false, hint: Vec::new() }
    }
}

impl Answer {
    pub(crate) fn revision(&self) -> Option<&Revision> {
        match self {
            Self::Revision(revision) => Some(revision),
            Self::Redirect(redirect) => redirect.revision.as_ref(),
            Self::Unknown => None,
        }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        failure.error
    }
}

/// A revision goes to terminals and lock files as it is, so it must be fit for them.
fn checked(answer: Answer) -> Result<Answer> {
    match answer.revision() {
        Some(Revision { id, .. }) if id.len() > LONGEST_REVISION || text::printable(id) != *id => {
            Err(ErrorKind::Refused
                .error("the getter gave a revision that is too long or holds control characters"))
        }
        _ => Ok(answer),
    }
}
