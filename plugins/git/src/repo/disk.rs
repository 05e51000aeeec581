//! Files in the state directory, by their names within it. Any failure is `damaged-state`.

use std::fmt::Display;
use std::{fs, io};

use cas_getter::{Error, ErrorKind, Result, STATE_DIR};

/// Where a file is written before it gets its name. `cas store gc` clears what starts with `.tmp-`.
const DRAFT: &str = ".tmp-draft";

pub fn path(name: &str) -> String {
    format!("{STATE_DIR}/{name}")
}

/// `None` if there is no such file.
pub fn read(name: &str) -> Result<Option<Vec<u8>>> {
    if_present(fs::read(path(name))).map_err(failed("read", name))
}

/// Replaces a file in one step.
pub fn write(name: &str, bytes: &[u8]) -> Result<()> {
    fs::write(path(DRAFT), bytes).map_err(failed("write", name))?;
    rename(DRAFT, name)
}

pub fn rename(from: &str, to: &str) -> Result<()> {
    fs::rename(path(from), path(to)).map_err(failed("write", to))
}

/// The names in a directory; none if it does not exist.
pub fn list(name: &str) -> Result<Vec<String>> {
    let entries = if_present(fs::read_dir(path(name))).map_err(failed("list", name))?;
    let names =
        entries.into_iter().flatten().map(|entry| Ok(entry?.file_name().to_string_lossy().into()));
    names.collect::<io::Result<_>>().map_err(failed("list", name))
}

pub fn create_dir(name: &str) -> Result<()> {
    fs::create_dir_all(path(name)).map_err(failed("create", name))
}

pub fn remove(name: &str) -> Result<()> {
    if_present(fs::remove_file(path(name))).map(drop).map_err(failed("remove", name))
}

pub fn failed(action: &str, name: &str) -> impl FnOnce(io::Error) -> Error {
    move |error| {
        ErrorKind::DamagedState
            .error(format!("cannot {action} `{name}` in the bare repository: {error}"))
            .with_help("check that the store's disk is writable and not full")
    }
}

pub fn damaged(fault: impl Display) -> Error {
    ErrorKind::DamagedState
        .error(format!("the bare repository is damaged: {fault}"))
        .with_help("fetch again with the network on, which replaces it")
}

fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}
