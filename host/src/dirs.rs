//! The user's own directories. Each is `None` where there is no home to put it in.

use std::env;
use std::path::{Path, PathBuf};

use crate::error::{ErrorKind, Result};
use crate::event::Events;
use crate::os;

/// `$HOME`, or Windows's `USERPROFILE`. The password database is not asked, so that unsetting it
/// really detaches a run.
pub(crate) fn home() -> Option<PathBuf> {
    absolute("HOME").or_else(|| on_windows("USERPROFILE"))
}

/// Where programs on Windows keep their settings. `None` on other systems.
pub(crate) fn roaming() -> Option<PathBuf> {
    on_windows("APPDATA")
}

/// The default store, and compiled code.
pub(crate) fn cache() -> Option<PathBuf> {
    let default = if cfg!(target_os = "macos") { "Library/Caches" } else { ".cache" };
    base("XDG_CACHE_HOME", local("cache"), default)
}

/// One that exists is used even if it is read-only, as in an image that was built with it.
pub(crate) fn default_store(events: &Events) -> Result<PathBuf> {
    match cache().map(|cache| cache.join("store")) {
        Some(store) if store.join("format").exists() || is_writable(&store) => Ok(store),
        unusable => stand_in(unusable, "store", "--store", events),
    }
}

/// The records of what each target holds.
pub(crate) fn default_state(events: &Events) -> Option<PathBuf> {
    const VARIABLE: &str = "XDG_STATE_HOME";
    match base(VARIABLE, local("state"), ".local/state") {
        Some(state) if absolute(VARIABLE).is_some() || state.exists() || is_writable(&state) => {
            Some(state)
        }
        unusable => stand_in(unusable, "state", VARIABLE, events).ok(),
    }
}

/// The getters that the user added.
pub(crate) fn data() -> Option<PathBuf> {
    base("XDG_DATA_HOME", local("data"), ".local/share")
}

pub(crate) fn config_file() -> Option<PathBuf> {
    Some(
        base("XDG_CONFIG_HOME", roaming().map(|it| it.join("cas")), ".config")?.join("config.toml"),
    )
}

/// A directory for a user with no home, or one that cannot be written, as in many containers.
fn stand_in(usual: Option<PathBuf>, name: &str, setting: &str, events: &Events) -> Result<PathBuf> {
    let root = env::temp_dir().join(format!("cas-{}", os::user().unwrap_or_default()));
    let why = usual.as_ref().map(|usual| format!("{} cannot be written", usual.display()));
    // Anyone can make a directory of this name.
    if !os::make_private_dir(&root) {
        let (why, root) = (why.unwrap_or("HOME is not set".into()), root.display());
        let error = ErrorKind::Io.error(format!("{why}, and {root} is not a private directory"));
        return Err(error.with_help(format!("choose a directory with {setting}")));
    }
    let path = root.join(name);
    if let Some(why) = why {
        let path = path.display();
        events.warn(format_args!("{why}, so the temporary {path} is used; choose with {setting}"));
    }
    Ok(path)
}

/// Only trying can tell: a mode says nothing of root, or of a disk that is mounted read-only.
fn is_writable(directory: &Path) -> bool {
    use std::io::ErrorKind::{QuotaExceeded, StorageFull};
    let nearest = directory.ancestors().find(|it| it.exists()).unwrap_or(directory);
    let tried = tempfile::tempfile_in(nearest);
    tried.err().is_none_or(|cause| matches!(cause.kind(), StorageFull | QuotaExceeded))
}

fn base(variable: &str, on_windows: Option<PathBuf>, in_home: &str) -> Option<PathBuf> {
    let named = absolute(variable).map(|base| base.join("cas"));
    named.or(on_windows).or_else(|| Some(home()?.join(in_home).join("cas")))
}

fn local(name: &str) -> Option<PathBuf> {
    Some(on_windows("LOCALAPPDATA")?.join("cas").join(name))
}

fn on_windows(variable: &str) -> Option<PathBuf> {
    absolute(variable).filter(|_| cfg!(windows))
}

fn absolute(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute())
}
