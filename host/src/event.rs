//! What `cas` tells its caller while it works.

use std::collections::HashMap;
use std::fmt::{self, Display};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::text;

/// Long enough that one command says each thing once, and a service is reminded now and then.
const REPEAT_WARNING_AFTER: Duration = Duration::from_secs(60 * 60);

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
    /// Something is odd, but the work goes on. An equal one is not sent again for an hour.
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
    warned: Arc<Mutex<HashMap<String, Instant>>>,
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

    /// Sends a warning, unless the same one was sent lately.
    pub(crate) fn warn(&self, message: impl Display) {
        let message = text::clean(&message.to_string());
        let mut warned = self.warned.lock().unwrap();
        let is_recent = |sent: &Instant| sent.elapsed() < REPEAT_WARNING_AFTER;
        // Only when the map would grow, since a run may warn of each of its targets.
        if warned.len() == warned.capacity() {
            warned.retain(|_, sent| is_recent(sent));
        }
        if !warned.get(&message).is_some_and(is_recent) {
            warned.insert(message.clone(), Instant::now());
            drop(warned);
            self.send(Event::Warning { message });
        }
    }
}

impl fmt::Debug for Events {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Events").finish_non_exhaustive()
    }
}
