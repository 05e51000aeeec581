//! Ordering events without sleeping.

use std::sync::{Arc, Condvar, Mutex};

use crate::PATIENCE;

/// Holds replies until the test opens it. Clones share one gate.
#[derive(Clone, Default)]
pub struct Gate(Arc<(Mutex<State>, Condvar)>);

#[derive(Default)]
struct State {
    open: bool,
    arrivals: usize,
}

impl Gate {
    /// A closed gate.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lets everything through, from now on.
    pub fn open(&self) {
        self.update(|state| state.open = true);
    }

    /// Arrives at the gate, and blocks until it is open.
    pub fn pass(&self) {
        self.update(|state| state.arrivals += 1);
        self.wait_until(|state| state.open, "the gate was never opened");
    }

    /// Blocks until `count` replies have arrived.
    pub fn wait_for(&self, count: usize) {
        self.wait_until(|state| state.arrivals >= count, "too few replies reached the gate");
    }

    fn update(&self, change: impl FnOnce(&mut State)) {
        let (state, changed) = &*self.0;
        change(&mut state.lock().unwrap());
        changed.notify_all();
    }

    fn wait_until(&self, done: impl Fn(&State) -> bool, complaint: &str) {
        let (state, changed) = &*self.0;
        let waited =
            changed.wait_timeout_while(state.lock().unwrap(), PATIENCE, |state| !done(state));
        let timed_out = waited.unwrap().1.timed_out();
        assert!(!timed_out, "{complaint}");
    }
}
