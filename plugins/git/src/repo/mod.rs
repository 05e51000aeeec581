//! The bare repository in the state directory.
//!
//! Two rules make it valid for git, and make what it tells a server true: a commit whose parents are
//! missing is listed in `shallow`, and a ref points only at what is here. So a fetch writes `shallow`,
//! then the pack, then its index, then the refs, each by a rename, and may be killed at any point.
//!
//! Commits that are held only in part are in a second repository, where the same rules hold for all
//! objects but blobs. So neither ever claims what it lacks.

mod cache;
mod digests;
pub mod disk;
mod large;
mod merge;
mod objects;
mod receive;
mod thin;

use std::io::{BufRead, Read};

use bstr::ByteSlice;
use cas_getter::Result;
use gix_hash::{Kind, ObjectId};
use gix_object::CommitRefIter;

pub use self::digests::Digests;
use self::objects::{Contents, Pack};
pub use self::objects::{Objects, invalid};
use crate::limits::Limits;
use crate::pack::{self, Index};

const PACKS: &str = "objects/pack";
const INCOMING: &str = "objects/pack/.tmp-pack";
const REFS: &str = "packed-refs";
const SHALLOW: &str = "shallow";
const HEAD: &[u8] = b"ref: refs/heads/main\n";

/// With this many packs, the next download first merges all but the largest.
const MAX_PACKS: usize = 32;

/// How many commits a server is told of. It walks the tree of each.
const MAX_HAVES: usize = 32;

/// Which of a remote's two repositories is meant.
#[derive(Clone, Copy, PartialEq)]
enum Scope {
    Whole,
    Partial,
}

impl Scope {
    /// The name in the state directory of one of the repository's files.
    fn path(self, name: &str) -> String {
        match self {
            Self::Whole => name.into(),
            Self::Partial => format!("partial/{name}"),
        }
    }
}

pub struct Repo {
    pub objects: Objects,
    pub digests: Digests,
    limits: Limits,
    /// What the refs point at, oldest first.
    tips: Vec<ObjectId>,
    shallow: Vec<ObjectId>,
    /// The last pack is still in [`INCOMING`].
    unsaved: bool,
}

impl Repo {
    /// Opens what is there, which may be nothing.
    pub fn open(limits: Limits) -> Result<Self> {
        Self::open_in(Scope::Whole, limits)
    }

    /// Opens the repository whose commits have all of their trees, and only some of their blobs.
    pub fn open_partial(limits: Limits) -> Result<Self> {
        Self::open_in(Scope::Partial, limits)
    }

    fn open_in(scope: Scope, limits: Limits) -> Result<Self> {
        let directory = scope.path(PACKS);
        let names = disk::list(&directory)?;
        let stems: Vec<_> = names.iter().filter_map(|name| name.strip_suffix(".idx")).collect();
        for name in &names {
            if !stems.iter().any(|stem| name.starts_with(stem)) {
                disk::remove(&format!("{directory}/{name}"))?;
            }
        }
        if stems.is_empty() {
            return Ok(Self::empty(scope, Kind::Sha1, limits));
        }

        let found = disk::read(&scope.path("config"))?.unwrap_or_default();
        let hash =
            [Kind::Sha1, Kind::Sha256].into_iter().find(|&hash| config(hash).as_bytes() == found);
        let hash = hash.ok_or_else(|| disk::damaged("`config` is missing or changed"))?;
        if disk::read(&scope.path("HEAD"))?.as_deref() != Some(HEAD) {
            return Err(disk::damaged("`HEAD` is missing or changed"));
        }
        let packs = stems.iter().map(|stem| open_pack(&directory, stem, hash));
        let mut repo = Self::empty(scope, hash, limits);
        repo.objects = Objects::new(scope, hash, packs.collect::<Result<_>>()?);
        repo.tips = read_ids(&scope.path(REFS))?;
        repo.shallow = read_ids(&scope.path(SHALLOW))?;
        repo.tips.iter().try_for_each(|tip| repo.objects.locate(tip).map(drop))?;
        Ok(repo)
    }

