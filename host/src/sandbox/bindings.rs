//! The host side of the `cas:getter` and `cas:extras` packages, and their types as the rest of the host sees them.

use crate::error::{Error, ErrorKind};
use crate::text;

wasmtime::component::bindgen!({
    world: "getter-plugin",
    imports: { "cas:getter/pipe": async | trappable, default: trappable },
    exports: { default: async },
    with: {
        "cas:getter/sink.blob-writer": crate::store::Upload,
        "cas:getter/pipe.connection": crate::net::Pipe,
        "cas:getter/hash.hasher": crate::sandbox::hash::Hasher,
    },
    additional_derives: [PartialEq, Eq],
});

pub(super) mod batch {
    wasmtime::component::bindgen!({
        path: ["wit", "wit/extras"],
        world: "cas:extras/batch-plugin",
        exports: { default: async },
        with: { "cas:getter/types": crate::sandbox::bindings::cas::getter::types },
    });
}

pub(super) mod sparse {
    wasmtime::component::bindgen!({
        path: ["wit", "wit/extras"],
        world: "cas:extras/sparse-plugin",
        exports: { default: async },
        with: { "cas:getter/types": crate::sandbox::bindings::cas::getter::types },
    });
}

pub(super) use self::cas::getter::{hash, pipe, report, sink, types};

/// The most of a getter's words that is shown at once, in characters.
const LONGEST_TEXT: usize = 2000;

/// A getter's words, fit for a terminal.
pub(super) fn guest_text(words: &str) -> String {
    let end = words.char_indices().nth(LONGEST_TEXT).map_or(words.len(), |(index, _)| index);
    text::clean(words[..end].trim())
}

impl From<types::Error> for Error {
    fn from(error: types::Error) -> Self {
        let kind = match error.kind {
            types::ErrorKind::InvalidSource => ErrorKind::Invalid,
            types::ErrorKind::NotFound => ErrorKind::NotFound,
            types::ErrorKind::Unauthorized => ErrorKind::Unauthorized,
            types::ErrorKind::Unavailable => ErrorKind::Unavailable,
            types::ErrorKind::Refused => ErrorKind::Refused,
            types::ErrorKind::Integrity => ErrorKind::Mismatch,
            types::ErrorKind::Malformed
            | types::ErrorKind::DamagedState
            | types::ErrorKind::Other => ErrorKind::Other,
        };
        let converted = kind.error(guest_text(&error.message));
        match error.help {
            Some(help) => converted.with_help(guest_text(&help)),
            None => converted,
        }
    }
}

impl From<&Error> for types::Error {
    fn from(error: &Error) -> Self {
        let kind = match error.kind() {
            ErrorKind::Invalid => types::ErrorKind::InvalidSource,
            ErrorKind::NotFound => types::ErrorKind::NotFound,
            ErrorKind::Unauthorized => types::ErrorKind::Unauthorized,
            ErrorKind::Unavailable | ErrorKind::Offline => types::ErrorKind::Unavailable,
            ErrorKind::Refused => types::ErrorKind::Refused,
            ErrorKind::Mismatch => types::ErrorKind::Integrity,
            ErrorKind::Conflict | ErrorKind::Io | ErrorKind::Other => types::ErrorKind::Other,
        };
        Self { kind, message: error.to_string(), help: error.help().map(str::to_owned) }
    }
}
