//! The questions that a policy answers. A request must pass each file, and the first that refuses
//! it is named.

use std::net::IpAddr;

use url::Url;

use super::checksum::ChecksumKind;
use super::deny::{DeniedOrigin, DeniedSource, Place};
use super::file::Layer;
use super::pattern::SharedPattern;
use super::{Policy, private};
use crate::error::Result;
use crate::rule::Rule;
use crate::source::Origin;

/// What becomes of the revision that a source is found to have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pinning {
    /// It is only used.
    AsFound,
    /// An update writes it to the lock file.
    ByUpdate,
}

/// An option that lifts a safeguard.
#[derive(Clone, Copy, Debug, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Switch {
    TrustKeys,
    AllowEscapingLinks,
}

/// Sources and getters.
impl Policy {
    pub(crate) fn restricts_sources(&self) -> bool {
        self.layers.iter().any(|it| it.sources.allow.is_some() || !it.sources.deny.is_empty())
    }

    fn restricts_getters(&self) -> bool {
        self.layers.iter().any(|it| it.getters.allow.is_some() || !it.getters.deny.is_empty())
    }

    pub(crate) fn requires_pins(&self) -> bool {
        self.pin_demander(Pinning::AsFound).is_some()
    }

    /// Whether it matters how a stored tree came into the store.
    pub(crate) fn restricts_suppliers(&self) -> bool {
        self.restricts_sources()
            || self.restricts_getters()
            || self.layers.iter().any(|layer| !layer.sources.allow_shared.is_all())
    }

    /// For the address that is really fetched.
    pub(crate) fn check_source(&self, url: &Url) -> Result<()> {
        self.check_redirect(url)?;
        self.denier(|layer| allows(&layer.sources.allow, |pattern| pattern.matches(url)))
            .map_or(Ok(()), |layer| Err(layer.not_listed("sources", without_query(url))))
    }

    /// For where a server sends a request. Downloads go to hosts of all kinds, so only `deny` holds.
    pub(crate) fn check_redirect(&self, url: &Url) -> Result<()> {
        self.check_denied(url, |_| true)
    }

    /// For another address of the same source, such as the one that a mirror stands in for.
    pub(crate) fn check_alias(&self, url: &Url) -> Result<()> {
        self.check_denied(url, |pattern| !pattern.is_scheme())
    }

    fn check_denied(&self, url: &Url, applies: fn(&DeniedSource) -> bool) -> Result<()> {
        for layer in self.layers.iter().filter(|layer| !layer.sources.deny.is_empty()) {
            let place = Place::of(url);
            if let Some(entry) =
                layer.sources.deny.iter().find(|it| applies(it) && it.matches(&place))
            {
                return Err(layer.denied("sources", without_query(url), entry));
            }
        }
        Ok(())
    }

    /// The entry of each `sources.allow` that lets an address through.
    pub(crate) fn allowing(&self, url: &Url) -> Vec<Rule> {
        let entry = |layer: &Layer| {
            let pattern = layer.sources.allow.iter().flatten().find(|it| it.matches(url))?;
            Some(layer.entry("sources.allow", pattern))
        };
        self.layers.iter().filter_map(|layer| entry(layer)).collect()
    }

    /// For a source that has no commit, checksum, digest or lock entry.
    pub(crate) fn check_unpinned(&self, pinning: Pinning) -> Result<()> {
        let Some(layer) = self.pin_demander(pinning) else { return Ok(()) };
        let to_lock = match self.pin_demander(Pinning::ByUpdate) {
            None => "list it in cas.toml and run `cas update`",
            Some(_) => {
                "commit a cas.lock that was made where this policy does not apply, or set `allow-update = true` under [sources] and run `cas update`"
            }
        };
        Err(layer.denial("sources.require-pinned", "a source that is not pinned").with_help(
            format!("give a full commit id, a checksum or a digest; or, to lock it, {to_lock}"),
        ))
    }

    /// For a source whose address is all that pins it.
    pub(crate) fn check_pin(&self, url: &Url, pinning: Pinning) -> Result<()> {
        if self.pin_demander(pinning).is_none() {
            return Ok(());
        }
        for (_, checksum) in url.query_pairs().filter(|(name, _)| name == "checksum") {
            let kind = ChecksumKind::of(&checksum);
            if let Some(layer) =
                self.denier(|it| allows(&it.sources.checksums, |&it| Some(it) == kind))
            {
                return Err(layer
                    .denial("sources.checksums", "a pin by this kind of checksum")
                    .with_help("give a kind that `checksums` under [sources] lists"));
            }
        }
        Ok(())
    }

    fn pin_demander(&self, pinning: Pinning) -> Option<&Layer> {
        self.denier(|Layer { sources, .. }| {
            !sources.require_pinned || sources.allow_update && pinning == Pinning::ByUpdate
        })
    }

    /// `identity` is a built-in getter's name, or any other's digest: a name proves nothing.
    pub(crate) fn check_getter(&self, identity: &str) -> Result<()> {
        if let Some(layer) = self.denier(|it| it.getters.deny.iter().all(|it| it.0.0 != identity)) {
            return Err(layer.denied("getters", identity, identity));
        }
        self.denier(|layer| allows(&layer.getters.allow, |allowed| allowed.0 == identity))
            .map_or(Ok(()), |layer| Err(layer.not_listed("getters", identity)))
    }

