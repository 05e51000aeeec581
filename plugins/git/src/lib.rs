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
mod versions;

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
        // The host reports the revision that a key was filed under, so the tag is part of the name.
        Ok(Keys {
            remote: url.to_string(),
            request: format!("{url} {target}"),
            tree: address
                .choice(revision)?
                .map(|choice| format!("{choice} lfs={lfs} submodules={submodules}")),
        })
    }

    fn probe(source: &Source, last: Option<&Revision>) -> Result<Answer> {
        let address = Address::parse(source)?;
        if let Target::Id(id) = address.target {
            return Ok(Answer::Revision(Revision::stable(id.to_string())));
        }
        let mut remote = Remote::connect(&address.url)?;
        if let Some(found) = names::look_up(&mut remote, &address.target)? {
            return Ok(Answer::Revision(Revision {
                id: found.choice.to_string(),
                stable: found.is_stable,
                hint: Hint::new(&remote, found.tip).encode(),
            }));
        }
        let name = &address.target.to_string();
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
