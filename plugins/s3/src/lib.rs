//! The getter for Amazon S3, and for the servers that speak its protocol. The host signs.

mod client;
mod endpoint;
mod refusal;

use cas_getter::{Answer, Getter, Keys, Manifest, Result, Revision, Source};

use crate::client::Client;

/// Serves `s3::` sources.
pub struct S3;

cas_getter::export!(S3);

impl Getter for S3 {
    fn describe() -> Manifest {
        // A bucket may be in another region, and a checksum file on any origin.
        Manifest::new("s3", env!("CARGO_PKG_VERSION"), &[])
            .with_origins(&["*"])
            .with_credentials(&["aws"])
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
