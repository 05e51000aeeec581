//! Write a getter for `cas` in Rust.
//!
//! Implement [`Getter`], name the type in [`export!`], and build a `cdylib` for `wasm32-wasip2`.
//! The comments in the `cas:getter` WIT package are the reference for what each call must do.
//! [`batch`] and [`sparse`] are optional, and their reference is the package `cas:extras`.
//! Under `cargo test`, the module `testing` plays the host.

pub mod batch;
mod chunks;
mod error;
#[cfg(target_arch = "wasm32")]
mod host;
pub mod http;
pub mod pipe;
pub mod sink;
mod source;
pub mod sparse;
#[cfg(not(target_arch = "wasm32"))]
pub mod testing;
mod url;

#[doc(hidden)]
#[allow(missing_docs, unsafe_code, clippy::undocumented_unsafe_blocks)]
pub mod bindings {
    wit_bindgen::generate!({
        world: "getter-plugin",
        pub_export_macro: true,
        export_macro_name: "export_bindings",
        additional_derives: [PartialEq, Eq],
    });
}

pub use bindings::cas::getter::types::{
    Answer, Error, ErrorKind, Keys, Redirect, Revision, Source,
};
pub use bindings::exports::cas::getter::plugin::Manifest;
pub use error::Result;
pub use host::{hash, report};
#[cfg(not(target_arch = "wasm32"))]
use testing::imports as host;
pub use url::Url;

use bindings::exports::cas::getter::{getter, plugin};

/// The directory that [`Getter::fetch`] keeps between fetches from one remote.
pub const STATE_DIR: &str = "/state";

/// [`STATE_DIR`], or in a test the temporary directory that stands in for it.
pub fn state_dir() -> std::path::PathBuf {
    host::state_dir()
}

/// One kind of source.
pub trait Getter {
    /// The getter's name and all that it asks for.
    fn describe() -> Manifest;

    /// Names a source, and its tree at `revision`. It must be pure.
    fn key(source: &Source, revision: Option<&Revision>) -> Result<Keys>;

    /// Asks what the source points at now, moving no payload. `last` is the answer on record.
    fn probe(source: &Source, last: Option<&Revision>) -> Result<Answer>;

    /// Fills the [`sink`] with `revision`, and answers with the one that it really got.
    fn fetch(source: &Source, revision: Option<&Revision>) -> Result<Answer>;
}

/// Makes a type that implements [`Getter`] the component's export.
#[macro_export]
macro_rules! export {
    ($getter:ident) => {
        // Elsewhere the export names are not valid symbols, and only unit tests are built.
        #[cfg(target_arch = "wasm32")]
        $crate::bindings::export_bindings!($getter with_types_in $crate::bindings);
    };
}

impl<G: Getter> plugin::Guest for G {
    fn describe() -> Manifest {
        <G as Getter>::describe()
    }
}

impl<G: Getter> getter::Guest for G {
    fn key(source: Source, revision: Option<Revision>) -> Result<Keys> {
        <G as Getter>::key(&source, revision.as_ref())
    }

    fn probe(source: Source, last: Option<Revision>) -> Result<Answer> {
        <G as Getter>::probe(&source, last.as_ref())
    }

    fn fetch(source: Source, revision: Option<Revision>) -> Result<Answer> {
        <G as Getter>::fetch(&source, revision.as_ref())
    }
}

impl Manifest {
    /// A manifest that serves `schemes` and asks for nothing beyond each source's own origin.
    pub fn new(name: &str, version: &str, schemes: &[&str]) -> Self {
        Self {
            name: name.into(),
            version: version.into(),
            schemes: owned(schemes),
            origins: Vec::new(),
            services: Vec::new(),
            credentials: Vec::new(),
            methods: Vec::new(),
            options: Vec::new(),
        }
    }

    /// Asks for further origins.
    pub fn with_origins(self, origins: &[&str]) -> Self {
        Self { origins: owned(origins), ..self }
    }

    /// Asks for [`pipe`] services.
    pub fn with_services(self, services: &[&str]) -> Self {
        Self { services: owned(services), ..self }
    }

    /// Asks the host to add these kinds of credential to requests.
    pub fn with_credentials(self, kinds: &[&str]) -> Self {
        Self { credentials: owned(kinds), ..self }
    }

    /// Asks for HTTP methods beyond GET and HEAD.
    pub fn with_methods(self, methods: &[&str]) -> Self {
        Self { methods: owned(methods), ..self }
    }

    /// Declares that these query parameters are no secret, so messages and lock files show them.
    pub fn with_public_parameters(self, names: &[&str]) -> Self {
        names.iter().fold(self, |manifest, name| manifest.with_option("public-parameter", name))
    }

    /// Asks for an option. A host refuses a getter with one that it does not know.
    pub fn with_option(mut self, name: &str, value: &str) -> Self {
        self.options.push((name.into(), value.into()));
        self
    }
}

impl Revision {
    /// A revision that the source may move away from at any time.
    pub fn new(id: impl Into<String>) -> Self {
        Self { id: id.into(), stable: false, hint: Vec::new() }
    }

    /// A revision that the source is not expected to move away from.
    pub fn stable(id: impl Into<String>) -> Self {
        Self { stable: true, ..Self::new(id) }
    }
}

impl Answer {
    /// Has the host fetch the address `to` in this source's place. `revision` leads there.
    pub fn redirect(to: impl Into<String>, revision: Revision) -> Self {
        Self::Redirect(Redirect { to: to.into(), revision: Some(revision) })
    }
}

fn owned(words: &[&str]) -> Vec<String> {
    words.iter().map(|&word| word.into()).collect()
}
