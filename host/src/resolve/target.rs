//! From a source to a filled target, holding to a lock file and mending the store on the way.

use std::path::{Path, PathBuf};

use serde::Serialize;
use tracing::Instrument;

use super::{Job, Resolved, Run, fetch};
use crate::checkout::{self, Checkout, CheckoutOptions, Fault};
use crate::error::{ErrorKind, Result};
use crate::source::{Source, Subdir};
use crate::store::{Digest, Hop};
use crate::task;

/// How often a checkout that finds a blob missing goes back for it.
const REPAIRS: u8 = 2;

/// A target that holds its source.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Placed {
    /// The address, without its secrets.
    pub source: String,
    /// The target, as it was given.
    #[serde(serialize_with = "crate::text::serialize_path")]
    pub dest: PathBuf,
    /// The name of the getter that serves the source.
    pub getter: String,
    /// The commit, version or validator, if the source has one.
    pub revision: Option<String>,
    /// The digest of what the target holds. Equal content has an equal digest, from any getter.
    pub tree: Digest,
    /// Whether anything had to be fetched.
    pub cache: Cache,
    /// How many files and symlinks the target holds.
    pub files: u64,
    /// The sum of the files' lengths.
    pub bytes: u64,
}

/// Whether the store held a source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Cache {
    /// No getter's `fetch` was called.
    Hit,
    /// One was.
    Miss,
}

/// What a lock file holds for a target.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Pin {
    /// What the target holds, after its subdirectory is chosen.
    pub(crate) tree: Digest,
    /// Never empty: the source itself comes first.
    pub(crate) trail: Vec<Hop>,
}

pub(crate) struct Wanted<'a> {
    pub(crate) source: &'a Source,
    pub(crate) dest: &'a Path,
    pub(crate) options: CheckoutOptions,
    pub(crate) pin: Option<&'a Pin>,
    /// Resolve the source even though it is pinned, to see that it still gives that tree.
    pub(crate) recheck: bool,
    /// What a lock file says that the target held.
    pub(crate) earlier: Option<Digest>,
}

/// A source's identity, its secrets' hash, its locked trail, and the number of the repair.
pub(super) type ResolvedId = (String, Digest, Vec<Hop>, u8);
/// With the subdirectory, the locked tree, and whether links may escape.
pub(super) type ChosenId = (ResolvedId, Option<Subdir>, Option<Digest>, bool);
/// Its tree is a target's, and is stored.
pub(super) type Chosen = Resolved;

impl Run {
    pub(crate) async fn place(&self, wanted: Wanted<'_>) -> Result<(Placed, Pin)> {
        let span = tracing::info_span!("get", source = %wanted.source);
        self.place_or_repair(&wanted)
            .instrument(span)
            .await
            .map_err(|error| error.context(wanted.source))
    }

    async fn place_or_repair(&self, wanted: &Wanted<'_>) -> Result<(Placed, Pin)> {
        let mut fetched = false;
        for repair in 0..=REPAIRS {
            let chosen = self.choose(wanted, repair).await?;
            fetched |= chosen.fetched;
            let (dest, tree, earlier) =
                (wanted.dest.to_owned(), chosen.tree.clone(), wanted.earlier);
            match self
                .checkout(wanted.options, move |checkout| checkout.place(&dest, &tree, earlier))
                .await
            {
                Ok(()) => {
                    // A working copy is always read anew, so nobody would ask the remote for it.
                    if !wanted.source.is_working_copy() {
                        self.share(&chosen).await;
                    }
                    return Ok(describe(wanted, chosen, fetched));
                }
                Err(Fault::Failed(error)) => return Err(error),
                Err(Fault::BlobMissing) => tracing::debug!("a blob is missing or damaged"),
            }
        }
        Err(ErrorKind::Mismatch
            .error("its files keep vanishing from the store")
            .with_help("run `cas store verify --repair`"))
    }

    /// Makes sure that the store has all that a target needs, without placing it.
    pub(crate) async fn prefetch(&self, wanted: Wanted<'_>) -> Result<()> {
        self.choose(&wanted, 1).await.map(drop)
    }

    /// Brings back the listing of a tree that a target held, if it is neither on record nor stored.
    pub(crate) async fn recover(&self, wanted: Wanted<'_>, tree: Digest) -> Result<()> {
        if self.checkout(wanted.options, move |checkout| checkout.listing(tree).is_none()).await {
            self.choose(&wanted, 0).await?;
        }
        Ok(())
    }

