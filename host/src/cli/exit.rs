//! Exit codes.

use std::process::{ExitCode, Termination};

use cas::{ErrorKind, Source};
use clap::error::{ContextKind, ContextValue};

/// Of several failures, the highest decides.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Done = 0,
    Failed = 1,
    Usage = 2,
    Offline = 3,
    Refused = 4,
    Mismatch = 5,
    HungUp = 129,
    Interrupted = 130,
    Terminated = 143,
}

impl From<ErrorKind> for Exit {
    fn from(kind: ErrorKind) -> Self {
        match kind {
            ErrorKind::Invalid => Self::Usage,
            ErrorKind::Offline => Self::Offline,
            ErrorKind::Refused => Self::Refused,
            ErrorKind::Mismatch => Self::Mismatch,
            _ => Self::Failed,
        }
    }
}

impl Termination for Exit {
    fn report(self) -> ExitCode {
        ExitCode::from(self as u8)
    }
}

/// Ends the process with clap's message. That quotes a misplaced argument, which may be an address
/// with a secret in it.
pub fn usage(mut error: clap::Error) -> ! {
    for kind in [ContextKind::InvalidArg, ContextKind::InvalidSubcommand, ContextKind::InvalidValue]
    {
        if let Some(ContextValue::String(quoted)) = error.get(kind)
            && quoted.contains(['@', '?'])
        {
            let shown = quoted.parse::<Source>().map_or("***".into(), |source| source.to_string());
            error.insert(kind, ContextValue::String(shown));
        }
    }
    error.exit()
}
