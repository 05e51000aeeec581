//! Which files are dated now, so that tools which compare dates see them change.
//!
//! A link has its blob's date, which lies in the past. That will do for a file that is new to its
//! directory's user, and not for one that takes the place of other content.

use std::time::SystemTime;

use super::Checkout;
use super::history::History;
use super::survey::{Difference, Kind};
use super::walk::Child;
use crate::store::{Tree, date};

#[derive(Default)]
pub(super) struct Dating<'a> {
    /// `None` if every file has its blob's date.
    pub(super) date: Option<SystemTime>,
    /// If there are any, a file that is the same in all of these has its blob's date still.
    compared_with: Vec<&'a Tree>,
}

impl<'a> Dating<'a> {
    /// `differences` are empty for a directory that is yet to be made. It may wait for up to a second.
    pub(super) fn choose(
        checkout: &Checkout,
        tree: &Tree,
        history: &'a History,
        differences: &[Difference],
    ) -> Self {
        let others = history.held.iter().filter(|held| held.digest() != tree.digest());
        let mut compared_with: Vec<_> = others.collect();
        let replaces = |it: &Difference| matches!(it.kind, Kind::Outdated | Kind::InTheWay { .. });
        let is_update = differences.iter().any(|it| replaces(it) || it.kind == Kind::Dropped);
        let is_change = is_update || !compared_with.is_empty();

        let replaced = differences.iter().filter(|it| replaces(it)).filter_map(|it| it.modified);
        let last = history.dated.filter(|_| is_change);
        let taken: Vec<_> = replaced.map(date::second).chain(last).collect();
        let is_writable = checkout.options.link_mode.is_writable();
        if is_update || is_writable {
            compared_with.clear();
        }
        let date = (is_change || is_writable).then(|| checkout.batch.date(&taken));
        Self { date, compared_with }
    }

    /// `None` for a file that has its blob's date.
    pub(super) fn new_date(&self, child: &Child<'_>) -> Option<SystemTime> {
        let differs = |other: &&Tree| other.get(child.path) != Some(child.node);
        self.date
            .filter(|_| self.compared_with.is_empty() || self.compared_with.iter().any(differs))
    }
}
