//! Getting the wanted commit into the bare repository by the cheapest way that the server allows.

use std::num::NonZeroU32;

use cas_getter::{ErrorKind, Result, Revision, Source};
use gix_hash::{ObjectId, Prefix};
use serde::{Deserialize, Serialize};

use crate::address::{Address, Choice, Target};
use crate::checkout::{self, Listing};
use crate::limits::Limits;
use crate::names;
use crate::remote::{Ref, Remote, Request, Session};
use crate::repo::Repo;

/// What a probe learnt that the fetch would otherwise ask again.
#[derive(Default, Serialize, Deserialize)]
pub struct Hint {
    session: Option<Session>,
    /// The ref's own id. For an annotated tag, some servers serve this and not the commit's.
    tip: String,
}

impl Hint {
    pub fn new(remote: &Remote, tip: ObjectId) -> Self {
        Self { session: remote.session(), tip: tip.to_string() }
    }

    pub fn encode(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("a hint is plain data")
    }
}

/// Fills the sink with `revision`, or else with what the address names now.
pub fn run(source: &Source, revision: Option<&Revision>) -> Result<Revision> {
    let address = Address::parse(source)?;
    let limits = Limits::of(source);
    let mut repo = Repo::open(limits)?;

    let known = address.choice(revision)?;
    let (choice, release) = match known.clone().filter(|it| repo.objects.contains(&it.id)) {
        Some(choice) => (choice, false),
        None => {
            let hint = revision.and_then(|revision| serde_json::from_slice(&revision.hint).ok());
            let Hint { session, tip } = hint.unwrap_or_default();
            let remote = match session {
                Some(session) => Remote::resume(session)?,
                None => Remote::connect(&address.url)?,
            };
            repo.prepare(remote.hash()?)?;
            let depth = source.setting("clone-depth").unwrap_or(1).min(i32::MAX as u64);
            let mut download =
                Download { remote, repo: &mut repo, depth: NonZeroU32::new(depth as u32) };
            download.target(&address.target, known.clone(), tip.parse().ok())?
        }
    };
    let commit = repo.objects.peel(choice.id)?.ok_or_else(|| {
        ErrorKind::NotFound
            .error(format!("`{}` names a file or a tree, not a commit", address.target))
            .with_help("give a branch, a commit id, or a tag of a commit")
    })?;

    // Only a commit whose objects are all here is saved, as later fetches tell the server so.
    let listing = Listing::read(&mut repo.objects, commit, limits)?;
    repo.save([commit])?;
    checkout::run(&mut repo, &address, listing)?;

    let as_asked = known.is_some_and(|known| known.id == choice.id)
        && revision.is_none_or(|revision| revision.stable);
    let id = Choice { id: commit, ..choice }.to_string();
    Ok(Revision { stable: release || as_asked, ..Revision::new(id) })
}

struct Download<'a> {
    remote: Remote,
    repo: &'a mut Repo,
    /// `None` for all history.
    depth: Option<NonZeroU32>,
}

impl Download<'_> {
    /// Gets `known` if the remote has it, or else the target. Returns what it got, and whether that
    /// was found to be a release tag.
    fn target(
        &mut self,
        target: &Target,
        known: Option<Choice>,
        tip: Option<ObjectId>,
    ) -> Result<(Choice, bool)> {
        if let Some(known) = known
            && self.by_id(known.id, tip)?
        {
            return Ok((known, false));
        }
        match target {
            Target::Name(_) | Target::Versions(_) => self.by_name(target),
            Target::Id(id) => {
                let error = ErrorKind::NotFound.error(format!("the repository has no commit {id}"));
                let hash = self.remote.hash()?;
                Err(error.with_help(match id.kind() == hash {
                    true => "check the id, and that the commit has been pushed".into(),
                    false => format!("its full ids have {} digits", hash.len_in_hex()),
                }))
            }
        }
    }

    /// Whether the remote had `id`.
    fn by_id(&mut self, id: ObjectId, tip: Option<ObjectId>) -> Result<bool> {
        if id.kind() != self.remote.hash()? {
            return Ok(false);
        }
        let asked = self.remote.want_for(id, tip);
        if let Some(want) = asked
            && self.try_pack(&[want], self.depth)?.is_ok()
        {
            return Ok(true);
        }
        let refs = self.remote.branches_and_tags()?;
        if let Some(found) = refs.iter().find(|found| found.peeled == id) {
            self.pack(&[found.id], self.depth)?;
            return Ok(true);
        }
        self.history(&refs)?;
        Ok(self.repo.objects.contains(&id))
    }

    fn by_name(&mut self, target: &Target) -> Result<(Choice, bool)> {
        if let Some(found) = names::look_up(&mut self.remote, target)? {
            if !self.repo.objects.contains(&found.choice.id) {
                self.pack(&[found.tip], self.depth)?;
            }
            return Ok((found.choice, found.is_stable));
        }
        let name = &target.to_string();
        let refs = self.remote.branches_and_tags()?;
        if let Some(prefix) = names::short_id(name) {
            self.history(&refs)?;
            if let Some(commit) = self.expand(prefix)? {
                return Ok((commit.into(), false));
            }
        }
        Err(names::not_found(&refs, name))
    }

    /// The one commit that `prefix` stands for. As in git, files and trees do not make it ambiguous.
    fn expand(&mut self, prefix: Prefix) -> Result<Option<ObjectId>> {
        let mut commits = Vec::new();
        for id in self.repo.objects.starting_with(prefix) {
            commits.extend(self.repo.objects.peel(id)?);
        }
        commits.sort();
        commits.dedup();
        if let [first, second, ..] = commits[..] {
            return Err(ErrorKind::NotFound
                .error(format!(
                    "the short id `{prefix}` is ambiguous: it fits {first} and {second}"
                ))
                .with_help("give more of the id"));
        }
        Ok(commits.pop())
    }

    /// Gets all that `refs` reach.
    fn history(&mut self, refs: &[Ref]) -> Result<()> {
        let is_whole = self.repo.shallow().is_empty();
        let ids = refs.iter().map(|found| found.id);
        let mut wants: Vec<_> =
            ids.filter(|id| !(is_whole && self.repo.objects.contains(id))).collect();
        wants.sort();
        wants.dedup();
        if !wants.is_empty() {
            self.pack(&wants, None)?;
        }
        self.repo.save(refs.iter().map(|found| found.peeled))
    }

    fn pack(&mut self, wants: &[ObjectId], depth: Option<NonZeroU32>) -> Result<()> {
        self.try_pack(wants, depth)?
    }

    /// The inner error is the server's refusal, after which it may still serve other wants. Servers
    /// refuse with any status, in a side band or by hanging up, so all that precedes a pack counts.
    fn try_pack(&mut self, wants: &[ObjectId], depth: Option<NonZeroU32>) -> Result<Result<()>> {
        // Every blob in the pack of one commit belongs to its tree, so each can be stored on arrival.
        let store_blobs = depth == Some(NonZeroU32::MIN) && self.remote.can_deepen();
        let request =
            Request { wants, haves: self.repo.haves(), shallow: self.repo.shallow(), depth };
        match self.remote.fetch(&request) {
            Ok(mut pack) => self.repo.receive(&mut pack, store_blobs).map(Ok),
            Err(error) if error.kind == ErrorKind::Refused => Err(error),
            Err(error) => Ok(Err(error)),
        }
    }
}
