//! A real registry, filled by curl and read by both `cas` and `tofu get`.

use cas_testkit::{Ca, Daemon, Snapshot, World, basic_auth, stdout_of, tar};
use serde_json::json;

use super::artifact::{Artifact, MANIFEST};
use super::login::docker_config;
use crate::{refused, tofu_get, world};

/// `docker-registry` over HTTPS, with a user whose password is `hunter2` if it is private.
struct Registry {
    daemon: Daemon,
    world: World,
}

impl Registry {
    fn start(private: bool) -> Self {
        let ca = Ca::new();
        let (world, identity) = (world(&ca), ca.identity());
        let tls = json!({
            "certificate": world.write("registry/certificate.pem", identity.certificate),
            "key": world.write("registry/key.pem", identity.key),
        });
        let mut config = json!({
            "version": "0.1",
            "storage": {"filesystem": {"rootdirectory": world.path("registry/data")}},
        });
        if private {
            let users = stdout_of(world.command("htpasswd").args(["-nbB", "user", "hunter2"]), b"");
            let path = world.write("registry/users", users);
            config["auth"] = json!({"htpasswd": {"realm": "test", "path": path}});
        }
        let daemon = Daemon::start(|port| {
            config["http"] = json!({"addr": format!("127.0.0.1:{port}"), "tls": tls});
            let mut command = world.command("docker-registry");
            command.arg("serve").arg(world.write("registry/config.yml", config.to_string()));
            command
        });
        Self { daemon, world }
    }

    fn push(&self, tag: &str, artifact: &Artifact) {
        let base = format!("https://{}/v2/acme/vpc", self.daemon.authority());
        let binary = "application/octet-stream";
        for (digest, content) in &artifact.blobs {
            let upload = self.send("POST", &format!("{base}/blobs/uploads/"), binary, b"");
            self.send("PUT", &format!("{upload}&digest={digest}"), binary, content);
        }
        self.send("PUT", &format!("{base}/manifests/{tag}"), MANIFEST, &artifact.bytes());
    }

    /// Returns the `Location` of the reply.
    fn send(&self, method: &str, url: &str, media_type: &str, body: &[u8]) -> String {
        let mut curl = self.world.command("curl");
        curl.args([
            "--silent",
            "--show-error",
            "--fail",
            "--cacert",
            "ca.pem",
            "--user",
            "user:hunter2",
        ]);
        curl.args(["--request", method, "--header", &format!("Content-Type: {media_type}")]);
        curl.args(["--data-binary", "@-", "--write-out", "%header{location}", url]);
        String::from_utf8(stdout_of(&mut curl, body)).unwrap()
    }

    fn source(&self, rest: &str) -> String {
        format!("oci://{}/acme/vpc{rest}", self.daemon.authority())
    }

    /// The tree that both `cas` and `tofu` get.
    #[track_caller]
    fn agreed(&self, rest: &str) -> Snapshot {
        let theirs = tofu_get(&self.world, &self.source(rest), None);
        let theirs = theirs.unwrap_or_else(|outcome| panic!("tofu failed:\n{outcome}"));
        self.world.get(&self.source(rest), "out").success();
        self.world.snapshot("out").assert_eq(&theirs);
        theirs
    }
}

#[test]
#[ignore = "needs docker-registry, curl and tofu: run cargo xtask interop"]
fn tofu_gets_the_same_module_packages() {
    let registry = Registry::start(false);
    let [(old, old_tree), (new, new_tree)] = ["1", "2"].map(Artifact::module);
    registry.push("v1", &old);
    registry.push("latest", &new.file("README.md", "not part of the module"));

    registry.agreed(&format!("?digest={}", old.digest())).assert_eq(&old_tree);
    registry.agreed("").assert_eq(&new_tree);
    registry.agreed("?tag=v1").assert_eq(&old_tree);
    assert_eq!(registry.agreed("//modules/net?tag=v1").paths(), ["main.tf"]);
    refused(&registry.world, &registry.source("?tag=v9"), 1).stderr_has("manifest unknown");
}

#[test]
#[ignore = "needs docker-registry, curl, htpasswd and tofu: run cargo xtask interop"]
fn tofu_uses_the_same_docker_login() {
    let registry = Registry::start(true);
    let (module, tree) = Artifact::module("1");
    registry.push("latest", &module);
    refused(&registry.world, &registry.source(""), 1).stderr_has("docker login");

    let config = docker_config(&registry.daemon.authority(), "user", "hunter2");
    registry.world.write("home/.docker/config.json", config);
    registry.agreed("").assert_eq(&tree);
}