    fn empty(scope: Scope, hash: Kind, limits: Limits) -> Self {
        Self {
            objects: Objects::new(scope, hash, Vec::new()),
            digests: Digests::new(scope),
            limits,
            tips: Vec::new(),
            shallow: Vec::new(),
            unsaved: false,
        }
    }

    fn path(&self, name: &str) -> String {
        self.objects.scope.path(name)
    }

    /// Gets ready for packs from a remote that uses `hash`.
    pub fn prepare(&mut self, hash: Kind) -> Result<()> {
        let (scope, packs) = (self.objects.scope, &self.objects.packs);
        // The host holds the state directory to the same limit as a source.
        let room = self.limits.bytes / if scope == Scope::Whole { 2 } else { 4 };
        let has_room = packs.iter().map(|pack| pack.file.len()).sum::<u64>() <= room;
        if !packs.is_empty() && has_room && self.objects.hash == hash {
            if packs.len() >= MAX_PACKS {
                self.merge_packs()?;
            }
            // The tips are checked too, which mends a `shallow` that has lost lines.
            self.shallow.extend(self.haves());
            return self.prune_shallow();
        }
        *self = Self::empty(scope, hash, self.limits);
        let remove = |name: &str| disk::remove(&scope.path(name));
        if !disk::list(&scope.path(""))?.is_empty() {
            [REFS, digests::FILE].into_iter().try_for_each(remove)?;
            let mut names = disk::list(&scope.path(PACKS))?;
            names.sort_by_key(|name| !name.ends_with(".idx"));
            names.iter().try_for_each(|name| remove(&format!("{PACKS}/{name}")))?;
            remove(SHALLOW)?;
        }
        let directories = ["objects", PACKS, "refs"].map(|name| scope.path(name));
        directories.iter().try_for_each(|name| disk::create_dir(name))?;
        disk::write(&scope.path("config"), config(hash).as_bytes())?;
        disk::write(&scope.path("HEAD"), HEAD)
    }

    /// The new pack is in place before the old ones go. The largest, which is usually the first
    /// download, is not worth copying.
    fn merge_packs(&mut self) -> Result<()> {
        let mut small = Vec::from_iter(0..self.objects.packs.len());
        small.sort_by_key(|&pack| self.objects.packs[pack].file.len());
        small.pop();
        let file = pack::File::create(&self.path(INCOMING))?;
        let merged = merge::run(&mut self.objects, &small, file)?;
        let kept = self.publish(&merged)?;
        let stems = small.iter().map(|&pack| self.stem(&self.objects.packs[pack]));
        for stem in stems.filter(|stem| *stem != kept) {
            disk::remove(&format!("{stem}.idx"))?;
            disk::remove(&format!("{stem}.pack"))?;
        }
        *self = Self::open_in(self.objects.scope, self.limits)?;
        Ok(())
    }

    /// Gives the pack in [`INCOMING`] its name and its index, and returns that name.
    fn publish(&self, pack: &Pack) -> Result<String> {
        let stem = self.stem(pack);
        disk::rename(&self.path(INCOMING), &format!("{stem}.pack"))?;
        disk::write(&format!("{stem}.idx"), finished(pack).bytes())?;
        Ok(stem)
    }

    fn stem(&self, pack: &Pack) -> String {
        format!("{}/pack-{}", self.path(PACKS), finished(pack).pack_checksum())
    }

    pub fn has_unsaved_pack(&self) -> bool {
        self.unsaved
    }

    /// The commits to tell a server of, newest first.
    pub fn haves(&self) -> Vec<ObjectId> {
        self.tips.iter().rev().take(MAX_HAVES).copied().collect()
    }

    /// The commits whose parents are missing.
    pub fn shallow(&self) -> &[ObjectId] {
        &self.shallow
    }

    /// Takes in a pack, which can be read at once and is kept only by [`Self::save`].
    pub fn receive(&mut self, input: &mut dyn BufRead, store_blobs: bool) -> Result<()> {
        let file = pack::File::create(&self.path(INCOMING))?;
        self.unsaved = true;
        let digests = store_blobs.then_some(&mut self.digests);
        self.shallow.extend(receive::run(input, file, &mut self.objects, digests, self.limits)?);
        Ok(())
    }

