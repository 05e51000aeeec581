//! How much of a source a target gets.

use smart_default::SmartDefault;

use crate::checkout::{self, Filter};
use crate::error::Result;
use crate::limits::Limits;
use crate::resolve::Resolved;
use crate::source::Source;
use crate::store::Tree;

#[derive(Clone, Debug, PartialEq, Eq, Hash, SmartDefault)]
pub(crate) enum Extent {
    /// What its subdirectory and those of its redirects lead to, less what a filter leaves out.
    #[default]
    Part(Filter),
    /// All that it redirects to, whatever subdirectory the redirect names.
    Whole,
}

impl Extent {
    /// Also gives the patterns that match nothing.
    pub(crate) fn take(
        &self,
        whole: &Resolved,
        source: &Source,
        allow_escaping: bool,
        limits: Limits,
    ) -> Result<(Tree, Vec<String>)> {
        let Self::Part(filter) = self else {
            return Ok((checkout::select(&whole.tree, &[], allow_escaping, limits)?, Vec::new()));
        };
        let subdirs = Vec::from_iter(whole.subdirs.iter().chain(source.subdir()).cloned());
        filter.select(&whole.tree, &subdirs, allow_escaping, limits)
    }
}
