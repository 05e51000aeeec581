//! `cas modules`, and `[modules]` in `cas.toml`.

mod folder;
mod interop;
mod locking;
mod reading;
mod sharing;

use std::cell::RefCell;
use std::collections::BTreeMap;

use cas_testkit::{Ca, GitServer, Outcome, Reply, Repo, World};
use serde_json::{Value, json};

use crate::site::Site;

/// A machine for which both tools' public registries are one on loopback. Each module there is a git
/// repository, and each version a tag.
struct Estate {
    world: World,
    site: Site,
    git: GitServer,
    published: RefCell<BTreeMap<String, (Repo, Vec<String>)>>,
}

/// The version and directory of each call in a `modules.json`, by key.
type Listed = BTreeMap<String, (Option<String>, String)>;

impl Estate {
    fn new() -> Self {
        let ca = Ca::new();
        let (mut world, site) = (crate::world(&ca), Site::new(&ca));
        let host = |name| {
            format!(
                "host \"{name}\" {{\nservices = {{ \"modules.v1\" = \"{}\" }}\n}}\n",
                site.url("/m/")
            )
        };
        world.write(
            "home/.terraformrc",
            host("registry.opentofu.org") + &host("registry.terraform.io"),
        );
        world.set_env("CHECKPOINT_DISABLE", "1");
        Self { world, site, git: GitServer::http(), published: RefCell::default() }
    }

    /// `acme/net/aws` calls a directory of its own, which calls `acme/label/aws`. `live/a` calls the first.
    fn nested() -> Self {
        let estate = Self::new();
        estate.publish("label", "1.0.0", &[]);
        let (outer, inner) =
            (call("part", "./part", ""), call("label", "acme/label/aws", "~> 1.0"));
        estate.publish("net", "2.0.0", &[("calls.tf", &outer), ("part/main.tf", &inner)]);
        estate.world.write("live/a/main.tf", call("net", "acme/net/aws", "~> 2.0"));
        estate
    }

    /// Adds a version of `acme/NAME/aws`, with these files beside a `main.tf` that names it.
    fn publish(&self, name: &str, version: &str, files: &[(&str, &str)]) {
        let mut published = self.published.borrow_mut();
        let (repo, versions) =
            published.entry(name.into()).or_insert_with(|| (self.git.repo(name), Vec::new()));
        repo.write("main.tf", format!("output \"id\" {{\n  value = \"{name} {version}\"\n}}\n"));
        files.iter().for_each(|(path, content)| _ = repo.write(path, content));
        repo.git(&["add", "--all"]);
        repo.git(&["commit", "--allow-empty", "--message", version]);
        repo.git(&["tag", "--force", &format!("v{version}")]);
        versions.retain(|known| known != version);
        versions.push(version.into());
        let listed = Vec::from_iter(versions.iter().map(|version| json!({ "version": version })));
        self.site.json(
            &format!("/m/acme/{name}/aws/versions"),
            json!({"modules": [{"versions": listed}]}),
        );
        self.locate(name, version, self.in_git(name, "", version));
    }

    fn locate(&self, name: &str, version: &str, location: String) {
        self.site.page(&format!("/m/acme/{name}/aws/{version}/download"), move |_| {
            Reply::status(204).header("X-Terraform-Get", &location)
        });
    }

    fn in_git(&self, name: &str, subdir: &str, version: &str) -> String {
        format!("git::{}{subdir}?ref=v{version}", self.git.url(&format!("/{name}")))
    }

    fn cas(&self, line: &str) -> Outcome {
        self.world.run(line.split(' '))
    }

    /// Makes the world a project, with every directory beneath `live` as a root.
    fn list_roots(&self) -> &Self {
        self.world.write("cas.toml", "[modules]\nroots = [\"live/**\"]\n");
        self
    }

    fn listed(&self, folder: &str) -> Listed {
        let file: Value =
            serde_json::from_str(&self.world.read(format!("{folder}/modules.json"))).unwrap();
        let text = |record: &Value, field| record[field].as_str().map(String::from);
        let records = file["Modules"].as_array().unwrap().iter();
        records
            .map(|it| (text(it, "Key").unwrap(), (text(it, "Version"), text(it, "Dir").unwrap())))
            .collect()
    }

    /// The keys in a root's `modules.json`, each with its version if it has one.
    fn calls(&self, root: &str) -> String {
        let listed = self.listed(&format!("{root}/.terraform/modules")).into_iter().skip(1);
        let named = listed
            .map(|(key, (version, _))| version.map_or(key.clone(), |it| format!("{key}={it}")));
        named.collect::<Vec<_>>().join(" ")
    }

    /// How many requests both servers have had since the last call.
    fn requests(&self) -> usize {
        self.site.take_requests().len() + self.git.take_requests().len()
    }

    fn wipe(&self, directories: &str) {
        self.world.sh(&format!("rm -rf {directories}"));
    }
}

fn call(name: &str, source: &str, version: &str) -> String {
    let version =
        if version.is_empty() { String::new() } else { format!("  version = \"{version}\"\n") };
    format!("module \"{name}\" {{\n  source = \"{source}\"\n{version}}}\n")
}
