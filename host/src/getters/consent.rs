//! The getters that the user trusts in one project: a record for each in their data directory.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::GetterInfo;
use crate::digest::Digest;
use crate::dirs;
use crate::error::{ErrorKind, Result};
use crate::files::{self, Flush};

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Record {
    format: u32,
    #[serde(flatten)]
    info: GetterInfo,
}

/// The user's word on the getter of one name in one project.
pub(crate) struct Consent(Option<PathBuf>);

impl Consent {
    /// `project` has no links in its path.
    pub(crate) fn of(project: &Path, name: &str) -> Self {
        let project = Digest::of(project.as_os_str().as_encoded_bytes());
        let file = format!("{}.json", Digest::of_parts(&[&project.hex(), name]).hex());
        Self(dirs::data().map(|data| data.join("trusted").join(file)))
    }

    /// The version that is trusted. A record that cannot be read grants nothing.
    pub(crate) fn given(&self) -> Option<GetterInfo> {
        let Record { format, info } = files::read_json(self.0.as_ref()?)?;
        (format == FORMAT).then_some(info)
    }

    pub(crate) fn covers(&self, digest: Digest) -> bool {
        self.given().is_some_and(|info| info.digest == Some(digest))
    }

    pub(crate) fn give(&self, info: &GetterInfo) -> Result<()> {
        let path = self.0.as_ref().ok_or_else(|| {
            ErrorKind::Io
                .error("there is no directory in which to note that a getter is trusted")
                .with_help("set HOME or XDG_DATA_HOME")
        })?;
        files::publish_json(path, &Record { format: FORMAT, info: info.clone() }, Flush::Now)
    }

    /// Whether there was any to withdraw.
    pub(crate) fn withdraw(&self) -> Result<bool> {
        let present = self.0.as_ref().filter(|path| path.exists());
        present.map_or(Ok(false), |path| files::remove(path).map(|()| true))
    }
}
