//! The user's own directories. Each is `None` where there is no home to put it in.

use std::env;
use std::path::PathBuf;

/// `$HOME`. The password database is not asked, so that unsetting it really detaches a run.
pub(crate) fn home() -> Option<PathBuf> {
    absolute("HOME")
}

/// The default store, and compiled code.
pub(crate) fn cache() -> Option<PathBuf> {
    let default = if cfg!(target_os = "macos") { "Library/Caches" } else { ".cache" };
    base("XDG_CACHE_HOME", default)
}

/// The records of what each target holds.
pub(crate) fn state() -> Option<PathBuf> {
    base("XDG_STATE_HOME", ".local/state")
}

/// The getters that the user added.
pub(crate) fn data() -> Option<PathBuf> {
    base("XDG_DATA_HOME", ".local/share")
}

pub(crate) fn config_file() -> Option<PathBuf> {
    Some(base("XDG_CONFIG_HOME", ".config")?.join("config.toml"))
}

fn base(variable: &str, in_home: &str) -> Option<PathBuf> {
    Some(absolute(variable).or_else(|| Some(home()?.join(in_home)))?.join("cas"))
}

fn absolute(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute())
}