    /// Runs blocking work on a target.
    pub(crate) async fn checkout<T: Send + 'static>(
        &self,
        options: CheckoutOptions,
        work: impl FnOnce(&Checkout<'_>) -> T + Send + 'static,
    ) -> T {
        let _permit = self.placing.acquire().await;
        let (cas, store, batch) = (self.cas.clone(), self.store.clone(), self.batch.clone());
        task::blocking(move |cancel| {
            let _span = tracing::info_span!("checkout").entered();
            work(&Checkout {
                store: &store,
                records: &cas.0.records,
                batch: &batch,
                options,
                events: &cas.0.events,
                cancel,
            })
        })
        .await
    }

    async fn choose(&self, wanted: &Wanted<'_>, repair: u8) -> Result<Chosen> {
        let (source, escaping) = (wanted.source, wanted.options.allow_escaping_links);
        let trail =
            wanted.pin.filter(|_| !wanted.recheck).map_or(Vec::new(), |pin| pin.trail.clone());
        // Of a local directory, only what the subdirectory needs is read.
        let identity = if source.is_working_copy() {
            format!("{} {source}", source.identity())
        } else {
            source.identity()
        };
        let id = (identity, source.secrets_hash().into(), trail, repair);
        let chosen_id =
            (id.clone(), source.subdir().cloned(), wanted.pin.map(|pin| pin.tree), escaping);
        let choose = async {
            if let Some(chosen) = self.take_locked(wanted, repair > 0).await? {
                return Ok(chosen);
            }
            let job = Job::new(source.clone(), &id.2, repair > 0);
            let resolve = async {
                let _permit = self.resolving.acquire().await;
                self.resolve(&job).await
            };
            let whole = self.resolved.get(id.clone(), resolve).await?;
            self.narrow(wanted, whole).await
        };
        self.chosen.get(chosen_id, Box::pin(choose)).await
    }

    /// A locked tree that the store or the remote cache holds needs no getter, though policy still
    /// sees its sources.
    async fn take_locked(&self, wanted: &Wanted<'_>, verify: bool) -> Result<Option<Chosen>> {
        let Some(pin) = wanted.pin.filter(|_| !wanted.recheck) else { return Ok(None) };
        self.admit(wanted.source)?;
        self.admit_trail(&pin.trail[1..])?;
        let _permit = self.resolving.acquire().await;
        let tree = match fetch::load(&self.store, pin.tree, verify).await {
            None => self.download(pin.tree, verify).await,
            stored => stored,
        };
        let Some(tree) = tree else { return Ok(None) };
        let tree =
            checkout::select(&tree, &[], wanted.options.allow_escaping_links, self.cas.0.limits)?;
        let (subdirs, basis) = Default::default();
        Ok(Some(Chosen { tree, subdirs, trail: pin.trail.clone(), basis, fetched: false }))
    }

    /// Selects the target's part of a source, and holds it against the lock file.
    async fn narrow(&self, wanted: &Wanted<'_>, mut whole: Resolved) -> Result<Chosen> {
        whole.subdirs.extend(wanted.source.subdir().cloned());
        let tree = checkout::select(
            &whole.tree,
            &whole.subdirs,
            wanted.options.allow_escaping_links,
            self.cas.0.limits,
        )?;
        if let Some(pin) = wanted.pin.filter(|pin| pin.tree != tree.digest()) {
            return Err(ErrorKind::Mismatch
                .error(format!(
                    "its content is not what the lock file pins\n  locked:  {}\n  fetched: {}",
                    pin.tree,
                    tree.digest()
                ))
                .with_help("find out why the source changed; `cas update` accepts the change"));
        }
        // A plain listing is stored already, and a read-only store goes without any other.
        if tree.digest() != whole.tree.digest() || whole.trail.len() > 1 {
            let _ = self.store.put_tree(&tree);
        }
        Ok(Chosen { tree, subdirs: Vec::new(), ..whole })
    }
}

fn describe(
    wanted: &Wanted<'_>,
    Chosen { tree, trail, .. }: Chosen,
    fetched: bool,
) -> (Placed, Pin) {
    let placed = Placed {
        source: wanted.source.to_string(),
        dest: wanted.dest.to_owned(),
        getter: trail[0].getter.clone(),
        revision: trail[0].revision.clone(),
        tree: tree.digest(),
        cache: if fetched { Cache::Miss } else { Cache::Hit },
        files: tree.files(),
        bytes: tree.size(),
    };
    (placed, Pin { tree: tree.digest(), trail })
}
