//! The `sink` import.

use wasmtime::component::Resource;

use super::bindings::{sink, types};
use super::instance::State;
use crate::error::{ErrorKind, Result};
use crate::store::{Blob, Content, Entry, Intake, Nested, Node, TreePath, Upload};

type Reply<T> = wasmtime::Result<Result<T, types::Error>>;

impl State {
    /// Any error dooms the fetch, so a getter cannot go on to a tree with a part left out.
    fn take_in<T>(&mut self, work: impl FnOnce(&mut Intake) -> Result<T>) -> Reply<T> {
        let result = match &mut self.intake {
            Some(intake) => work(intake),
            None => Err(ErrorKind::Refused.error("the getter used the sink outside `fetch`")),
        };
        Ok(result.map_err(|error| self.verdict.fail(error)))
    }
}

impl sink::Host for State {
    fn put(&mut self, bytes: Vec<u8>) -> Reply<sink::Digest> {
        self.take_in(|intake| intake.put(bytes).map(digest))
    }

    fn missing(&mut self, digests: Vec<sink::Digest>) -> Reply<Vec<sink::Digest>> {
        self.take_in(|intake| {
            let contents = digests.iter().map(|digest| content(digest)).collect::<Result<_>>()?;
            Ok(intake.missing(contents).into_iter().map(digest).collect())
        })
    }

    fn add(&mut self, entries: Vec<sink::Entry>) -> Reply<()> {
        self.take_in(|intake| entries.into_iter().try_for_each(|given| intake.add(entry(given)?)))
    }
}

impl sink::HostBlobWriter for State {
    fn new(&mut self) -> wasmtime::Result<Resource<Upload>> {
        Ok(self.table.push(Upload::default())?)
    }

    fn write(&mut self, writer: Resource<Upload>, bytes: Vec<u8>) -> Reply<()> {
        let mut upload = std::mem::take(self.table.get_mut(&writer)?);
        let reply = self.take_in(|intake| intake.append(&mut upload, &bytes));
        *self.table.get_mut(&writer)? = upload;
        reply
    }

    fn finish(&mut self, writer: Resource<Upload>) -> Reply<sink::Digest> {
        let upload = self.table.delete(writer)?;
        self.take_in(|intake| intake.finish(upload).map(digest))
    }

    fn drop(&mut self, writer: Resource<Upload>) -> wasmtime::Result<()> {
        self.table.delete(writer)?;
        Ok(())
    }
}

fn digest(content: Content) -> sink::Digest {
    content.to_bytes().into()
}

fn content(digest: &[u8]) -> Result<Content> {
    let bytes = digest
        .try_into()
        .map_err(|_| ErrorKind::Other.error("the getter gave a digest that is not the sink's"))?;
    Ok(Content::from_bytes(bytes))
}

fn entry(given: sink::Entry) -> Result<Entry> {
    let node = match given.content {
        sink::Content::File(digest) => {
            Node::File(Blob { content: content(&digest)?, executable: false })
        }
        sink::Content::Executable(digest) => {
            Node::File(Blob { content: content(&digest)?, executable: true })
        }
        sink::Content::Symlink(target) => Node::Symlink(target.into()),
        sink::Content::Directory => Node::Directory,
        sink::Content::Nested(sink::Nested { getter, url, parameters, subdir }) => {
            Node::Nested(Box::new(Nested { getter, url, parameters, subdir }))
        }
    };
    Ok(Entry { path: TreePath::new(given.path)?, node })
}
