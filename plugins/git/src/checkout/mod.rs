//! From a commit to the files that `git checkout` would write.

mod attributes;
mod convert;
mod listing;
mod submodules;
mod trees;

use bstr::BStr;
use cas_getter::sink::{self, BlobWriter, Content, Tree};
use cas_getter::{ErrorKind, Result};
use gix_hash::ObjectId;
use gix_object::Kind;
use gix_object::tree::EntryKind;

use self::listing::Item;
pub use self::listing::Listing;
use self::submodules::Submodules;
use crate::address::Address;
use crate::lfs;
use crate::repo::{Objects, Repo};

/// Fills the sink.
pub fn run(repo: &mut Repo, address: &Address, mut listing: Listing) -> Result<()> {
    for item in &mut listing.items {
        item.conversion.lfs &= address.lfs;
    }
    // What was stored before a failure need not be downloaded again.
    let stored = store_files(repo, address, &listing);
    stored.and(repo.digests.save(repo.objects.hash))?;

    let has_submodules =
        address.submodules && listing.items.iter().any(|item| item.kind == EntryKind::Commit);
    let modules = read_config(&mut repo.objects, &listing, ".gitmodules", has_submodules)?;
    let submodules = modules.as_ref().map(Submodules::new).unwrap_or_default();

    let mut tree = Tree::new();
    for item in listing.items {
        let digest = |repo: &Repo| {
            Ok::<_, cas_getter::Error>(
                repo.digests.get(&item.key()?).expect("it was stored").clone(),
            )
        };
        let content = match item.kind {
            EntryKind::Blob => Content::File(digest(repo)?),
            EntryKind::BlobExecutable => Content::Executable(digest(repo)?),
            EntryKind::Link => {
                Content::Symlink(repo.objects.read_as(Kind::Blob, &item.id)?.to_vec())
            }
            EntryKind::Commit | EntryKind::Tree => submodules.content(&item, address),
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
        if !conversion.changes_text() && objects.is_large_blob(id)? {
            let writer = BlobWriter::new();
            objects.stream_blob(id, |piece| writer.write(piece))?;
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
    let config = read_config(objects, listing, ".lfsconfig", true)?;
    lfs::download(&address.url, config.as_ref(), pointers, digests)
}

/// A file in git's configuration format at the top of the tree, if it is `needed` and there.
fn read_config(
    objects: &mut Objects,
    listing: &Listing,
    name: &str,
    needed: bool,
) -> Result<Option<gix_config::File>> {
    let is_it = |item: &&Item| item.is_file() && item.path == BStr::new(name);
    let id: Option<ObjectId> =
        needed.then(|| listing.items.iter().find(is_it)).flatten().map(|item| item.id);
    let Some(id) = id else { return Ok(None) };
    let text = objects.read_as(Kind::Blob, &id)?;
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
