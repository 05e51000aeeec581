//! Taking one source's content into the store, within limits.

use std::collections::{HashMap, HashSet};
use std::io::{self, Read, Write};

use rayon::prelude::*;
use tempfile::{NamedTempFile, TempPath};

use super::writers::Writers;
use super::{Blob, Condition, Content, Entry, Node, Store, Tree};
use crate::error::{Doing, ErrorKind, Result};
use crate::files;
use crate::limits::Limits;

/// A larger file goes through an [`Upload`], so that it is never stored with both modes when the
/// tree wants only one.
const SMALL: usize = 1 << 20;

/// So many blobs are looked at sooner than a thread is free that checkouts keep busy.
const FEW: usize = 128;

/// A tree on its way in. Dropped before [`Intake::commit`], it gives back the space that it took.
pub(crate) struct Intake {
    store: Store,
    limits: Limits,
    writers: Writers,
    /// Content that is stored, or will be by the time of the commit.
    known: HashSet<Content>,
    uploaded: HashMap<Content, TempPath>,
    entries: Vec<Entry>,
    received: Tally,
    listed: Tally,
    listing_memory: u64,
}

/// A file that arrives in pieces.
#[derive(Default)]
pub struct Upload {
    hasher: blake3::Hasher,
    file: Option<NamedTempFile>,
}

#[derive(Default)]
struct Tally {
    files: u64,
    bytes: u64,
}

impl Tally {
    fn count(&mut self, limits: &Limits, files: u64, bytes: u64) -> Result<()> {
        self.files += files;
        self.bytes = self.bytes.saturating_add(bytes);
        limits.check_size("the source", self.files, self.bytes)
    }
}

impl Intake {
    pub(crate) fn new(store: &Store, limits: Limits) -> Self {
        Self {
            store: store.clone(),
            limits,
            writers: Writers::new(store),
            known: HashSet::new(),
            uploaded: HashMap::new(),
            entries: Vec::new(),
            received: Tally::default(),
            listed: Tally::default(),
            listing_memory: 0,
        }
    }

    /// Hashes a file now, and writes it in the background.
    pub(crate) fn put(&mut self, bytes: Vec<u8>) -> Result<Content> {
        if bytes.len() > SMALL {
            return self.put_from(bytes.as_slice());
        }
        self.received.count(&self.limits, 1, bytes.len() as u64)?;
        let content = Content::of(&bytes);
        if self.known.insert(content) && !bytes.is_empty() {
            self.writers.send(content.plain(), bytes)?;
        }
        Ok(content)
    }

    /// Stores all that `reader` gives, in bounded memory.
    pub(crate) fn put_from(&mut self, mut reader: impl Read) -> Result<Content> {
        let mut next = || {
            let mut piece = Vec::new();
            reader.by_ref().take(SMALL as u64).read_to_end(&mut piece).map(|_| piece)
        };
        let mut piece = next()?;
        if piece.len() < SMALL {
            return self.put(piece);
        }
        let mut upload = Upload::default();
        while !piece.is_empty() {
            self.append(&mut upload, &piece)?;
            piece = next()?;
        }
        self.finish(upload)
    }

    pub(crate) fn append(&mut self, upload: &mut Upload, bytes: &[u8]) -> Result<()> {
        self.received.count(&self.limits, 0, bytes.len() as u64)?;
        upload.hasher.update(bytes);
        let scratch = self.store.scratch();
        let mut write = || -> io::Result<()> {
            let file = match &mut upload.file {
                Some(file) => file,
                none => none.insert(files::draft(&scratch.join("blob"))?),
            };
            file.as_file_mut().write_all(bytes)
        };
        write().doing(|| format!("write to {}", scratch.display()))
    }

    pub(crate) fn finish(&mut self, upload: Upload) -> Result<Content> {
        self.received.count(&self.limits, 1, 0)?;
        let content = Content::hashed(&upload.hasher);
        if self.known.insert(content)
            && let Some(file) = upload.file
        {
            self.uploaded.insert(content, file.into_temp_path());
        }
        Ok(content)
    }

    /// Whether any file's content was put here, or found to be stored.
    pub(crate) fn has_content(&self) -> bool {
        !self.known.is_empty()
    }

    /// Which of these the store lacks.
    pub(crate) fn missing(&mut self, contents: Vec<Content>) -> Vec<Content> {
        let contents = contents.into_par_iter().with_min_len(FEW);
        let (held, missing): (Vec<_>, Vec<_>) = contents.partition(|&content| {
            self.known.contains(&content) || self.store.blobs().holds(content)
        });
        self.known.extend(held);
        missing
    }

    pub(crate) fn add(&mut self, entry: Entry) -> Result<()> {
        let (size, text) = match &entry.node {
            Node::File(Blob { content, .. }) => {
                if !self.known.contains(content) && !self.store.blobs().holds(*content) {
                    return Err(ErrorKind::Other
                        .error(format!("the content of `{}` was never stored", entry.path)));
                }
                (content.size, 0)
            }
            Node::Symlink(target) => (0, target.len()),
            Node::Directory => (0, 0),
            Node::Nested(nested) => (0, serde_json::to_vec(nested).map_or(0, |json| json.len())),
        };
        self.listed.count(&self.limits, 1, size)?;
        self.limits.check_depth(entry.path.names().count())?;
        self.listing_memory += (entry.path.as_bytes().len() + text) as u64;
        if self.listing_memory > self.limits.memory {
            return Err(self.limits.out_of_memory());
        }
        self.entries.push(entry);
        Ok(())
    }

    /// Stores the tree, after all of its blobs, and says whether it was new.
    pub(crate) fn commit(mut self) -> Result<(Tree, bool)> {
        let tree = Tree::new(std::mem::take(&mut self.entries))?;
        self.settle_blobs(&tree)?;
        let is_new = self.store.put_tree(&tree)?;
        self.writers.keep();
        Ok((tree, is_new))
    }

    /// Stores trees that came whole, after all of their blobs.
    pub(crate) fn commit_all<'a>(
        mut self,
        mut trees: impl Iterator<Item = &'a Tree> + Clone,
    ) -> Result<()> {
        trees.clone().try_for_each(|tree| self.settle_blobs(tree))?;
        self.writers.keep();
        trees.try_for_each(|tree| self.store.put_tree(tree).map(drop))
    }

    fn settle_blobs(&mut self, tree: &Tree) -> Result<()> {
        self.writers.flush()?;
        let blobs = self.store.blobs();
        for blob in tree.blobs() {
            if let Some(file) = self.uploaded.remove(&blob.content)
                && blobs.adopt(blob, &file)?
            {
                self.writers.note_created(blob);
            }
        }
        // Made now, so that checking out from a store that has since become read-only can link them.
        let executables: Vec<_> = tree.blobs().filter(|blob| blob.executable).collect();
        executables
            .into_par_iter()
            .with_min_len(FEW)
            .try_for_each(|blob| blobs.prepare(blob, None).map(|_: Condition| ()))
    }
}