    pub(crate) fn check_bundles(&self) -> Result<()> {
        self.check_shared("a bundle", "bundles", |entry| matches!(entry, SharedPattern::Bundles))
    }

    pub(crate) fn check_remote_cache(&self, url: &Url) -> Result<()> {
        let matches = |entry: &SharedPattern| matches!(entry, SharedPattern::RemoteCache(it) if it.matches(url));
        self.check_shared(&format!("the remote cache {url}"), url.as_str(), matches)
    }

    fn check_shared(
        &self,
        what: &str,
        entry: &str,
        is: impl Fn(&SharedPattern) -> bool,
    ) -> Result<()> {
        self.denier(|layer| layer.sources.allow_shared.covers(&is)).map_or(Ok(()), |layer| {
            Err(layer
                .denial("sources.allow-shared", what)
                .with_help(format!("add \"{entry}\" to `allow-shared` under [sources]")))
        })
    }

    /// For a flag, a variable or a project file that turns `switch` on.
    pub(crate) fn check_switch(&self, switch: Switch) -> Result<()> {
        let (what, setting): (_, fn(&Layer) -> Option<bool>) = match switch {
            Switch::TrustKeys => ("trusting keys", |layer| layer.options.trust_keys),
            Switch::AllowEscapingLinks => {
                ("keeping links that leave a source", |layer| layer.options.allow_escaping_links)
            }
        };
        self.denier(|layer| setting(layer) != Some(false)).map_or(Ok(()), |layer| {
            Err(layer.denial(&format!("options.{switch}"), what).with_help(format!(
                "do without --{switch} and the settings like it, or set `{switch} = true` under [options]"
            )))
        })
    }

    fn denier(&self, allows: impl Fn(&Layer) -> bool) -> Option<&Layer> {
        self.layers.iter().map(AsRef::as_ref).find(|layer| !allows(layer))
    }
}

/// Connections.
impl Policy {
    /// Whether the addresses that a name resolves to can change a verdict.
    pub(crate) fn restricts_addresses(&self) -> bool {
        self.layers
            .iter()
            .any(|it| !it.network.allow_private.is_all() || !it.network.deny.is_empty())
    }

    /// For every connection, at every hop.
    pub(crate) fn check_origin(&self, origin: &Origin) -> Result<()> {
        self.check_denied_origin(origin, |_| true)?;
        self.denier(|layer| allows(&layer.network.allow, |pattern| pattern.matches(origin)))
            .map_or(Ok(()), |layer| Err(layer.not_listed("network", origin)))
    }

    /// For the address that a connection to `origin` is really made to.
    pub(crate) fn check_address(&self, origin: &Origin, address: IpAddr) -> Result<()> {
        let host = if address.is_ipv6() { format!("[{address}]") } else { address.to_string() };
        self.check_denied_origin(&Origin { host, ..origin.clone() }, |_| true)?;
        let denier =
            self.denier(|layer| !private::is_private(address) || may_be_private(layer, origin));
        denier.map_or(Ok(()), |layer| {
            Err(layer
                .denial("network.allow-private", format_args!("the private address {address}"))
                .with_help(format!("list \"{origin}\" in `allow-private` under [network]")))
        })
    }

    /// For a proxy or an ssh host, which hides the address that is connected to. Where private
    /// addresses are forbidden, it must be listed.
    pub(crate) fn check_hidden(&self, origin: &Origin) -> Result<()> {
        // Who denies `http://*` means servers. Most proxies take HTTPS through a plain connection.
        self.check_denied_origin(origin, |pattern| !pattern.is_scheme())?;
        let lists = |layer: &Layer| {
            layer.network.allow.iter().flatten().any(|pattern| pattern.matches(origin))
        };
        self.denier(|layer| may_be_private(layer, origin) || lists(layer)).map_or(Ok(()), |layer| {
            Err(layer
                .denial(
                    "network.allow-private",
                    format_args!("{origin}, which hides the address connected to,"),
                )
                .with_help(format!(
                    "add \"{origin}\" to `allow` or `allow-private` under [network]"
                )))
        })
    }

    /// For a connection that would take any certificate.
    pub(crate) fn check_unverified(&self, origin: &Origin) -> Result<()> {
        self.denier(|layer| !layer.network.verify_tls).map_or(Ok(()), |layer| {
            Err(layer
                .denial("network.verify-tls", format_args!("leaving the certificate of {origin} unchecked"))
                .with_help("unset GIT_SSL_NO_VERIFY and git's http.sslVerify; a private authority goes in `ca-files`"))
        })
    }

    fn check_denied_origin(
        &self,
        origin: &Origin,
        applies: fn(&DeniedOrigin) -> bool,
    ) -> Result<()> {
        self.layers.iter().try_for_each(|layer| {
            let entry = layer.network.deny.iter().find(|it| applies(it) && it.matches(origin));
            entry.map_or(Ok(()), |entry| Err(layer.denied("network", origin, entry)))
        })
    }
}

fn may_be_private(layer: &Layer, origin: &Origin) -> bool {
    layer.network.allow_private.covers(|pattern| pattern.0.matches(origin))
}

/// No list allows all; an empty one allows nothing.
fn allows<T>(list: &Option<Vec<T>>, matches: impl Fn(&T) -> bool) -> bool {
    list.as_ref().is_none_or(|list| list.iter().any(matches))
}

fn without_query(url: &Url) -> &str {
    &url[..url::Position::AfterPath]
}
