//! The module registry protocol.

mod caching;
mod configuration;
mod errors;
mod interop;
mod locations;
mod packages;
mod protocol;

use cas_testkit::{Ca, GitServer, Reply, World};
use serde_json::json;

use crate::site::Site;
use crate::{commit_module, packed_module, world};

const DISCOVERY: &str = "/.well-known/terraform.json";
const VERSIONS: &str = "/v1/modules/acme/vpc/aws/versions";

/// Out of order, and with `1.10.0` to catch a comparison as text.
const RELEASES: [&str; 8] =
    ["1.10.0", "0.9.0", "5.0.0", "1.2.0", "6.0.0-rc.1", "5.1.2", "1.2.7", "5.0.3"];

/// A constraint, and which of [`RELEASES`] it selects. The interop test holds `tofu` to this too.
const CHOICES: [(&str, Option<&str>); 17] = [
    ("5.0.0", Some("5.0.0")),
    ("= 1.2", Some("1.2.0")),
    ("v1.2.7", Some("1.2.7")),
    ("~> 5.0", Some("5.1.2")),
    ("~> 5.0.0", Some("5.0.3")),
    ("~>1.2", Some("1.10.0")),
    ("~> 1", Some("5.1.2")),
    (">= 1, < 2", Some("1.10.0")),
    ("<= 1.2.7, != 1.2.7", Some("1.2.0")),
    ("> 0.9.0, < 1.2.1", Some("1.2.0")),
    ("!= 5.1.2", Some("5.0.3")),
    ("6.0.0-rc.1", Some("6.0.0-rc.1")),
    (">= 5", Some("5.1.2")),
    (">= 6.0.0-rc.1", None),
    ("~> 6.0", None),
    ("6.0.0", None),
    ("> 2, < 1", None),
];

/// A registry with one module, `acme/vpc/aws`, whose versions are tags of a git repository.
struct Registry {
    ca: Ca,
    site: Site,
    git: GitServer,
    world: World,
}

impl Registry {
    fn with(versions: &[&str]) -> Self {
        let ca = Ca::new();
        let registry = Self { site: Site::new(&ca), git: GitServer::http(), world: world(&ca), ca };
        registry.site.json(DISCOVERY, json!({"modules.v1": "/v1/modules/", "login.v1": {}}));
        let repo = registry.git.repo("vpc");
        for version in versions {
            commit_module(&repo, version);
            repo.tag(&format!("v{version}"));
            registry.locate(version, &registry.in_git("", version));
        }
        registry.list(versions);
        registry
    }

    fn list(&self, versions: &[&str]) {
        let versions: Vec<_> = versions.iter().map(|version| json!({"version": version})).collect();
        self.site.json(VERSIONS, json!({"modules": [{"versions": versions}]}));
    }

    /// Answers the download of `version` with a header.
    fn locate(&self, version: &str, location: &str) {
        let location = location.to_owned();
        self.site.page(&download(version), move |_| {
            Reply::status(204).header("X-Terraform-Get", &location)
        });
    }

    /// Turns away every request that lacks this token.
    fn require(&self, token: &str) {
        let wanted = format!("Bearer {token}");
        self.site.guard(move |request| {
            (request.header("authorization") != Some(&wanted)).then(|| Reply::status(401))
        });
    }

    /// Answers the download of 1.0.0 with an address that gives the packed module when it is fetched
    /// as a file, and leads on when it is asked, twice.
    fn locate_behind_pointers(&self) {
        self.locate("1.0.0", "/first");
        self.site.file("/m.zip", packed_module("pointed", "zip").0);
        for (path, next) in [("/first", "/second"), ("/second", "/m.zip")] {
            let next = self.site.url(next);
            self.site.page(path, move |request| match request.query() {
                "terraform-get=1" => Reply::status(204).header("X-Terraform-Get", &next),
                _ => Reply::ok(packed_module("opaque", "zip").0),
            });
        }
    }

    fn in_git(&self, subdir: &str, version: &str) -> String {
        format!("git::{}{subdir}?ref=v{version}", self.git.url("/vpc"))
    }

    /// The module's address, with `rest` appended.
    fn source(&self, rest: &str) -> String {
        format!("tfr://{}/acme/vpc/aws{rest}", self.site.authority())
    }

    /// Fetches the module with `rest` appended to its address, and returns what `main.tf` is marked.
    #[track_caller]
    fn get(&self, rest: &str, flags: &[&str]) -> String {
        self.world.get_with(&self.source(rest), "out", flags).success();
        self.world.read("out/main.tf").trim_matches(['#', ' ', '\n']).into()
    }
}

fn download(version: &str) -> String {
    format!("/v1/modules/acme/vpc/aws/{version}/download")
}
