//! The `TF_TOKEN_*` variables of Terraform and OpenTofu.

use std::env;

use secrecy::SecretString;

/// The token for `host`, which ends in `:port` unless that is 443.
pub(super) fn token(host: &str) -> Option<SecretString> {
    env::vars_os().find_map(|(name, value)| {
        let name = name.to_str()?.strip_prefix("TF_TOKEN_")?.replace("__", "-").replace('_', ".");
        let token = value.to_str()?.trim();
        (name.eq_ignore_ascii_case(host) && !token.is_empty()).then(|| token.into())
    })
}
