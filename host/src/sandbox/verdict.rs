//! What the host itself saw during a call. It outranks whatever the getter makes of it.

use std::sync::{Arc, Mutex};

use super::bindings::types;
use crate::error::{Error, ErrorKind};

/// A failed call.
#[derive(Debug)]
pub(crate) struct Failure {
    pub(crate) error: Error,
    pub(crate) blame: Blame,
}

/// What to do about the state directory after a failed fetch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Blame {
    /// Another try would end the same way.
    Final,
    /// As `Final`, and the state directory may hold the content that was refused.
    Content,
    /// As `Content`, but it is the state directory that is too large, perhaps from earlier calls.
    StateSize,
    /// The remote may do better a second time.
    Remote,
    /// The state directory may be the cause.
    State,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { error, blame: Blame::Final }
    }
}

#[derive(Clone, Default)]
pub(super) struct Verdict(Arc<Mutex<Seen>>);

#[derive(Default)]
struct Seen {
    /// The first thing that dooms the call.
    fatal: Option<Failure>,
    /// The last connection that failed. The getter may do without it.
    network: Option<Error>,
}

impl Verdict {
    /// Dooms the call, and gives the error to tell the guest.
    pub(super) fn fail(&self, error: Error) -> types::Error {
        let told = types::Error::from(&error);
        self.0.lock().unwrap().fatal.get_or_insert(Failure { error, blame: Blame::Content });
        told
    }

    pub(super) fn state_too_large(&self, error: Error) {
        self.0.lock().unwrap().fatal.get_or_insert(Failure { error, blame: Blame::StateSize });
    }

    pub(super) fn network_failed(&self, error: Error) -> types::Error {
        let told = types::Error::from(&error);
        let mut seen = self.0.lock().unwrap();
        match error.kind() {
            ErrorKind::Refused => drop(seen.fatal.get_or_insert(error.into())),
            _ => seen.network = Some(error),
        }
        told
    }

    pub(super) fn take_fatal(&self) -> Option<Failure> {
        self.0.lock().unwrap().fatal.take()
    }

    /// The failure to report for a getter's error. The host's own has the cause and the next step.
    pub(super) fn explain(&self, error: types::Error) -> Failure {
        let is_cause = |network: &mut Error| {
            network.kind() == ErrorKind::Offline
                || error.kind == types::ErrorKind::Unavailable
                || error.message.contains(&network.to_string())
        };
        if let Some(cause) = self.0.lock().unwrap().network.take_if(is_cause) {
            let blame =
                if cause.kind() == ErrorKind::Unavailable { Blame::Remote } else { Blame::Final };
            return Failure { error: with_advice(cause, error), blame };
        }
        let blame = match error.kind {
            types::ErrorKind::Unavailable => Blame::Remote,
            types::ErrorKind::DamagedState | types::ErrorKind::Other => Blame::State,
            types::ErrorKind::Refused => Blame::Content,
            _ => Blame::Final,
        };
        Failure { error: error.into(), blame }
    }
}

/// The host's error, in the getter's words if that quotes it and knows a way around it.
fn with_advice(cause: Error, told: types::Error) -> Error {
    let told = Error::from(told);
    let (Some(own), Some(advice)) = (cause.help(), told.help()) else { return cause };
    if !told.to_string().contains(&cause.to_string()) || advice == own {
        return cause;
    }
    let help = if advice.contains(own) { advice.into() } else { format!("{own}; {advice}") };
    cause.kind().error(&told).with_help(help)
}
