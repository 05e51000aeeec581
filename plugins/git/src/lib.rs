//! The git getter: finds a commit, brings it into a bare repository, and checks it out to the sink.
//!
//! gix supplies the formats. Its fetch and its object database need `mmap`, lock files and a whole
//! pack at once, so [`remote`] and [`repo`] do those jobs on a stream.

mod address;
mod checkout;
mod fetch;
mod lfs;
mod limits;
mod names;
mod pack;
mod remote;
mod repo;

use cas_getter::{Answer, Getter, Keys, Manifest, Result, Revision, Source};

use crate::address::{Address, Target};
use crate::fetch::Hint;
use crate::remote::Remote;

/// The getter.
pub struct Git;

cas_getter::export!(Git);

impl Getter for Git {
    fn describe() -> Manifest {
        Manifest::new("git", env!("CARGO_PKG_VERSION"), &["git", "ssh"])
            .with_origins(&["*"])
            .with_services(&["git-upload-pack", "git-lfs-authenticate"])
            .with_credentials(&["netrc", "git"])
            .with_methods(&["POST"])
    }

    fn key(source: &Source, revision: Option<&Revision>) -> Result<Keys> {
        let address = Address::parse(source)?;
        let Address { url, target, lfs, submodules } = &address;
        Ok(Keys {
            remote: url.to_string(),
            request: format!("{url} {target}"),
            tree: address
                .commit(revision)?
                .map(|id| format!("{id} lfs={lfs} submodules={submodules}")),
        })
    }

    fn probe(source: &Source, last: Option<&Revision>) -> Result<Answer> {
        let address = Address::parse(source)?;
        let name = match &address.target {
            Target::Id(id) => return Ok(Answer::Revision(Revision::stable(id.to_string()))),
            Target::Name(name) => name,
        };
        let mut remote = Remote::connect(&address.url)?;
        if let Some(found) = names::find(&mut remote, name)? {
            return Ok(Answer::Revision(Revision {
                id: found.peeled.to_string(),
                stable: names::is_release(&found),
                hint: Hint::new(&remote, &found).encode(),
            }));
        }
        let Some(prefix) = names::short_id(name) else {
            return Err(names::not_found(&remote.branches_and_tags()?, name));
        };
        let expanded = last.filter(|last| last.id.starts_with(&prefix.to_string()));
        Ok(expanded.map_or(Answer::Unknown, |last| Answer::Revision(Revision::new(&last.id))))
    }

    fn fetch(source: &Source, revision: Option<&Revision>) -> Result<Answer> {
        fetch::run(source, revision).map(Answer::Revision)
    }
}
