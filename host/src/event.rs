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
    /// A getter is being compiled for its first use, and that has taken a second so far.
    #[non_exhaustive]
    Compiling {
        /// The size of its `.wasm` file.
        bytes: u64,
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
    spinner: Option<Arc<dyn Fn(usize) + Send + Sync>>,
    warned: Arc<Mutex<HashMap<String, Instant>>>,
    /// How many there are of each [`Activity`].
    under_way: Arc<Mutex<[usize; 2]>>,
}

/// What decides whether a spinner turns.
#[derive(Clone, Copy)]
pub(crate) enum Activity {
    Probe,
    /// A program may be using the terminal.
    Prompt,
}

/// An activity, which ends when this is dropped.
pub(crate) struct UnderWay(Events, Activity);

impl Events {
    pub(crate) fn with_listener(self, listener: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self { listener: Some(Arc::new(listener)), ..self }
    }

    pub(crate) fn with_spinner(self, spinner: impl Fn(usize) + Send + Sync + 'static) -> Self {
        Self { spinner: Some(Arc::new(spinner)), ..self }
    }

    pub(crate) fn send(&self, event: Event) {
        if let Some(listener) = &self.listener {
            listener(event);
        }
    }

    pub(crate) fn begin(&self, activity: Activity) -> UnderWay {
        self.count(activity, |count| count + 1);
        UnderWay(self.clone(), activity)
    }

    fn count(&self, activity: Activity, change: fn(usize) -> usize) {
        let pending = |[probes, prompts]: [usize; 2]| if prompts > 0 { 0 } else { probes };
        // Held while the spinner is told, so that no count overtakes another.
        let mut counts = self.under_way.lock().unwrap();
        let before = pending(*counts);
        counts[activity as usize] = change(counts[activity as usize]);
        if let Some(spinner) = self.spinner.as_ref().filter(|_| pending(*counts) != before) {
            spinner(pending(*counts));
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

impl Drop for UnderWay {
    fn drop(&mut self) {
        self.0.count(self.1, |count| count - 1);
    }
}

impl fmt::Debug for Events {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Events").finish_non_exhaustive()
    }
}