#[test]
#[ignore = "needs docker-registry and curl: run cargo xtask interop"]
fn files_and_directories_outlive_the_registry_under_their_digest() {
    let registry = Registry::start(false);
    let artifact = Artifact::plain()
        .file("a.txt", "a")
        .directory("docs", &tar::tarball(&[("docs/b.md", "b")]));
    registry.push("latest", &artifact);
    registry.world.get(&registry.source(""), "by-tag").success();

    let pinned = registry.source(&format!("?digest={}", artifact.digest()));
    let Registry { daemon, world } = registry;
    drop(daemon);
    world.get(&pinned, "by-digest").success();
    for target in ["by-tag", "by-digest"] {
        world
            .snapshot(target)
            .assert_eq(&Snapshot::from_files(&[("a.txt", "a"), ("docs/b.md", "b")]));
    }
}

/// Runs a shell script with `$HOST` set to the registry.
#[track_caller]
fn sh(registry: &Registry, script: &str) {
    let mut shell = registry.world.command("sh");
    stdout_of(shell.env("HOST", registry.daemon.authority()).args(["-ec", script]), b"");
}

#[test]
#[ignore = "needs docker-registry, htpasswd and helm: run cargo xtask interop"]
fn helm_pulls_the_same_signed_chart_with_the_same_login() {
    let registry = Registry::start(true);
    registry.world.write("vpc/Chart.yaml", "apiVersion: v2\nname: vpc\nversion: 1.0.0\n");
    registry.world.write("vpc/templates/a.yaml", "kind: Namespace\n");
    // Helm pushes the provenance file that lies beside a chart, and does not read it.
    registry.world.write("vpc-1.0.0.tgz.prov", "signed\n");
    sh(
        &registry,
        "echo hunter2 | helm registry login $HOST --username user --password-stdin
         helm package vpc
         helm push vpc-1.0.0.tgz oci://$HOST/acme
         mkdir pulled
         helm pull oci://$HOST/acme/vpc --version 1.0.0 --prov --destination pulled
         test -f pulled/vpc-1.0.0.tgz.prov
         helm pull oci://$HOST/acme/vpc --version 1.0.0 --untar --untardir expected",
    );
    registry.world.get(&registry.source("//vpc?tag=1.0.0"), "out").success();
    registry.world.snapshot("out").assert_eq(&registry.world.snapshot("expected/vpc"));
}

#[test]
#[ignore = "needs docker-registry, htpasswd and oras: run cargo xtask interop"]
fn oras_pulls_the_same_files_with_the_same_login() {
    let registry = Registry::start(true);
    registry.world.write("src/a.txt", "a");
    registry.world.write_executable("src/bin/run", "#!/bin/sh\n");
    sh(
        &registry,
        "echo hunter2 | oras login $HOST --username user --password-stdin
         (cd src; oras push $HOST/acme/vpc:latest a.txt bin)
         oras pull $HOST/acme/vpc:latest --output expected",
    );
    registry.world.get(&registry.source(""), "out").success();
    registry.world.snapshot("out").assert_eq(&registry.world.snapshot("expected"));
}

#[test]
#[ignore = "needs docker-registry, curl, htpasswd and tofu: run cargo xtask interop"]
fn tofu_chooses_the_same_of_several_logins() {
    let registry = Registry::start(true);
    let (module, tree) = Artifact::module("1");
    registry.push("latest", &module);
    let host = registry.daemon.authority();
    let auth = |password| json!({"auth": basic_auth("user", password).replace("Basic ", "")});
    let mut auths = json!({&host: auth("wrong"), format!("{host}/acme/vp"): auth("wrong")});
    auths[format!("{host}/acme")] = auth("hunter2");
    registry.world.write("home/.config/containers/auth.json", json!({"auths": auths}).to_string());
    registry.agreed("").assert_eq(&tree);

    registry
        .world
        .write("home/.config/containers/auth.json", docker_config(&host, "user", "wrong"));
    let block =
        format!("oci_credentials \"{host}\" {{\nusername = \"user\"\npassword = \"hunter2\"\n}}");
    registry.world.write("home/.tofurc", block);
    registry.agreed("").assert_eq(&tree);
}
