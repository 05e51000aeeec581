//! Credentials for AWS and Google Cloud, from where their own tools find them. Sources and the
//! remote cache share them.

mod aws;
mod crypto;
mod google;
mod host;

use std::time::Duration;

use reqsign_core::SigningCredential;

pub(super) use self::aws::{AwsCredential, sign};
use self::google::GoogleToken;
pub(crate) use self::google::service_account_file;
use super::auth::memo::{FRESH, Memo};
use crate::error::Result;

/// How long a failure is repeated, or a credential that is about to expire is used, before its
/// source is asked again.
const BRIEFLY: Duration = Duration::from_secs(5);

/// Where to look for credentials.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Lookup {
    /// In what the user has set up: variables, files and the programs that those name.
    Configured,
    /// At the metadata service of the container or the machine.
    Metadata,
}

/// What has been found so far.
#[derive(Default)]
pub(super) struct Logins {
    aws: Memo<aws::Wanted, Result<Option<AwsCredential>>>,
    google: Memo<Lookup, Result<Option<GoogleToken>>>,
}

fn is_good<C: SigningCredential>(found: &Result<Option<C>>, age: Duration) -> bool {
    match found {
        Ok(Some(credential)) => age < BRIEFLY || age < FRESH && credential.is_valid(),
        Ok(None) => age < FRESH,
        Err(_) => age < BRIEFLY,
    }
}

/// A variable that is empty counts as unset: that is how CI passes a secret that it withholds.
pub(crate) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}
