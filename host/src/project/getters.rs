//! The getters that a project names. They run with the least rights until the user adds them.

use std::io::Read;
use std::sync::Arc;

use super::Project;
use super::manifest::NamedGetter;
use crate::error::{ErrorKind, Result};
use crate::resolve::{Job, Run};
use crate::store::{Content, Digest, Node};

impl Project {
    /// Puts them in the run's catalog.
    pub(super) async fn load_getters(&self, run: &mut Run) -> Result<()> {
        for named in &self.manifest.getters {
            let is_added = run.catalog.iter().any(|added| added.digest() == Some(named.digest));
            if !is_added {
                load(run, named)
                    .await
                    .map_err(|error| error.context(format_args!("the getter `{}`", named.name)))?;
            }
        }
        Ok(())
    }
}

async fn load(run: &mut Run, named: &NamedGetter) -> Result<()> {
    run.cas.0.policy.check_getter(&named.digest.to_string())?;
    let wasm = read(run, named).await?;
    let found = Digest::of(&wasm);
    if found != named.digest {
        return Err(ErrorKind::Mismatch
            .error(format!(
                "{} is not the file that cas.toml pins\n  pinned: {}\n  found:  {found}",
                named.source, named.digest
            ))
            .with_help("find out why it changed, and then put the new digest in cas.toml"));
    }
    let getter = run.cas.load_getter(wasm, false).await?;
    if getter.name != named.name {
        return Err(ErrorKind::Invalid
            .error(format!("it calls itself `{}`", getter.name))
            .with_help("use that name under [getters]"));
    }
    if let Some((_, taken)) = run.catalog.clashes(&getter).next() {
        return Err(ErrorKind::Refused
            .error(taken)
            .with_help("if you trust it, add it with `cas plugin add --replace`"));
    }
    run.catalog.prefer(Arc::new(getter));
    Ok(())
}

/// A blob is named by the same digest as a getter, so one that was fetched before needs no network.
async fn read(run: &Run, named: &NamedGetter) -> Result<Vec<u8>> {
    let not_a_file = || ErrorKind::Invalid.error(format!("{} is not a single file", named.source));
    if let Some(path) = named.source.local_path() {
        // A device or a pipe might never end.
        return match fs_err::metadata(&path)?.is_file() {
            true => Ok(fs_err::read(path)?),
            false => Err(not_a_file()),
        };
    }
    run.cas.0.policy.check_source(named.source.url())?;
    let stored = |digest| -> Result<Vec<u8>> {
        let mut wasm = Vec::new();
        run.store.blobs().read(Content { digest, size: 0 }.plain())?.read_to_end(&mut wasm)?;
        Ok(wasm)
    };
    if let Some(wasm) = stored(named.digest).ok().filter(|wasm| Digest::of(wasm) == named.digest) {
        return Ok(wasm);
    }
    let tree = run.resolve(&Job::pinned_by_digest(named.source.clone())).await?.tree;
    match tree.entries().iter().map(|entry| &entry.node).collect::<Vec<_>>()[..] {
        [Node::File(blob)] => stored(blob.content.digest),
        _ => Err(not_a_file()),
    }
}
