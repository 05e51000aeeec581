//! A source's line in the audit log.

use std::path::Path;

use serde::Serialize;

use super::admit::Server;
use super::{Purpose, Resolved, Resolver, directory};
use crate::audit::{Entry, Kind};
use crate::digest::Digest;
use crate::error::{Error, Result};
use crate::source::Source;
use crate::store::{Hop, Supplier};
use crate::{files, text};

/// What is done with a source, and what it came to.
#[derive(Clone, Copy, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Use<'a> {
    Place {
        dest: &'a Path,
        selected: Option<&'a Resolved>,
    },
    /// It is brought into the store, but `dest` stays as it is.
    Resolve {
        dest: &'a Path,
        selected: Option<&'a Resolved>,
    },
    Probe {
        revision: Option<&'a str>,
    },
    /// Something in it is denied, and the subdirectory that is wanted does without.
    Skip,
    /// It holds a getter that a project names, or that the user is adding.
    LoadGetter {
        digest: Option<Digest>,
    },
}

#[derive(Default, Serialize)]
struct Details {
    project: Option<String>,
    dest: Option<String>,
    revision: Option<String>,
    tree: Option<Digest>,
    getter_digest: Option<Digest>,
    from: Option<&'static str>,
    supplied_by: Vec<String>,
    via: Vec<Via>,
}

#[derive(Serialize)]
struct Via {
    at: String,
    source: String,
    revision: Option<String>,
    getter: String,
    getter_digest: Option<Digest>,
}

impl<'a> Use<'a> {
    pub(crate) fn of_target(dest: &'a Path, selected: Option<&'a Resolved>, dry_run: bool) -> Self {
        if dry_run { Self::Resolve { dest, selected } } else { Self::Place { dest, selected } }
    }
}

impl Resolver {
    /// Logs a use of a source, or the error that stopped it. If this fails, so must the use.
    pub(crate) fn account(&self, source: &Source, used: Use, error: Option<&Error>) -> Result<()> {
        if !self.setup.audit_log.is_on() || self.only_looks() {
            return Ok(());
        }
        let route = self.gate.route(source).ok();
        let (getter, getter_digest) = match route.as_ref().map(|route| &route.server) {
            Some(Server::Getter(getter)) => (Some(&*getter.name), Some(getter.file_digest())),
            Some(Server::Directory(_)) => (Some(directory::NAME), None),
            Some(Server::Missing(_)) | None => (None, None),
        };
        let project = (self.gate.purpose != Purpose::Lone).then(|| shown(&self.gate.base));
        let details = Details { project, getter_digest, ..Details::default() };
        let details = match used {
            Use::Place { dest, selected } | Use::Resolve { dest, selected } => {
                let details = Details { dest: Some(shown_target(dest)), ..details };
                selected.into_iter().fold(details, |details, it| self.with_content(details, it))
            }
            Use::Probe { revision } => {
                Details { revision: revision.map(text::printable), ..details }
            }
            Use::Skip => details,
            Use::LoadGetter { digest } => Details { getter_digest: digest, ..details },
        };
        let fetched = route.as_ref().map_or(source, |route| &route.source);
        let (source, url) = (&source.to_string(), &fetched.location());
        let entry =
            Entry { kind: Kind::Source, getter, source, action: used.into(), url, proxy: None };
        self.setup.audit_log.record(entry, details, error)
    }

    fn with_content(&self, details: Details, selected: &Resolved) -> Details {
        let Resolved { tree, trail, suppliers, fetched, downloaded, .. } = selected;
        let from = match (fetched, downloaded) {
            _ if trail[0].getter == directory::NAME && suppliers.is_empty() => "directory",
            (true, _) => "remote",
            (false, true) => "remote-cache",
            (false, false) => "store",
        };
        Details {
            revision: trail[0].revision.as_deref().map(text::printable),
            tree: Some(tree.digest()),
            from: Some(from),
            supplied_by: suppliers.iter().flat_map(names).collect(),
            via: trail[1..].iter().map(|hop| self.via(hop)).collect(),
            ..details
        }
    }

    fn via(&self, hop: &Hop) -> Via {
        let getter = self.gate.catalog.iter().find(|getter| getter.name == hop.getter);
        Via {
            at: text::printable(&hop.at),
            source: text::clean(&hop.source),
            revision: hop.revision.as_deref().map(text::printable),
            getter: text::printable(&hop.getter),
            getter_digest: getter.map(|getter| getter.file_digest()),
        }
    }
}

fn names(supplier: &Supplier) -> Vec<String> {
    match supplier {
        Supplier::Remote { urls, .. } => {
            urls.iter().map(|url| text::clean(&text::redact_url(url))).collect()
        }
        Supplier::RemoteCache(url) => vec![text::clean(url)],
        Supplier::Bundle => vec!["bundle".into()],
        Supplier::Unknown => vec!["unknown".into()],
    }
}

fn shown(path: &Path) -> String {
    text::printable(&files::canonical(path).to_string_lossy())
}

/// A module's directory may be a link, and its own name is wanted.
fn shown_target(dest: &Path) -> String {
    match dest.parent().zip(dest.file_name()).filter(|_| dest.is_absolute() && dest.is_symlink()) {
        Some((parent, name)) => {
            text::printable(&files::canonical(parent).join(name).to_string_lossy())
        }
        None => shown(dest),
    }
}
