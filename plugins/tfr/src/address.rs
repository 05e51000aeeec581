//! `tfr://[host]/namespace/name/provider[?version=constraint]`.

use cas_getter::{Error, ErrorKind, Result, Url};
use cas_version::Constraint;

const DEFAULT_HOST: &str = "registry.opentofu.org";

/// The longest namespace, name or provider that a registry has.
const LONGEST_NAME: usize = 64;

/// A module, and the versions of it that will do.
#[derive(Debug)]
pub struct Address {
    /// The host at which discovery starts, with any port.
    pub host: String,
    /// `namespace/name/provider`, in characters that a URL carries as they are.
    pub module: String,
    pub constraint: Constraint,
}

impl Address {
    pub fn parse(mut url: Url) -> Result<Self> {
        if url.scheme != "tfr" {
            return Err(invalid(format!("a registry address cannot use `{}://`", url.scheme)));
        }
        let names = url.segments();
        if names.len() != 3 {
            return Err(invalid("the path must be a namespace, a name and a provider".into()));
        }
        if let Some(name) = names.iter().find(|name| !is_name(name)) {
            return Err(invalid(format!("`{name}` cannot be part of a module's name")));
        }
        let constraint = url.take("version").map(|text| text.parse()).transpose()?;
        if let Some(unknown) = url.query.split(['&', '=']).find(|name| !name.is_empty()) {
            return Err(invalid(format!("unknown parameter `{unknown}`")));
        }
        let host = if url.authority.is_empty() { DEFAULT_HOST.into() } else { url.authority };
        Ok(Self { host, module: names.join("/"), constraint: constraint.unwrap_or_default() })
    }
}

fn is_name(name: &str) -> bool {
    (1..=LONGEST_NAME).contains(&name.len())
        && name.trim_matches(['-', '_']) == name
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_')
}

fn invalid(message: String) -> Error {
    ErrorKind::InvalidSource.error(message).with_help(
        "write tfr://HOST/NAMESPACE/NAME/PROVIDER?version=1.2.3, or tfr:///NAMESPACE/NAME/PROVIDER \
         for the OpenTofu registry",
    )
}

#[cfg(test)]
mod tests {
    use super::Address;

    #[test]
    fn the_host_defaults_to_the_opentofu_registry() {
        let address = Address::parse("tfr:///a/b-c/d".parse().unwrap()).unwrap();
        assert_eq!((&*address.host, &*address.module), ("registry.opentofu.org", "a/b-c/d"));
    }
}
