//! `oci://`: OpenTofu module packages and ORAS artifacts in an OCI registry.
//!
//! A manifest names every layer by digest, so its own digest names the tree, in whichever
//! repository and under whichever tag it is found.

mod address;
mod digest;
mod manifest;
mod repository;

use cas_archive::Limits;
use cas_getter::sink::Tree;
use cas_getter::{Answer, ErrorKind, Getter, Keys, Manifest, Result, Revision, Source};

use crate::address::{Address, Reference};
use crate::digest::Digest;
use crate::manifest::{Layer, Placement};
use crate::repository::Repository;

/// The getter.
pub struct Oci;

cas_getter::export!(Oci);

impl Getter for Oci {
    fn describe() -> Manifest {
        // Registries hand their blobs and tokens out from other hosts.
        Manifest::new("oci", env!("CARGO_PKG_VERSION"), &["oci"])
            .with_origins(&["*"])
            .with_credentials(&["docker", "netrc"])
    }

    fn key(source: &Source, revision: Option<&Revision>) -> Result<Keys> {
        let address = Address::parse(source.parse()?)?;
        let remote = format!("{}/{}", address.host, address.repository);
        let tree = known_digest(&address, revision)?.map(|digest| digest.to_string());
        Ok(Keys { request: format!("{remote} {}", address.reference), remote, tree })
    }

    fn probe(source: &Source, _: Option<&Revision>) -> Result<Answer> {
        let address = Address::parse(source.parse()?)?;
        let digest = match &address.reference {
            Reference::Digest(digest) => digest.clone(),
            tag => Repository::of(&address).resolve(tag)?,
        };
        Ok(answer(&address, &digest))
    }

    fn fetch(source: &Source, revision: Option<&Revision>) -> Result<Answer> {
        let address = Address::parse(source.parse()?)?;
        let repository = Repository::of(&address);
        let wanted = known_digest(&address, revision)?.map(Reference::Digest);
        let wanted = wanted.as_ref().unwrap_or(&address.reference);
        let (digest, manifest) = match repository.manifest(wanted) {
            // A registry may delete a manifest once its tag has moved on.
            Err(error) if error.kind == ErrorKind::NotFound && *wanted != address.reference => {
                repository.manifest(&address.reference)?
            }
            result => result?,
        };

        let layers = manifest::layers(&manifest)?;
        check_size(&layers, source)?;
        let mut tree = Tree::new();
        for layer in &layers {
            repository.read_blob(&layer.digest, layer.size, |blob| match &layer.placement {
                Placement::File(path) => tree.add_file(path.as_str(), blob),
                Placement::Unpack(format) => {
                    cas_archive::unpack(*format, blob, Limits::of(source), &mut tree)
                }
            })?;
        }
        tree.finish()?;
        Ok(answer(&address, &digest))
    }
}

/// The manifest's digest, if the address or an earlier answer gives it.
fn known_digest(address: &Address, revision: Option<&Revision>) -> Result<Option<Digest>> {
    if let Reference::Digest(digest) = &address.reference {
        return Ok(Some(digest.clone()));
    }
    let parse = |revision: &Revision| {
        Digest::parse(&revision.id).ok_or_else(|| {
            ErrorKind::Integrity
                .error(format!("the recorded revision `{}` is not a digest", revision.id))
                .with_help("run `cas update` to resolve the tag again")
        })
    };
    revision.map(parse).transpose()
}

/// Even a tag that looks like a release is often moved, so only a digest is stable.
fn answer(address: &Address, digest: &Digest) -> Answer {
    let stable = matches!(address.reference, Reference::Digest(_));
    Answer::Revision(Revision { stable, ..Revision::new(digest.to_string()) })
}

/// The manifest gives every size, so what is too large need not be downloaded to find out.
fn check_size(layers: &[Layer], source: &Source) -> Result<()> {
    let total = layers.iter().map(|layer| layer.size).fold(0, u64::saturating_add);
    match source.setting("max-bytes") {
        Some(limit) if total > limit => Err(ErrorKind::Refused
            .error(format!("the layers hold {total} bytes, more than the limit of {limit}"))
            .with_help("if you trust the source, raise `bytes` under [limits] in the policy file")),
        _ => Ok(()),
    }
}
