//! A source as messages and lock files show it, with nothing secret in it.

use std::fmt;

use super::{Form, Source, Subdir, bucket};
use crate::text::{self, Selector};

impl Source {
    /// Whether the printed form lacks part of the query or the path, and so cannot be fetched.
    pub(crate) fn is_redacted(&self) -> bool {
        self.public_query().as_deref() != self.url.query() || self.public_path() != self.url.path()
    }

    fn public_query(&self) -> Option<String> {
        let selector = self.getter().map_or(Selector::Scheme(self.url.scheme()), Selector::Name);
        let is_public = |pair: &str| {
            let name = pair.split('=').next().unwrap_or_default();
            self.getter() == Some(bucket::S3) && bucket::S3_PARAMETERS.contains(&name)
        };
        let shown = |pair: &str| match is_public(pair) {
            true => pair.into(),
            false => text::redact_query(pair, Some(selector)),
        };
        Some(self.url.query()?.split('&').map(shown).collect::<Vec<_>>().join("&"))
    }

    /// The URL's path, less what may be a signature.
    pub(crate) fn public_path(&self) -> String {
        let is_download = self.url.scheme().starts_with("http") && self.getter() != Some("git");
        match self.lineage.is_handed_out && is_download {
            true => text::redact_path(self.url.path()),
            false => self.url.path().into(),
        }
    }

    /// Whether `text` is this address as a lock file has it. Version 0.1 escaped nothing in a
    /// subdirectory. Any value may be hidden or not, since that depends on the writer's getters.
    pub(crate) fn is_written(&self, text: &str) -> bool {
        let fits = |(own, written): (&str, &str)| {
            written == own || written == text::redact_query(own, None)
        };
        let has_query = |rest: &str| match (self.url.query(), rest.strip_prefix('?')) {
            (Some(own), Some(written)) => {
                let (own, written) = (own.split('&'), written.split('&'));
                own.clone().count() == written.clone().count() && own.zip(written).all(fits)
            }
            (own, _) => own.is_none() && rest.is_empty(),
        };
        let places = [self.written(None), self.place(Subdir::to_string)];
        places.iter().any(|place| text.strip_prefix(place).is_some_and(has_query))
    }

    /// The printed form as it is with no getter's say, and so on every machine.
    pub(crate) fn concealed(&self) -> String {
        self.written(self.url.query().map(|query| text::redact_query(query, None)))
    }

    /// Whether `written`, a printed form of it, lacks part of the query or the path.
    pub(crate) fn is_hidden_in(&self, written: &str) -> bool {
        self.url.query().is_some_and(|query| !written.ends_with(&format!("?{query}")))
            || self.public_path() != self.url.path()
    }

    fn written(&self, query: Option<String>) -> String {
        let write = if self.form == Form::Url { Subdir::in_url } else { Subdir::to_string };
        let query = query.map(|query| format!("?{query}")).unwrap_or_default();
        self.place(write) + &text::printable(&query)
    }

    /// The printed form up to the query.
    fn place(&self, write_subdir: fn(&Subdir) -> String) -> String {
        let mut shown = match &self.form {
            Form::Path(typed) => self.prefix() + typed,
            Form::Url => self.address().replacen(self.url.path(), &self.public_path(), 1),
            Form::Scp => self.address(),
        };
        if let Some(subdir) = &self.subdir {
            shown += &format!("//{}", write_subdir(subdir));
        }
        text::printable(&shown)
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.written(self.public_query()))
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Source({self})")
    }
}
