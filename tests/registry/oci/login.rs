//! The token challenge, with Docker's configuration and credential helpers.

use std::env;

use cas_testkit::{Reply, Server, Snapshot, basic_auth};
use serde_json::json;

use super::artifact::Artifact;
use super::{Registry, blob};
use crate::refused;

const PASSWORD: &str = "hunter2";
const TOKEN: &str = "t0ken-of-pull";

/// A registry that wants a token, and the server that gives one for the `Authorization` `wanted`.
fn guarded(wanted: Option<String>) -> (Registry, Server) {
    let registry = Registry::new();
    registry.push("latest", &artifact());
    let issuer = Server::https(&registry.ca, move |request| {
        let query = request.query().replace("%3A", ":").replace("%2F", "/");
        let mut parameters: Vec<_> = query.split('&').collect();
        parameters.retain(|pair| pair.starts_with("scope=") || pair.starts_with("service="));
        parameters.sort_unstable();
        assert_eq!(parameters, ["scope=repository:acme/vpc:pull", "service=loopback"]);
        if request.header("authorization") == wanted.as_deref() {
            Reply::json(&json!({"token": TOKEN, "expires_in": 300}))
        } else {
            Reply::status(401)
        }
    });
    let challenge = format!(
        r#"Bearer realm="{}",service="loopback",scope="repository:acme/vpc:pull""#,
        issuer.url("/token")
    );
    registry.site.guard(move |request| {
        let has_token = request.header("authorization") == Some(&format!("Bearer {TOKEN}"));
        (!has_token).then(|| Reply::status(401).header("WWW-Authenticate", &challenge))
    });
    (registry, issuer)
}

fn artifact() -> Artifact {
    Artifact::plain().file("a", "first").file("b", "second")
}

/// Docker's configuration after `docker login`.
pub fn docker_config(host: &str, user: &str, password: &str) -> String {
    let auth = basic_auth(user, password).replace("Basic ", "");
    json!({"auths": {host: {"auth": auth}}}).to_string()
}

#[track_caller]
fn assert_pulls_in_secret(registry: &Registry) {
    let outcome = registry.world.get_with(&registry.source(""), "out", &["-v"]);
    outcome.success().never_says(TOKEN).never_says(PASSWORD);
    registry
        .world
        .snapshot("out")
        .assert_eq(&Snapshot::from_files(&[("a", "first"), ("b", "second")]));
    registry.world.assert_not_stored(TOKEN, &[]);
    registry.world.assert_not_stored(PASSWORD, &["bin"]);
}

#[test]
fn a_public_repository_takes_one_anonymous_token() {
    let (registry, issuer) = guarded(None);
    assert_pulls_in_secret(&registry);
    assert_eq!(issuer.requests().len(), 1);
}

#[test]
fn a_stored_login_buys_the_token_and_a_wrong_one_is_explained() {
    let (registry, _issuer) = guarded(Some(basic_auth("user", PASSWORD)));
    let host = registry.site.authority();
    refused(&registry.world, &registry.source(""), 1).stderr_has("docker login");
    registry.world.write("home/.docker/config.json", docker_config(&host, "user", "wr0ng"));
    refused(&registry.world, &registry.source(""), 1)
        .stderr_has("docker login")
        .never_says("wr0ng");
    registry.world.write("home/.docker/config.json", docker_config(&host, "user", PASSWORD));
    assert_pulls_in_secret(&registry);
}

#[test]
fn a_login_in_netrc_serves_a_registry_that_takes_passwords() {
    let registry = Registry::new();
    registry.push("latest", &Artifact::plain().file("a", "text"));
    let login = basic_auth("user", PASSWORD);
    registry.site.guard(move |request| {
        (request.header("authorization") != Some(&login)).then(|| Reply::status(401))
    });
    registry
        .world
        .write("home/.netrc", format!("machine 127.0.0.1 login user password {PASSWORD}"));
    registry.get("", &Snapshot::from_files(&[("a", "text")]));
}

#[test]
fn a_credential_helper_is_asked_once() {
    for per_host in [true, false] {
        let (mut registry, _issuer) = guarded(Some(basic_auth("user", PASSWORD)));
        let host = registry.site.authority();
        let world = &mut registry.world;
        let config = if per_host {
            json!({"credHelpers": {&host: "test"}})
        } else {
            json!({"credsStore": "test"})
        };
        world.write("docker/config.json", config.to_string());
        let answer = json!({"Username": "user", "Secret": PASSWORD});
        let script = format!("#!/bin/sh\necho \"$1 $(cat)\" >> \"$HOME/asked\"\necho '{answer}'\n");
        world.write_executable("bin/docker-credential-test", script);
        let path = format!("{}:{}", world.path("bin").display(), env::var("PATH").unwrap());
        let directory = world.path("docker");
        world.set_env("PATH", path).set_env("DOCKER_CONFIG", directory);

        assert_pulls_in_secret(&registry);
        assert_eq!(registry.world.read("home/asked"), format!("get {host}\n"));
    }
}

#[test]
fn the_token_does_not_follow_a_blob_to_its_storage() {
    let (registry, _issuer) = guarded(None);
    let storage = Server::https(&registry.ca, |_| Reply::ok("first"));
    let location = storage.url("/a");
    registry.site.page(&blob(&artifact().blobs[1].0), move |_| Reply::redirect(307, &location));
    assert_pulls_in_secret(&registry);
    let [request] = storage.requests().try_into().unwrap();
    assert_eq!(request.header("authorization"), None);
}
