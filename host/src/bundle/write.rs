//! Writing a bundle.

use std::io::{self, Read, Write};

use serde::Serialize;

use super::{Contents, MAGIC, VERSION, tag};
use crate::digest::Digest;
use crate::error::{Error, ErrorKind, Result};
use crate::store::{Blob, Content, Store};
use crate::task::Cancel;

/// Blobs are hashed on their way out, so damage in this store never travels.
pub(crate) fn write(
    store: &Store,
    contents: &Contents,
    mut to: impl Write,
    cancel: &Cancel,
) -> Result<()> {
    to.write_all(&[MAGIC, VERSION].concat())?;
    let encoder = zstd::Encoder::new(to, zstd::DEFAULT_COMPRESSION_LEVEL)?;
    let mut output = Output { encoder, hasher: blake3::Hasher::new() };
    for tree in contents.trees.values() {
        output.section(tag::TREE, tree.digest(), tree.as_bytes())?;
    }
    let mut buffer = vec![0; 128 << 10];
    for content in contents.blobs() {
        output.blob(store, content, &mut buffer, cancel)?;
    }
    contents.keys.iter().try_for_each(|(&name, record)| output.record(tag::KEY, name, record))?;
    contents.probes.iter().try_for_each(|(&name, probe)| output.record(tag::PROBE, name, probe))?;
    output.section(tag::END, output.hasher.finalize().into(), &[])?;
    Ok(output.encoder.finish()?.flush()?)
}

struct Output<W: Write> {
    encoder: zstd::Encoder<'static, W>,
    /// Of all but the blobs' bodies, for which their names stand.
    hasher: blake3::Hasher,
}

impl<W: Write> Output<W> {
    fn head(&mut self, tag: u8, content: Content) -> io::Result<()> {
        self.put(&[&[tag][..], &content.to_bytes()].concat())
    }

    fn section(&mut self, tag: u8, digest: Digest, body: &[u8]) -> io::Result<()> {
        self.head(tag, Content { digest, size: body.len() as u64 })?;
        self.put(body)
    }

    fn record(&mut self, tag: u8, name: Digest, record: &impl Serialize) -> io::Result<()> {
        self.section(tag, name, &serde_json::to_vec(record)?)
    }

    fn blob(
        &mut self,
        store: &Store,
        content: Content,
        buffer: &mut [u8],
        cancel: &Cancel,
    ) -> Result<()> {
        let open = |executable| store.blobs().read(Blob { content, executable });
        let mut file = open(false).or_else(|_| open(true)).map_err(|_| damaged(store, content))?;
        self.head(tag::BLOB, content)?;
        let mut hasher = blake3::Hasher::new();
        while let count @ 1.. = file.read(buffer)? {
            cancel.check()?;
            hasher.update(&buffer[..count]);
            self.encoder.write_all(&buffer[..count])?;
        }
        if Content::hashed(&hasher) == content { Ok(()) } else { Err(damaged(store, content)) }
    }

    fn put(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.hasher.update(bytes);
        self.encoder.write_all(bytes)
    }
}

fn damaged(store: &Store, content: Content) -> Error {
    let path = store.blobs().path(content.plain());
    ErrorKind::Mismatch
        .error(format!("{} is damaged or missing", path.display()))
        .with_help("run `cas store verify --repair`, and fetch the source again")
}
