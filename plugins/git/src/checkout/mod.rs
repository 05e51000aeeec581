//! From a commit to the files that `git checkout` would write.

mod attributes;
mod convert;
mod crlf;
mod listing;
mod submodules;
mod trees;
mod way;

use cas_getter::sink::{self, BlobWriter, Content, Tree};
use cas_getter::{ErrorKind, Result};
use gix_hash::ObjectId;
use gix_object::Kind;
use gix_object::tree::EntryKind;

use self::listing::Item;
pub use self::listing::Listing;
use self::submodules::Submodules;
pub use self::trees::Trees;
pub use self::way::Way;
use crate::address::Address;
use crate::lfs;
use crate::repo::{Objects, Repo};

const MAX_LINK: usize = 4096;

/// Fills the sink.
pub fn run(repo: &mut Repo, address: &Address, mut listing: Listing) -> Result<()> {
    for item in &mut listing.items {
        item.conversion.lfs &= address.lfs;
    }
    // What was stored before a failure need not be downloaded again.
    let stored = store_files(repo, address, &listing);
    stored.and(repo.digests.save(repo.objects.hash))?;

    let Repo { objects, digests, .. } = repo;
    let mut submodules = Submodules::default();
    if address.submodules
        && listing.items.iter().any(|item| item.kind == EntryKind::Commit)
        && let Some(config) = read_config(objects, &listing, way::MODULES)?
    {
        submodules = Submodules::new(&config);
    }

    let digest = |key: ObjectId| digests.get(&key).expect("every file was stored").clone();
    let mut tree = Tree::new();
    for item in listing.items {
        let content = match item.kind {
            EntryKind::Blob => Content::File(digest(item.key()?)),
            EntryKind::BlobExecutable => Content::Executable(digest(item.key()?)),
            EntryKind::Link => Content::Symlink(link_target(objects, &item)?),
            EntryKind::Commit => submodules.content(&item, address),
            EntryKind::Tree => Content::Directory,
        };
        tree.add(item.path, content)?;
    }
    tree.finish()
}

/// Gives the sink each file's content, unless it already has it.
fn store_files(repo: &mut Repo, address: &Address, listing: &Listing) -> Result<()> {
    let Repo { objects, digests, .. } = repo;
    let files = listing.items.iter().filter(|item| item.is_file());
    let mut files = files.map(|item| Ok((item.key()?, item))).collect::<Result<Vec<_>>>()?;
    digests.recall(objects.hash, files.iter().map(|&(key, _)| key))?;
    files.retain(|(key, _)| digests.get(key).is_none());
    files.sort_by_cached_key(|&(key, item)| (objects.locate(&item.id).ok(), key));
    files.dedup_by_key(|&mut (key, _)| key);

    let mut pointers = Vec::new();
    for (key, Item { path, id, conversion, .. }) in files {
        if !conversion.needs_whole_blob() && objects.is_large_blob(id)? {
            let writer = BlobWriter::new();
            let write = |piece: &[u8]| writer.write(piece);
            match conversion.crlf {
                Some(crlf) => crlf.stream(objects, id, write)?,
                None => objects.stream_blob(id, write)?,
            }
            digests.insert(key, BlobWriter::finish(writer)?);
            continue;
        }
        let blob = objects.read_as(Kind::Blob, id)?;
        match conversion.lfs.then(|| lfs::Pointer::parse(&blob)).flatten() {
            Some(pointer) => pointers.push(lfs::File { key, path: path.as_ref(), pointer }),
            None => digests.insert(key, sink::put(&conversion.apply(&blob, id, path.as_ref())?)?),
        }
    }
    if pointers.is_empty() {
        return Ok(());
    }
    let config = read_config(objects, listing, way::LFS_CONFIG)?;
    lfs::download(&address.url, config.as_ref(), pointers, digests)
}

fn link_target(objects: &mut Objects, link: &Item) -> Result<Vec<u8>> {
    if !objects.is_large_blob(&link.id)?
        && let target = objects.read_as(Kind::Blob, &link.id)?
        && target.len() <= MAX_LINK
    {
        return Ok(target.to_vec());
    }
    Err(ErrorKind::Refused
        .error(format!("the symbolic link `{}` has a target of over {MAX_LINK} bytes", link.path))
        .with_help("no filesystem can hold it; fix it in the repository"))
}

/// A file in git's configuration format at the top of the tree.
fn read_config(
    objects: &mut Objects,
    listing: &Listing,
    name: &str,
) -> Result<Option<gix_config::File>> {
    let found = listing.configs.iter().find(|(config, _)| *config == name);
    let Some((_, id)) = found else { return Ok(None) };
    let text = objects.read_as(Kind::Blob, id)?;
    let config = gix_config::File::from_bytes_no_includes(
        &text,
        gix_config::file::Metadata::api(),
        Default::default(),
    );
    config.map(Some).map_err(|_| {
        ErrorKind::Malformed
            .error(format!("the commit's `{name}` is not in git's configuration format"))
            .with_help(
                "fix it in the repository, or do without it by `submodules=false` or `lfs=false`",
            )
    })
}
