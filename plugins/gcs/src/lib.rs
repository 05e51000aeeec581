//! The getter for Google Cloud Storage. The host adds the token.

mod client;

use cas_getter::{Answer, Getter, Keys, Manifest, Result, Revision, Source};

use crate::client::Client;

/// Serves `gcs::` sources.
pub struct Gcs;

cas_getter::export!(Gcs);

impl Getter for Gcs {
    fn describe() -> Manifest {
        // A checksum file may be on any origin.
        Manifest::new("gcs", env!("CARGO_PKG_VERSION"), &[])
            .with_origins(&["*"])
            .with_credentials(&["google"])
    }

    fn key(source: &Source, revision: Option<&Revision>) -> Result<Keys> {
        cas_bucket::key::<Client>(source, revision)
    }

    fn probe(source: &Source, _: Option<&Revision>) -> Result<Answer> {
        cas_bucket::probe::<Client>(source)
    }

    fn fetch(source: &Source, revision: Option<&Revision>) -> Result<Answer> {
        cas_bucket::fetch::<Client>(source, revision)
    }
}
