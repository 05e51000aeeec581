//! What a getter says of itself, checked.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::digest::Digest;
use crate::error::{Error, ErrorKind, Result};
use crate::net::Grant;
use crate::{sandbox, text};

/// A getter's name and all that it asks for. The WIT package's `manifest` explains each field.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct GetterInfo {
    /// `name::URL` selects it.
    pub name: String,
    /// Its own version.
    pub version: String,
    /// The digest of its `.wasm` file; `None` for a built-in getter.
    pub digest: Option<Digest>,
    /// The URL schemes that select it.
    pub schemes: Vec<String>,
    /// The origins that it may reach beyond a source's own.
    pub origins: Vec<String>,
    /// The pipe services that it may open.
    pub services: Vec<String>,
    /// The kinds of credential that are added to its requests.
    pub credentials: Vec<String>,
    /// The HTTP methods that it may use beyond GET and HEAD.
    pub methods: Vec<String>,
    /// The query parameters of its addresses that are no secret, and so are not hidden.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub public_parameters: Vec<String>,
}

impl GetterInfo {
    pub(super) fn new(manifest: sandbox::Manifest, digest: Option<Digest>) -> Result<Self> {
        let sandbox::Manifest {
            name,
            version,
            schemes,
            origins,
            services,
            credentials,
            methods,
            options,
        } = manifest;
        check_word("name", &name, "-")?;
        schemes.iter().try_for_each(|scheme| check_word("scheme", scheme, "+-."))?;
        let public = |(option, value): (String, String)| match option.as_str() {
            "public-parameter" => check_parameter(&value).map(|()| value),
            _ => Err(unknown("option", &text::printable(&option))),
        };
        let public_parameters = options.into_iter().map(public).collect::<Result<_>>()?;
        let [origins, services, credentials, methods] = [origins, services, credentials, methods]
            .map(|words| words.iter().map(|word| text::printable(word)).collect());
        let info = Self {
            name,
            version: text::printable(&version),
            digest,
            schemes,
            origins,
            services,
            credentials,
            methods,
            public_parameters,
        };
        info.grant().map(|_| info)
    }

    /// Each list of what it asks for, under the name that users see.
    pub fn requests(&self) -> impl Iterator<Item = (&'static str, &[String])> {
        let lists = [
            ("schemes", &self.schemes),
            ("origins", &self.origins),
            ("services", &self.services),
            ("credentials", &self.credentials),
            ("methods", &self.methods),
            ("public", &self.public_parameters),
        ];
        lists.into_iter().map(|(name, words)| (name, words.as_slice()))
    }

    pub(super) fn wants_git(&self) -> bool {
        self.credentials.iter().any(|kind| kind == "git")
    }

    /// All that it asks for.
    pub(super) fn grant(&self) -> Result<Grant> {
        Ok(Grant {
            getter: self.name.clone(),
            is_builtin: self.digest.is_none(),
            origins: parse_all("origin", &self.origins)?,
            services: parse_all("service", &self.services)?,
            credentials: parse_all("credential kind", &self.credentials)?,
            methods: parse_all("method", &self.methods)?,
            trusted: true,
        })
    }
}

pub(super) fn check_word(what: &str, word: &str, punctuation: &str) -> Result<()> {
    let is_allowed =
        |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || punctuation.contains(c);
    if word.len() <= 64
        && word.starts_with(|c: char| c.is_ascii_lowercase())
        && word.chars().all(is_allowed)
    {
        return Ok(());
    }
    let word = text::printable(word);
    Err(ErrorKind::Invalid.error(format!(
        "the {what} `{word}` must be a lower-case letter, then letters, digits or `{punctuation}`"
    )))
}

fn check_parameter(name: &str) -> Result<()> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    if (1..=64).contains(&name.len()) && name.chars().all(is_allowed) {
        return Ok(());
    }
    let message = format!("`{}` is not the name of a query parameter", text::printable(name));
    Err(ErrorKind::Invalid.error(message).with_help("give one `public-parameter` for each name"))
}

fn parse_all<T: FromStr>(what: &str, words: &[String]) -> Result<Vec<T>> {
    words.iter().map(|word| word.parse().map_err(|_| unknown(what, word))).collect()
}

fn unknown(what: &str, word: &str) -> Error {
    ErrorKind::Invalid
        .error(format!("it asks for the {what} `{word}`, which this cas does not know"))
}
