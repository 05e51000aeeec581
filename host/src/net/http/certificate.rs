//! What is wrong with a server's certificate, in a sentence.

use std::time::{Duration, UNIX_EPOCH};

use rustls::CertificateError::{self, *};
use rustls::pki_types::UnixTime;

use crate::error::{Error, ErrorKind};

const TRUST_IT: &str = "to trust a private CA, name its PEM file in SSL_CERT_FILE, or in \
                        `ca-files` under [network] in the configuration file";
const CHECK_CLOCK: &str = "check this machine's clock, or tell whoever runs the server";
const CHECK_NAME: &str = "check the host name, or tell whoever runs the server";
const REISSUE: &str = "ask whoever runs the server for a new certificate";

pub(super) fn explain(cause: &CertificateError, peer: &str) -> Error {
    tracing::debug!(%cause);
    let (fault, help) = match cause {
        ExpiredContext { not_after, .. } => {
            (format!("expired on {}", date(not_after)), CHECK_CLOCK)
        }
        NotValidYetContext { not_before, .. } => {
            (format!("is not valid before {}", date(not_before)), CHECK_CLOCK)
        }
        NotValidForNameContext { expected, presented } if !presented.is_empty() => {
            let names: Vec<_> = presented.iter().map(|name| bare(name)).collect();
            let (expected, names) = (expected.to_str(), names.join(", "));
            (format!("is not valid for name {expected}, only for {names}"), CHECK_NAME)
        }
        other => {
            let (fault, help) = fixed_words(other);
            (fault.into(), help)
        }
    };
    // No second fetch can mend these, so they are not `Unavailable`.
    ErrorKind::Unauthorized.error(format!("the certificate of {peer} {fault}")).with_help(help)
}

fn fixed_words(cause: &CertificateError) -> (&'static str, &'static str) {
    const UNTRUSTED: (&str, &str) = ("is not from a trusted authority", TRUST_IT);
    match cause {
        UnknownIssuer | BadSignature => UNTRUSTED,
        Expired | NotValidYet => ("is not valid at this time", CHECK_CLOCK),
        NotValidForName | NotValidForNameContext { .. } => {
            ("does not name this host in a subject alternative name", REISSUE)
        }
        InvalidPurpose | InvalidPurposeContext { .. } => ("is not meant for a server", REISSUE),
        UnsupportedSignatureAlgorithmContext { .. }
        | UnsupportedSignatureAlgorithmForPublicKeyContext { .. } => (
            "is signed in a way that cas cannot check",
            "it takes RSA, ECDSA on P-256, P-384 or P-521, or Ed25519, and no SHA-1",
        ),
        // rustls has no cases of its own for these errors of webpki's.
        Other(cause) => match &*cause.to_string() {
            "CaUsedAsEndEntity" => UNTRUSTED,
            "UnsupportedCertVersion" => ("is of X.509 version 1, which names no host", REISSUE),
            "NameConstraintViolation" => {
                ("has a name that its authority may not vouch for", REISSUE)
            }
            "EndEntityUsedAsCa" => ("is signed by one that is not an authority's", REISSUE),
            _ => ("breaks a rule of X.509, which -v names", REISSUE),
        },
        _ => ("breaks a rule of X.509, which -v names", REISSUE),
    }
}

/// webpki writes a name as `DnsName("example.com")` or `IpAddress(192.0.2.1)`.
fn bare(name: &str) -> &str {
    name.split_once('(').map_or(name, |(_, rest)| rest.trim_matches(['"', ')']))
}

fn date(time: &UnixTime) -> impl std::fmt::Display {
    humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(time.as_secs()))
}
