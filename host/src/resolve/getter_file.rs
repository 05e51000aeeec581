//! From a source to the bytes of the one getter that it holds. None of them is run here.

use std::io::Read;

use super::{Resolver, Step};
use crate::digest::Digest;
use crate::error::{ErrorKind, Result};
use crate::source::Source;
use crate::store::{Content, Entry, Node, Tree};
use crate::text;

impl Resolver {
    /// `is_pinned` says that the caller will compare the bytes with a digest.
    pub(crate) async fn getter_file(&self, source: &Source, is_pinned: bool) -> Result<Vec<u8>> {
        let step = match is_pinned {
            true => Step::pinned_by_digest(source.clone()),
            false => Step::new(source.clone(), &[], true),
        };
        let whole = self.step(&step).await.map_err(|error| error.context(source))?;
        let tree = self.select(&whole, source.subdir(), true);
        let content = component_in(&tree.map_err(|error| error.context(source))?, source)?;
        let blobs = self.store().blobs();
        // Compilers mark their output as executable, but a getter is later looked for as a plain blob.
        let _ = blobs.prepare(content.plain(), None);
        blobs.read_checked(content).ok_or_else(|| {
            ErrorKind::Mismatch
                .error(format!("the store's copy of {source} is damaged"))
                .with_help("run `cas store verify --repair`")
        })
    }

    pub(crate) fn stored_file(&self, digest: Digest) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.store().blobs().read_by_digest(digest)?.read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}

/// The only file, or else the only `.wasm` file.
fn component_in(tree: &Tree, source: &Source) -> Result<Content> {
    let file = |entry: &Entry| match &entry.node {
        Node::File(blob) => Some((entry.path.to_string(), blob.content)),
        _ => None,
    };
    let mut files: Vec<_> = tree.entries().iter().filter_map(file).collect();
    if files.len() > 1 {
        // macOS puts a `._NAME` in an archive beside each file.
        files.retain(|(path, _)| path.ends_with(".wasm") && !format!("/{path}").contains("/._"));
    }
    match &files[..] {
        [(_, content)] => Ok(*content),
        [] => Err(ErrorKind::Invalid
            .error(format!("{source} is not a single file, and holds no .wasm file"))
            .with_help("name the getter's file after `//`")),
        several => {
            let paths = text::list(several.iter().map(|(path, _)| path));
            Err(ErrorKind::Invalid
                .error(format!("{source} holds several .wasm files:{paths}"))
                .with_help("name one of them after `//`"))
        }
    }
}
