//! Reading a request.

use crate::{Result, Source, Url};

impl Source {
    /// The source's URL, in parts.
    pub fn parse(&self) -> Result<Url> {
        self.url.parse()
    }

    /// One of the host's numeric settings, such as `clone-depth` or `max-files`.
    pub fn setting(&self, name: &str) -> Option<u64> {
        let (_, value) = self.settings.iter().find(|(key, _)| key == name)?;
        value.parse().ok()
    }
}
