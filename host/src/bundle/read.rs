//! Reading a bundle, which may come from anyone.

use std::collections::HashSet;
use std::fmt::Display;
use std::io::{self, BufReader, Read};

use bytesize::ByteSize;
use serde::de::DeserializeOwned;

use super::{Contents, MAGIC, VERSION, tag};
use crate::digest::Digest;
use crate::error::{Error, ErrorKind, Result};
use crate::limits::Limits;
use crate::store::{Content, Intake, Store, Tree, Upload};
use crate::task::Cancel;

/// The most bytes in a key or a recorded probe.
pub(crate) const LONGEST_RECORD: u64 = 4 << 20;
const PIECE: u64 = 1 << 20;

/// Stores the trees and blobs if all of the bundle is sound, and otherwise none. Records are only
/// returned. With `only`, the bundle must hold that tree and no other.
pub(crate) fn read(
    store: &Store,
    from: impl Read,
    only: Option<Digest>,
    limits: Limits,
    cancel: &Cancel,
) -> Result<Contents> {
    let mut input = Input::open(from, limits)?;
    // Each tree is held to the limits, and no blob is taken that a tree does not name.
    let mut intake = Intake::new(store, Limits { bytes: u64::MAX, files: u64::MAX, ..limits });
    let (mut contents, mut awaited) = (Contents::default(), HashSet::new());
    let mut is_past_trees = false;
    loop {
        cancel.check()?;
        let so_far = Digest::from(input.hasher.finalize());
        let (tag, head) = input.head()?;
        is_past_trees |= tag != tag::TREE;
        match tag {
            tag::TREE if !is_past_trees && only.is_none_or(|only| only == head.digest) => {
                let tree = input.tree(head)?;
                awaited.extend(tree.blobs().map(|blob| blob.content));
                contents.add(tree);
            }
            tag::BLOB if awaited.remove(&head) => input.blob(head, &mut intake, cancel)?,
            tag::KEY => contents.keys.extend([(head.digest, input.record(head)?)]),
            tag::PROBE => contents.probes.extend([(head.digest, input.record(head)?)]),
            tag::END if head == (Content { digest: so_far, size: 0 }) => break,
            tag::END => return Err(damaged("its checksum is wrong")),
            _ => return Err(damaged(format_args!("{} does not belong in it", head.digest))),
        }
    }
    input.finish()?;

    let listings = contents.keys.values().map(|record| record.listing);
    let named = listings.chain(contents.probes.values().filter_map(|probe| probe.tree()));
    let absent = named.chain(only).filter(|tree| !contents.trees.contains_key(tree));
    if let Some(lacking) = absent.min() {
        return Err(damaged(format_args!("it lacks {lacking}")));
    }
    let lacking = intake.missing(awaited.iter().copied().collect());
    if let Some(lacking) = lacking.iter().map(|blob| blob.digest).min() {
        let error = ErrorKind::Mismatch.error(format!("it lacks {lacking}, and so does the store"));
        return Err(error.with_help(
            "nothing was taken from it; if it was exported with --since, import the earlier bundle first",
        ));
    }
    contents.left_out = awaited;
    intake.commit_all(contents.trees.values())?;
    Ok(contents)
}

struct Input<R: Read> {
    decoder: zstd::Decoder<'static, BufReader<R>>,
    hasher: blake3::Hasher,
    limits: Limits,
}

impl<R: Read> Input<R> {
    fn open(mut from: R, limits: Limits) -> Result<Self> {
        let mut header = Vec::new();
        from.by_ref().take((MAGIC.len() + VERSION.len()) as u64).read_to_end(&mut header)?;
        match header.strip_prefix(MAGIC) {
            Some(VERSION) => {}
            Some([b'1'..=b'9', _]) => {
                let error = ErrorKind::Other.error("it is a bundle of a newer format");
                return Err(error.with_help("upgrade cas"));
            }
            _ => {
                let error = ErrorKind::Mismatch.error("it is not a bundle");
                return Err(error.with_help("give a file that `cas store export` wrote"));
            }
        }
        Ok(Self { decoder: zstd::Decoder::new(from)?, hasher: blake3::Hasher::new(), limits })
    }

    fn head(&mut self) -> Result<(u8, Content)> {
        let head = self.hashed(1 + Content::ENCODED as u64)?;
        Ok((head[0], Content::from_bytes(head.last_chunk().expect("it is longer than that"))))
    }

    fn tree(&mut self, Content { digest, size }: Content) -> Result<Tree> {
        let tree = Tree::decode(digest, self.hashed(size)?.into())
            .ok_or_else(|| damaged(format_args!("the tree {digest} is corrupt")))?;
        self.limits.check_size("a tree in it", tree.entries().len() as u64, tree.size())?;
        let depths = tree.entries().iter().map(|entry| entry.path.names().count());
        self.limits.check_depth(depths.max().unwrap_or(0))?;
        Ok(tree)
    }

    fn blob(&mut self, expected: Content, intake: &mut Intake, cancel: &Cancel) -> Result<()> {
        let found = if expected.size <= PIECE {
            intake.put(self.bytes(expected.size)?)?
        } else {
            let mut upload = Upload::default();
            for start in (0..expected.size).step_by(PIECE as usize) {
                cancel.check()?;
                intake.append(&mut upload, &self.bytes(PIECE.min(expected.size - start))?)?;
            }
            intake.finish(upload)?
        };
        if found != expected {
            return Err(damaged(format_args!("the blob {} is corrupt", expected.digest)));
        }
        Ok(())
    }

    fn record<T: DeserializeOwned>(&mut self, Content { digest, size }: Content) -> Result<T> {
        let corrupt = || damaged(format_args!("the record {digest} is corrupt"));
        if size > LONGEST_RECORD {
            return Err(corrupt());
        }
        serde_json::from_slice(&self.hashed(size)?).map_err(|_| corrupt())
    }

    fn finish(mut self) -> Result<()> {
        match self.decoder.read(&mut [0]).map_err(unreadable)? {
            0 => Ok(()),
            _ => Err(damaged("it goes on after its end")),
        }
    }

    /// Reads what the checksum covers, which is also what stays in memory.
    fn hashed(&mut self, length: u64) -> Result<Vec<u8>> {
        if self.hasher.count().saturating_add(length) > self.limits.memory {
            let most = ByteSize(self.limits.memory);
            return Err(ErrorKind::Refused
                .error(format!("its trees and records take more than {most} (limits.memory)"))
                .with_help("if that is expected, raise `memory` under [limits] in a policy file"));
        }
        self.bytes(length).inspect(|bytes| {
            self.hasher.update(bytes);
        })
    }

    fn bytes(&mut self, length: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(length.min(PIECE) as usize);
        self.decoder.by_ref().take(length).read_to_end(&mut bytes).map_err(unreadable)?;
        if bytes.len() as u64 == length { Ok(bytes) } else { Err(damaged("it is cut short")) }
    }
}

fn unreadable(cause: io::Error) -> Error {
    match cause.kind() {
        io::ErrorKind::UnexpectedEof => damaged("it is cut short"),
        // The decompressor's.
        io::ErrorKind::Other => damaged(cause),
        _ => cause.into(),
    }
}

fn damaged(how: impl Display) -> Error {
    ErrorKind::Mismatch
        .error(format!("the bundle is damaged: {how}"))
        .with_help("nothing was taken from it; copy or export it again")
}
