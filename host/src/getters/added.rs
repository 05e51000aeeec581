//! The getters that the user added: `NAME.json` and `DIGEST.wasm` in their data directory.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::manifest::check_word;
use super::{Getter, GetterInfo};
use crate::digest::Digest;
use crate::error::{ErrorKind, Result};
use crate::files::Flush;
use crate::limits::Limits;
use crate::{dirs, files};

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Record {
    format: u32,
    #[serde(flatten)]
    info: GetterInfo,
}

pub(super) struct Added {
    directory: Option<PathBuf>,
}

impl Added {
    pub(super) fn new() -> Self {
        Self { directory: dirs::data().map(|data| data.join("getters")) }
    }

    /// A record that cannot be read is an error: skipping it might give its scheme to another getter.
    pub(super) fn list(&self, limits: Limits) -> Result<Vec<Getter>> {
        let entries = self.directory.iter().flat_map(std::fs::read_dir).flatten().flatten();
        let mut records: Vec<_> = entries
            .map(|entry| entry.path())
            .filter(|path| path.extension().is_some_and(|end| end == "json"))
            .collect();
        records.sort();
        let read = |path: PathBuf| match files::read_json(&path) {
            Some(Record {
                format: FORMAT,
                info: info @ GetterInfo { digest: Some(digest), .. },
            }) => Ok(Getter::added(info, digest, self.wasm_path(digest)?, limits)),
            _ => Err(ErrorKind::Invalid
                .error(format!("{} is damaged, or from a newer cas", path.display()))
                .with_help("remove that getter with `cas plugin remove`, and add it again")),
        };
        records.into_iter().map(read).collect()
    }

    pub(super) fn add(&self, info: &GetterInfo, wasm: &[u8]) -> Result<()> {
        let (digest, earlier) = (Digest::of(wasm), self.digest_of(&info.name)?);
        files::publish(&self.wasm_path(digest)?, wasm, Flush::Now)?;
        let record = Record { format: FORMAT, info: info.clone() };
        files::publish_json(&self.record_path(&info.name)?, &record, Flush::Now)?;
        self.remove_wasm(earlier.filter(|&earlier| earlier != digest))
    }

    pub(super) fn remove(&self, name: &str) -> Result<()> {
        let (record, digest) = (self.record_path(name)?, self.digest_of(name)?);
        if !record.exists() {
            let error = ErrorKind::NotFound.error(format!("no getter named `{name}` was added"));
            return Err(
                error.with_help("`cas plugin list` shows them; built-in ones cannot be removed")
            );
        }
        files::remove(&record).and_then(|()| self.remove_wasm(digest))
    }

    fn remove_wasm(&self, digest: Option<Digest>) -> Result<()> {
        digest.map_or(Ok(()), |digest| files::remove(&self.wasm_path(digest)?))
    }

    fn digest_of(&self, name: &str) -> Result<Option<Digest>> {
        Ok(files::read_json(&self.record_path(name)?).and_then(|record: Record| record.info.digest))
    }

    fn record_path(&self, name: &str) -> Result<PathBuf> {
        check_word("name", name, "-")?;
        self.path(format!("{name}.json"))
    }

    fn wasm_path(&self, digest: Digest) -> Result<PathBuf> {
        self.path(format!("{}.wasm", digest.hex()))
    }

    fn path(&self, name: String) -> Result<PathBuf> {
        let directory = self.directory.as_ref();
        let homeless = || {
            ErrorKind::Io
                .error("there is no directory for getters")
                .with_help("set HOME or XDG_DATA_HOME")
        };
        Ok(directory.ok_or_else(homeless)?.join(name))
    }
}
