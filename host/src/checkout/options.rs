//! The user's choices for a target.

/// How files get from the store into a target. Where a filesystem cannot link, they are copied.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum LinkMode {
    /// Read-only hard links, which take no space.
    #[default]
    Hardlink,
    /// Writable files that share the store's blocks until they are changed.
    Reflink,
    /// Writable copies.
    Copy,
    /// [`LinkMode::Reflink`] where the filesystem can, and otherwise copies, with no warning.
    Mutable,
}

impl LinkMode {
    pub(super) fn is_writable(self) -> bool {
        self != Self::Hardlink
    }
}

/// How a tree is put in a target.
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct CheckoutOptions {
    pub(crate) link_mode: LinkMode,
    pub(crate) force: bool,
    pub(crate) allow_escaping_links: bool,
    /// Delete and overwrite all that is not the tree's.
    pub(crate) exact: bool,
    pub(crate) dry_run: bool,
}

impl CheckoutOptions {
    /// Hard links, and every safeguard on.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets how files get into the target.
    pub fn link_mode(self, link_mode: LinkMode) -> Self {
        Self { link_mode, ..self }
    }

    /// Overwrites changed and foreign files that are in the way. Others are still never deleted.
    pub fn force(self, force: bool) -> Self {
        Self { force, ..self }
    }

    /// Accepts symlinks that point outside the source.
    pub fn allow_escaping_links(self, allow_escaping_links: bool) -> Self {
        Self { allow_escaping_links, ..self }
    }
}
