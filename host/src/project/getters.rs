//! The getters that a project names. They run with the least rights until the user trusts them.

use std::sync::Arc;

use serde::Serialize;

use super::file::NamedGetter;
use super::{PROJECT_FILE, Project};
use crate::digest::Digest;
use crate::error::{ErrorKind, Result};
use crate::getters::{Consent, Getter, GetterInfo};
use crate::resolve::{Resolver, Use};
use crate::text;

/// A project's getter that the user has agreed to.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TrustedGetter {
    /// Who it is, and all that it is granted.
    #[serde(flatten)]
    pub getter: GetterInfo,
    /// The other version that the user trusted here, or else added, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replaces: Option<GetterInfo>,
}

impl Project {
    /// Puts them in the resolver's catalog.
    pub(crate) async fn load_getters(&self, resolver: &mut Resolver) -> Result<()> {
        for named in &self.file.getters {
            if !resolver.catalog().iter().any(|added| added.digest() == Some(named.digest)) {
                let trusted = Consent::of(&self.root, &named.name).covers(named.digest);
                load(named, trusted, resolver).await?;
            }
        }
        Ok(())
    }

    /// Grants the getter `name` what it asks for, in this project and while its digest stays.
    pub(crate) async fn trust(&self, name: &str, resolver: &mut Resolver) -> Result<TrustedGetter> {
        let getters = &self.file.getters;
        let at = getters.iter().position(|named| named.name == name).ok_or_else(|| {
            let help = match text::list_in_line(getters.iter().map(|named| &named.name)) {
                names if names.is_empty() => "name it under [getters] first".into(),
                names => format!("it names {names}"),
            };
            ErrorKind::Invalid
                .error(format!("{PROJECT_FILE} has no getter `{name}`"))
                .with_help(help)
        })?;
        let consent = Consent::of(&self.root, name);
        let added = resolver.catalog().iter().find(|it| it.name == name).cloned();
        let earlier = consent.given().or_else(|| added?.record().cloned());

        // Its file may come through one that a sync loads before it.
        let named = &getters[at];
        if !named.source.is_local() && resolver.catalog().serving(&named.source).is_err() {
            for other in &getters[..at] {
                load(other, Consent::of(&self.root, &other.name).covers(other.digest), resolver)
                    .await?;
            }
        }
        let loaded = load(named, true, resolver).await?;
        let getter = loaded.load(&resolver.setup.events).await?.info.clone();
        consent.give(&getter)?;
        Ok(TrustedGetter { replaces: earlier.filter(|it| it.digest != getter.digest), getter })
    }

    pub(crate) fn distrust(&self, name: &str) -> Result<()> {
        match Consent::of(&self.root, name).withdraw()? {
            true => Ok(()),
            false => Err(ErrorKind::NotFound
                .error(format!("no getter named `{name}` is trusted in this project"))
                .with_help("one that was added is removed with `cas plugin remove`")),
        }
    }
}

async fn load(named: &NamedGetter, trusted: bool, resolver: &mut Resolver) -> Result<Arc<Getter>> {
    let loaded = enlist(named, trusted, resolver).await;
    let used = Use::LoadGetter { digest: Some(named.digest) };
    resolver.account(&named.source, used, loaded.as_ref().err())?;
    loaded.map_err(|error| error.context(format_args!("the getter `{}`", named.name)))
}

async fn enlist(
    named: &NamedGetter,
    trusted: bool,
    resolver: &mut Resolver,
) -> Result<Arc<Getter>> {
    let setup = resolver.setup.clone();
    setup.policy.check_getter(&named.digest.to_string())?;
    let wasm = read(named, resolver).await?;
    let found = Digest::of(&wasm);
    if found != named.digest {
        return Err(ErrorKind::Mismatch
            .error(format!(
                "{} is not the file that cas.toml pins\n  pinned: {}\n  found:  {found}",
                named.source, named.digest
            ))
            .with_help("find out why it changed, and then put the new digest in cas.toml"));
    }
    let getter = Arc::new(Getter::from_wasm(wasm, trusted, &setup.policy, &setup.events).await?);
    if getter.name != named.name {
        return Err(ErrorKind::Invalid
            .error(format!("it calls itself `{}`", getter.name))
            .with_help("use that name under [getters]"));
    }
    if trusted {
        resolver.catalog().set_aside(&getter.name);
    }
    if let Some((other, taken)) = resolver.catalog().clashes(&getter).next() {
        let help = match other.record() {
            Some(added) if added.name == getter.name => {
                format!(
                    "to use this version in this project, run `cas plugin trust {}`",
                    added.name
                )
            }
            _ => "if you trust it, add it with `cas plugin add --replace`".into(),
        };
        return Err(ErrorKind::Refused.error(taken).with_help(help));
    }
    resolver.catalog().prefer(getter.clone());
    Ok(getter)
}

/// A blob is named by the same digest as a getter, so one that was fetched before needs no network.
async fn read(named: &NamedGetter, resolver: &Resolver) -> Result<Vec<u8>> {
    let NamedGetter { source, digest, .. } = named;
    let is_pinned = |wasm: &Vec<u8>| Digest::of(wasm) == *digest;
    let plain =
        source.local_path().filter(|_| source.is_working_copy() && source.subdir().is_none());
    if let Some(path) = plain {
        let metadata = fs_err::metadata(&path)?;
        if metadata.is_file() {
            let bytes = fs_err::read(&path)?;
            // Anything else may be an archive.
            if is_pinned(&bytes) || path.extension().is_some_and(|it| it == "wasm") {
                return Ok(bytes);
            }
        } else if !metadata.is_dir() {
            // A device or a pipe might never end.
            return Err(ErrorKind::Invalid.error(format!("{source} is not a single file")));
        }
    }
    resolver.admit_address(source)?;
    // A local file may have been edited since.
    let may_be_stored = !source.is_working_copy() || resolver.only_looks();
    match may_be_stored.then(|| resolver.stored_file(*digest).ok().filter(is_pinned)).flatten() {
        Some(wasm) => Ok(wasm),
        None => resolver.getter_file(source, true).await,
    }
}