    /// Keeps the pack just received, if any, and points refs at `tips`.
    pub fn save(&mut self, tips: impl IntoIterator<Item = ObjectId>) -> Result<()> {
        let count = self.tips.len();
        let mut known: gix_hashtable::HashSet = self.tips.iter().copied().collect();
        for tip in tips.into_iter().filter(|&tip| known.insert(tip)) {
            self.objects.locate(&tip)?;
            self.tips.push(tip);
        }
        if self.unsaved {
            self.save_pack()?;
        }
        if self.tips.len() > count {
            disk::create_dir(&self.path("refs"))?;
            let lines =
                self.tips.iter().enumerate().map(|(n, tip)| format!("{tip} refs/fetched/{n:08}\n"));
            disk::write(&self.path(REFS), lines.collect::<String>().as_bytes())?;
        }
        Ok(())
    }

    fn save_pack(&mut self) -> Result<()> {
        if !self.shallow.is_empty() {
            self.write_shallow()?;
        }
        self.publish(self.objects.packs.last().expect("a pack was received"))?;
        self.unsaved = false;

        let count = self.shallow.len();
        self.prune_shallow()?;
        if self.shallow.len() < count { self.write_shallow() } else { Ok(()) }
    }

    /// Leaves in `shallow` only commits that are here and lack a parent.
    fn prune_shallow(&mut self) -> Result<()> {
        let mut candidates = std::mem::take(&mut self.shallow);
        candidates.sort();
        candidates.dedup();
        for id in candidates {
            if self.objects.contains(&id) && self.objects.peel(id)? == Some(id) {
                let commit = self.objects.read(&id)?;
                let mut parents =
                    CommitRefIter::from_bytes(&commit.data, self.objects.hash).parent_ids();
                if parents.any(|parent| !self.objects.contains(&parent)) {
                    self.shallow.push(id);
                }
            }
        }
        Ok(())
    }

    fn write_shallow(&self) -> Result<()> {
        if self.shallow.is_empty() {
            return disk::remove(&self.path(SHALLOW));
        }
        disk::write(
            &self.path(SHALLOW),
            self.shallow.iter().map(|id| format!("{id}\n")).collect::<String>().as_bytes(),
        )
    }
}

impl Drop for Repo {
    fn drop(&mut self) {
        if self.unsaved {
            // If this fails, the next fetch removes it.
            let _ = disk::remove(&self.path(INCOMING));
        }
    }
}

fn config(hash: Kind) -> &'static str {
    match hash {
        Kind::Sha1 => "[core]\n\trepositoryformatversion = 0\n\tbare = true\n",
        _ => {
            "[core]\n\trepositoryformatversion = 1\n\tbare = true\n[extensions]\n\tobjectformat = sha256\n"
        }
    }
}

fn finished(pack: &Pack) -> &Index {
    pack.index().expect("a failure to receive ends the fetch")
}

fn open_pack(directory: &str, stem: &str, hash: Kind) -> Result<Pack> {
    let index =
        disk::read(&format!("{directory}/{stem}.idx"))?.and_then(|bytes| Index::parse(bytes, hash));
    let index = index.ok_or_else(|| disk::damaged(format!("`{stem}.idx` is not a pack index")))?;
    let mut file = pack::File::open(&format!("{directory}/{stem}.pack"))?;
    let mut checksum = hash.null();
    let trailer = file.len().saturating_sub(hash.len_in_bytes() as u64);
    if file.reader(trailer).read_exact(checksum.as_mut_slice()).is_err()
        || checksum != index.pack_checksum()
    {
        return Err(disk::damaged(format!("`{stem}.pack` does not match its index")));
    }
    Ok(Pack { file, contents: Contents::Indexed(index) })
}

/// The ids with which the lines of a file start.
fn read_ids(name: &str) -> Result<Vec<ObjectId>> {
    let text = disk::read(name)?.unwrap_or_default();
    let id =
        |line: &[u8]| ObjectId::from_hex(line.strip_suffix(b"\n")?.split_str(b" ").next()?).ok();
    let lines = text
        .lines_with_terminator()
        .filter(|line| !line.starts_with(b"#") && !line.starts_with(b"^"));
    lines
        .map(id)
        .collect::<Option<_>>()
        .ok_or_else(|| disk::damaged(format!("`{name}` has a broken line")))
}
