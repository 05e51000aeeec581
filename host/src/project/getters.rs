//! The getters that a project names. They run with the least rights until the user adds them.

use std::io::Read;
use std::sync::Arc;

use super::Project;
use super::file::NamedGetter;
use crate::digest::Digest;
use crate::error::{ErrorKind, Result};
use crate::getters::Getter;
use crate::resolve::{Resolver, Step, Use};
use crate::store::Node;

impl Project {
    /// Puts them in the resolver's catalog.
    pub(crate) async fn load_getters(&self, resolver: &mut Resolver) -> Result<()> {
        for named in &self.file.getters {
            if !resolver.catalog().iter().any(|added| added.digest() == Some(named.digest)) {
                let loaded = load(named, resolver).await;
                let used = Use::LoadGetter { digest: named.digest };
                resolver.account(&named.source, used, loaded.as_ref().err())?;
                loaded
                    .map_err(|error| error.context(format_args!("the getter `{}`", named.name)))?;
            }
        }
        Ok(())
    }
}

async fn load(named: &NamedGetter, resolver: &mut Resolver) -> Result<()> {
    resolver.setup.policy.check_getter(&named.digest.to_string())?;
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
    let getter = Getter::from_wasm(wasm, false, &resolver.setup.policy).await?;
    if getter.name != named.name {
        return Err(ErrorKind::Invalid
            .error(format!("it calls itself `{}`", getter.name))
            .with_help("use that name under [getters]"));
    }
    if let Some((_, taken)) = resolver.catalog().clashes(&getter).next() {
        return Err(ErrorKind::Refused
            .error(taken)
            .with_help("if you trust it, add it with `cas plugin add --replace`"));
    }
    resolver.catalog().prefer(Arc::new(getter));
    Ok(())
}

/// A blob is named by the same digest as a getter, so one that was fetched before needs no network.
async fn read(named: &NamedGetter, resolver: &Resolver) -> Result<Vec<u8>> {
    let not_a_file = || ErrorKind::Invalid.error(format!("{} is not a single file", named.source));
    if let Some(path) = named.source.local_path() {
        // A device or a pipe might never end.
        return match fs_err::metadata(&path)?.is_file() {
            true => Ok(fs_err::read(path)?),
            false => Err(not_a_file()),
        };
    }
    resolver.admit_address(&named.source)?;
    let stored = |digest| -> Result<Vec<u8>> {
        let mut wasm = Vec::new();
        resolver.store().blobs().read_by_digest(digest)?.read_to_end(&mut wasm)?;
        Ok(wasm)
    };
    if let Some(wasm) = stored(named.digest).ok().filter(|wasm| Digest::of(wasm) == named.digest) {
        return Ok(wasm);
    }
    let tree = resolver.step(&Step::pinned_by_digest(named.source.clone())).await?.tree;
    match tree.entries().iter().map(|entry| &entry.node).collect::<Vec<_>>()[..] {
        [Node::File(blob)] => stored(blob.content.digest),
        _ => Err(not_a_file()),
    }
}
