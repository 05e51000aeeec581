//! The host's limits, for refusing a source before the sink would.

use cas_getter::{Error, ErrorKind, Source};

/// Trees are walked by recursion, so no policy can allow more levels than the stack holds.
const DEEPEST: u64 = 1024;

#[derive(Clone, Copy)]
pub struct Limits {
    pub bytes: u64,
    pub files: u64,
    pub depth: u64,
}

impl Limits {
    pub fn of(source: &Source) -> Self {
        let setting = |name| source.setting(name).unwrap_or(u64::MAX);
        Self {
            bytes: setting("max-bytes"),
            files: setting("max-files"),
            depth: setting("max-depth").min(DEEPEST),
        }
    }
}

/// The refusal of a source that is past the policy's limit `name`.
pub fn exceeded(name: &str, message: String) -> Error {
    ErrorKind::Refused
        .error(format!("{message} (limits.{name})"))
        .with_help(format!("if you trust the source, raise `{name}` under [limits] in the policy"))
}
