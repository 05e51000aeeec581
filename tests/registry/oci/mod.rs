//! Pulling from an OCI registry.

mod artifact;
mod caching;
mod errors;
mod interop;
mod layouts;
mod login;

use cas_testkit::{Ca, Reply, Snapshot, World};

use self::artifact::{Artifact, MANIFEST, digest};
use crate::site::Site;
use crate::world;

/// A scripted registry with one repository, `acme/vpc`.
struct Registry {
    ca: Ca,
    site: Site,
    world: World,
}

impl Registry {
    fn new() -> Self {
        let ca = Ca::new();
        Self { site: Site::new(&ca), world: world(&ca), ca }
    }

    /// Publishes an artifact, and returns its digest.
    fn push(&self, tag: &str, artifact: &Artifact) -> String {
        for (digest, content) in &artifact.blobs {
            self.site.file(&blob(digest), content.clone());
        }
        self.push_manifest(tag, &artifact.bytes())
    }

    fn push_manifest(&self, tag: &str, bytes: &[u8]) -> String {
        let digest = digest("sha256", bytes);
        for reference in [tag, &digest] {
            let (bytes, digest) = (bytes.to_vec(), digest.clone());
            self.site.page(&manifest(reference), move |request| {
                assert!(request.header("accept").is_some_and(|types| types.contains(MANIFEST)));
                let reply = Reply::ok(bytes.clone()).header("Content-Type", MANIFEST);
                reply.header("Docker-Content-Digest", &digest)
            });
        }
        digest
    }

    /// The repository's address, with `rest` appended.
    fn source(&self, rest: &str) -> String {
        format!("oci://{}/acme/vpc{rest}", self.site.authority())
    }

    /// Fetches `rest`, which must give `expected`, and returns the line of JSON.
    #[track_caller]
    fn get(&self, rest: &str, expected: &Snapshot) -> serde_json::Value {
        let line = self.world.get(&self.source(rest), "out").json();
        self.world.snapshot("out").assert_eq(expected);
        line
    }
}

fn manifest(reference: &str) -> String {
    format!("/v2/acme/vpc/manifests/{reference}")
}

fn blob(digest: &str) -> String {
    format!("/v2/acme/vpc/blobs/{digest}")
}
