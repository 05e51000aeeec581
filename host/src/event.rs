//! What `cas` tells its caller while it works.

use std::collections::HashSet;
use std::fmt::{self, Display};
use std::sync::{Arc, Mutex};

use crate::text;

/// Something that happened on the way to a result. Its text is safe to print.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// A source was not in the store, and its fetch begins.
    #[non_exhaustive]
    FetchStarted {
        /// Ties together the events of one fetch.
        id: u64,
        /// The source's address.
        source: String,
    },
    /// A fetch has got further.
    #[non_exhaustive]
    Progress {
        /// The fetch.
        id: u64,
        /// What it is doing, such as "downloading".
        phase: String,
        /// How many bytes of that are behind it.
        done: u64,
        /// How many there are in all, if that is known.
        total: Option<u64>,
    },
    /// A fetch succeeded, failed or was cancelled.
    #[non_exhaustive]
    FetchEnded {
        /// The fetch.
        id: u64,
    },
    /// Another process holds a lock that this one needs.
    #[non_exhaustive]
    Waiting {
        /// Completes "waiting for ...".
        reason: String,
    },
    /// Something is odd, but the work goes on. Each is sent once.
    #[non_exhaustive]
    Warning {
        /// What is odd.
        message: String,
    },
}

type Listener = dyn Fn(Event) + Send + Sync;

/// Where events go. The default is nowhere.
#[derive(Clone, Default)]
pub(crate) struct Events {
    listener: Option<Arc<Listener>>,
    warned: Arc<Mutex<HashSet<String>>>,
}

impl Events {
    pub(crate) fn new(listener: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self { listener: Some(Arc::new(listener)), ..Self::default() }
    }

    pub(crate) fn send(&self, event: Event) {
        if let Some(listener) = &self.listener {
            listener(event);
        }
    }

    pub(crate) fn waiting(&self, reason: impl Display) {
        self.send(Event::Waiting { reason: text::clean(&reason.to_string()) });
    }

    /// Sends a warning, unless the same one was sent before.
    pub(crate) fn warn(&self, message: impl Display) {
        let message = text::clean(&message.to_string());
        if self.warned.lock().unwrap().insert(message.clone()) {
            self.send(Event::Warning { message });
        }
    }
}

impl fmt::Debug for Events {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Events").finish_non_exhaustive()
    }
}
