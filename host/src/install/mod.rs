//! From a source to a filled target. The resolver does all the fetching.

mod edition;
mod extent;
mod placed;

use std::path::Path;

use tracing::Instrument;

pub(crate) use self::edition::{Tag, edition};
pub(crate) use self::extent::Extent;
pub use self::placed::{Cache, Placed};
use crate::checkout::{Change, Checkout, CheckoutOptions, Fault};
use crate::digest::Digest;
use crate::error::{ErrorKind, Result};
use crate::once::Memo;
use crate::policy::Switch;
use crate::resolve::{Coverage, Pin, Question, Resolved, Resolver, Use};
use crate::source::{Source, Subdir};
use crate::store::Store;
use crate::text;

/// How often a checkout that finds a blob missing goes back for it.
const REPAIRS: u8 = 2;

/// Installs the targets of one command, side by side. It may be given more at any time.
pub(crate) struct Installer {
    pub(crate) resolver: Resolver,
    pub(crate) checkout: Checkout,
    selected: Memo<Selection, Result<Resolved>>,
}

/// One target, and what it should hold.
pub(crate) struct Request<'a> {
    pub(crate) source: &'a Source,
    pub(crate) dest: &'a Path,
    pub(crate) options: CheckoutOptions,
    pub(crate) extent: Extent,
    pub(crate) pin: Option<&'a Pin>,
    /// The extent that the pin's tree was taken with, if that is another.
    pub(crate) pinned_extent: Option<Extent>,
    /// Resolve the source even though it is pinned, to see that it still gives that tree.
    pub(crate) recheck: bool,
    /// What a lock file says that the target held.
    pub(crate) earlier: Option<Digest>,
    /// Whether [`Installer::resolve`] has written its line in the audit log.
    pub(crate) is_logged: bool,
    pub(crate) coverage: Coverage,
}

/// All that decides which tree a target gets.
#[derive(PartialEq, Eq, Hash)]
struct Selection {
    question: Question,
    subdir: Option<Subdir>,
    extent: Extent,
    pinned: Option<(Digest, Option<Extent>)>,
    allow_escaping_links: bool,
}

impl<'a> Request<'a> {
    /// One with no lock file behind it.
    pub(crate) fn new(source: &'a Source, dest: &'a Path, options: CheckoutOptions) -> Self {
        let (extent, pin, pinned_extent, recheck, earlier, is_logged) = Default::default();
        let coverage = Coverage::Usual;
        Self {
            source,
            dest,
            options,
            extent,
            pin,
            pinned_extent,
            recheck,
            earlier,
            is_logged,
            coverage,
        }
    }
}

impl Installer {
    pub(crate) fn new(checkout: Checkout, resolver: Resolver) -> Self {
        Self { resolver, checkout, selected: Memo::default() }
    }

    pub(crate) fn store(&self) -> &Store {
        self.resolver.store()
    }

    /// The tree that a target would get. A later [`Self::install`] of the request resolves nothing.
    pub(crate) async fn resolve(&self, request: &Request<'_>) -> Result<Resolved> {
        let selected = self.select(request, 0).await;
        let logged = self.account(request, &selected);
        logged.and(selected).map_err(|error| error.context(request.source))
    }

    /// Fills a target, and gives what a lock file would hold for it.
    pub(crate) async fn install(&self, request: Request<'_>) -> Result<(Placed, Pin)> {
        let steps = async {
            let mut fetched = false;
            for repair in 0..=REPAIRS {
                let selected = self.select(&request, repair).await;
                if repair > 0 || !request.is_logged {
                    self.account(&request, &selected)?;
                }
                let selected = selected?;
                fetched |= selected.fetched;
                match self.place(&request, &selected).await {
                    Ok(change) => {
                        if !request.options.dry_run {
                            self.share(request.source, &selected).await;
                        }
                        return Ok(describe(&request, selected, fetched, change));
                    }
                    Err(Fault::Failed(error)) => return Err(error),
                    Err(Fault::BlobMissing) => tracing::debug!("a blob is missing or damaged"),
                }
            }
            let error = ErrorKind::Mismatch.error("its files keep vanishing from the store");
            Err(error.with_help("run `cas store verify --repair`"))
        };
        let span = tracing::info_span!("get", source = %text::clean(&request.source.to_string()));
        steps.instrument(span).await.map_err(|error| error.context(request.source))
    }

    /// Makes sure that the store has every file that a target needs, without placing any.
    pub(crate) async fn prefetch(&self, request: Request<'_>) -> Result<()> {
        self.select(&request, 1).await.map(drop)
    }

    /// Brings back a tree that a target held, if it is neither on record nor stored.
    pub(crate) async fn recover(&self, request: Request<'_>, tree: Digest) -> Result<()> {
        let expected = self.resolver.expect();
        let known = self.checkout.run(request.options, move |it| it.known_tree(tree)).await;
        drop(expected);
        if known.is_some() { Ok(()) } else { self.find(&request, 0).await.map(drop) }
    }

