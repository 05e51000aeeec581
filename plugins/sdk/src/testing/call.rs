//! What the imports see of the `probe` or `fetch` that is running on this thread.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use super::{Node, Reply, Sent};

thread_local!(static CURRENT: RefCell<Option<Call>> = const { RefCell::new(None) });

#[derive(Default)]
pub(super) struct Call {
    pub(super) replies: HashMap<String, Reply>,
    pub(super) requests: Vec<Sent>,
    /// Only a fetch has one.
    pub(super) state_dir: Option<PathBuf>,
    pub(super) blobs: HashMap<Vec<u8>, Vec<u8>>,
    pub(super) tree: BTreeMap<String, Node>,
    pub(super) warnings: Vec<String>,
}

impl Call {
    pub(super) fn run<T>(self, function: impl FnOnce() -> T) -> (T, Self) {
        CURRENT.set(Some(self));
        let output = function();
        (output, CURRENT.take().expect("calls do not nest"))
    }

    /// `None` in `key`, and outside a host.
    pub(super) fn current<T>(visit: impl FnOnce(&mut Self) -> T) -> Option<T> {
        CURRENT.with_borrow_mut(|call| call.as_mut().map(visit))
    }

    /// Panics outside `fetch`.
    pub(super) fn of_fetch<T>(visit: impl FnOnce(&mut Self) -> T) -> T {
        let visited = Self::current(|call| call.state_dir.is_some().then(|| visit(call)));
        visited.flatten().expect("only `fetch` has the sink and the state directory")
    }
}
