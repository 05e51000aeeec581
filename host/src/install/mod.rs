//! From a source to a filled target. The resolver does all the fetching.

mod placed;

use std::path::Path;

use tracing::Instrument;

pub use self::placed::{Cache, Placed};
use crate::checkout::{Checkout, CheckoutOptions, Fault};
use crate::digest::Digest;
use crate::error::{ErrorKind, Result};
use crate::once::Memo;
use crate::resolve::{Coverage, Pin, Question, Resolved, Resolver};
use crate::source::{Source, Subdir};
use crate::store::Tree;
use crate::text;

/// How often a checkout that finds a blob missing goes back for it.
const REPAIRS: u8 = 2;

/// Installs the targets of one command, side by side. It may be given more at any time.
pub(crate) struct Installer {
    resolver: Resolver,
    pub(crate) checkout: Checkout,
    selected: Memo<Selection, Result<Resolved>>,
}

/// One target, and what it should hold.
pub(crate) struct Request<'a> {
    pub(crate) source: &'a Source,
    pub(crate) dest: &'a Path,
    pub(crate) options: CheckoutOptions,
    pub(crate) pin: Option<&'a Pin>,
    /// Resolve the source even though it is pinned, to see that it still gives that tree.
    pub(crate) recheck: bool,
    /// What a lock file says that the target held.
    pub(crate) earlier: Option<Digest>,
    pub(crate) coverage: Coverage,
}

/// All that decides which tree a target gets.
#[derive(PartialEq, Eq, Hash)]
struct Selection {
    question: Question,
    subdir: Option<Subdir>,
    pinned: Option<Digest>,
    allow_escaping_links: bool,
}

impl<'a> Request<'a> {
    /// One with no lock file behind it.
    pub(crate) fn new(source: &'a Source, dest: &'a Path, options: CheckoutOptions) -> Self {
        Self {
            source,
            dest,
            options,
            pin: None,
            recheck: false,
            earlier: None,
            coverage: Coverage::Usual,
        }
    }
}

impl Installer {
    pub(crate) fn new(checkout: Checkout, resolver: Resolver) -> Self {
        Self { resolver, checkout, selected: Memo::default() }
    }

    /// Fills a target, and gives what a lock file would hold for it.
    pub(crate) async fn install(&self, request: Request<'_>) -> Result<(Placed, Pin)> {
        let steps = async {
            let mut fetched = false;
            for repair in 0..=REPAIRS {
                let selected = self.select(&request, repair).await?;
                fetched |= selected.fetched;
                match self.place(&request, selected.tree.clone()).await {
                    Ok(()) => {
                        self.share(request.source, &selected).await;
                        return Ok(describe(&request, selected, fetched));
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
        if known.is_some() { Ok(()) } else { self.select(&request, 0).await.map(drop) }
    }

    /// The target's own tree, stored: the pinned one if that is to be had, or else its part of what
    /// the source resolves to.
    async fn select(&self, request: &Request<'_>, repair: u8) -> Result<Resolved> {
        let source = &request.source.clone().wanted_in(request.dest);
        let pin = request.pin.filter(|_| !request.recheck);
        let question = self.resolver.question(source, pin.map_or(&[], |pin| &pin.trail), repair);
        let question = question.covering(request.coverage, source);
        let allow_escaping_links = request.options.allow_escaping_links;
        let (subdir, pinned) = (source.subdir().cloned(), request.pin.map(|pin| pin.tree));
        let selection =
            Selection { question: question.clone(), subdir, pinned, allow_escaping_links };
        let select = async {
            if let Some(pin) = pin
                && let Some(stored) = self.resolver.pinned(source, pin, repair > 0).await?
            {
                self.resolver.select(&stored, None, allow_escaping_links)?;
                return Ok(stored);
            }
            self.narrow(request, self.resolver.resolve(source, question).await?)
        };
        self.selected.get(selection, Box::pin(select)).await
    }

    /// Takes the target's part of a source, and holds it against the pin.
    fn narrow(&self, request: &Request<'_>, whole: Resolved) -> Result<Resolved> {
        let escaping = request.options.allow_escaping_links;
        let tree = self.resolver.select(&whole, request.source.subdir(), escaping)?;
        if let Some(pin) = request.pin.filter(|pin| pin.tree != tree.digest()) {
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
            let _ = self.resolver.store().put_tree(&tree);
        }
        Ok(Resolved { tree, subdirs: Vec::new(), ..whole })
    }

    async fn place(&self, request: &Request<'_>, tree: Tree) -> Result<(), Fault> {
        let (dest, earlier) = (request.dest.to_owned(), request.earlier);
        self.checkout.run(request.options, move |it| it.place(&dest, &tree, earlier)).await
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

fn describe(request: &Request<'_>, selected: Resolved, fetched: bool) -> (Placed, Pin) {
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
    };
    (placed, Pin { tree: tree.digest(), trail })
}