    /// Writes the target's line in the audit log, without which it is not placed.
    fn account(&self, request: &Request<'_>, selected: &Result<Resolved>) -> Result<()> {
        let source = request.source.clone().wanted_in(request.dest);
        let used = Use::of_target(request.dest, selected.as_ref().ok(), request.options.dry_run);
        self.resolver.account(&source, used, selected.as_ref().err())
    }

    /// [`Self::find`] for a tree that is to be placed, which policy must allow with these options.
    async fn select(&self, request: &Request<'_>, repair: u8) -> Result<Resolved> {
        if request.options.allow_escaping_links && !self.resolver.only_looks() {
            self.resolver.setup.policy.check_switch(Switch::AllowEscapingLinks)?;
        }
        self.find(request, repair).await
    }

    /// The target's own tree, stored: the pinned one if that is to be had, or else its part of what
    /// the source resolves to.
    async fn find(&self, request: &Request<'_>, repair: u8) -> Result<Resolved> {
        let source = &request.source.clone().wanted_in(request.dest);
        let pin = request.pin.filter(|_| !request.recheck);
        let question = self.resolver.question(source, pin.map_or(&[], |pin| &pin.trail), repair);
        let coverage =
            if request.extent == Extent::Whole { Coverage::Whole } else { request.coverage };
        let question = question.covering(coverage, source);
        let allow_escaping_links = request.options.allow_escaping_links;
        let selection = Selection {
            question: question.clone(),
            subdir: source.subdir().cloned(),
            extent: request.extent.clone(),
            pinned: request.pin.map(|pin| (pin.tree, request.pinned_extent.clone())),
            allow_escaping_links,
        };
        let select = async {
            if let Some(pin) = pin.filter(|_| request.pinned_extent.is_none())
                && let Some(stored) = self.resolver.pinned(source, pin, repair > 0).await?
            {
                self.resolver.select(&stored, None, allow_escaping_links)?;
                return Ok(stored);
            }
            match (self.resolver.resolve(source, question).await, pin) {
                (Err(error), Some(pin)) => Err(self.resolver.explain_miss(pin, error)),
                (whole, _) => self.narrow(request, whole?),
            }
        };
        self.selected.get(selection, Box::pin(select)).await
    }

    /// Takes the target's part of a source, and holds it against the pin.
    fn narrow(&self, request: &Request<'_>, whole: Resolved) -> Result<Resolved> {
        let (source, setup) = (request.source, &self.resolver.setup);
        let take = |extent: &Extent, escaping| {
            extent.take(&whole, source, escaping, setup.policy.limits())
        };
        let (tree, unmatched) = take(&request.extent, request.options.allow_escaping_links)?;
        for pattern in unmatched {
            setup.events.warn(format_args!("{source}: the pattern `{pattern}` matches nothing"));
        }
        let found = match &request.pinned_extent {
            Some(extent) => take(extent, true)?.0.digest(),
            None => tree.digest(),
        };
        if let Some(pin) = request.pin.filter(|pin| pin.tree != found) {
            return Err(ErrorKind::Mismatch
                .error(format!(
                    "its content is not what the lock file pins\n  locked:  {}\n  fetched: {found}",
                    pin.tree
                ))
                .with_help("find out why the source changed; `cas update` accepts the change"));
        }
        // A plain listing is stored already, and a read-only store goes without any other.
        if tree.digest() != whole.tree.digest() || whole.trail.len() > 1 {
            let _ = self.resolver.store().put_tree(&tree);
        }
        self.resolver.store().add_provenance(tree.digest(), &whole.suppliers);
        let subdirs = if request.extent == Extent::Whole { whole.subdirs } else { Vec::new() };
        Ok(Resolved { tree, subdirs, ..whole })
    }

    async fn place(&self, request: &Request<'_>, selected: &Resolved) -> Result<Change, Fault> {
        let (dest, earlier, tree) =
            (request.dest.to_owned(), request.earlier, selected.tree.clone());
        let edition = edition(request.source, selected.trail[0].revision.as_deref());
        self.checkout.run(request.options, move |it| it.place(&dest, &tree, edition, earlier)).await
    }

    /// A working copy is always read anew, so nobody would ask the remote cache for it.
    async fn share(&self, source: &Source, selected: &Resolved) {
        if let (Some(cache), false) = (&self.resolver.setup.remote_cache, source.is_working_copy())
        {
            let lasting = selected.records.iter().filter(|names| names.is_lasting);
            cache.share(&selected.tree, lasting.filter_map(|names| names.key).collect()).await;
        }
    }
}

fn describe(
    request: &Request<'_>,
    selected: Resolved,
    fetched: bool,
    change: Change,
) -> (Placed, Pin) {
    let Resolved { tree, trail, .. } = selected;
    let placed = Placed {
        source: request.source.to_string(),
        dest: request.dest.to_owned(),
        getter: trail[0].getter.clone(),
        revision: trail[0].revision.clone(),
        tree: tree.digest(),
        cache: if fetched { Cache::Miss } else { Cache::Hit },
        files: tree.files(),
        bytes: tree.size(),
        change: Some(change).filter(|change| !change.is_nothing()),
    };
    (placed, Pin { tree: tree.digest(), trail })
}
