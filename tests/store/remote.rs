//! The remote cache.

use std::io::{self, Read};
use std::time::Duration;
use std::{fs, thread};

use cas_testkit::{Ca, Reply, Server, World};
use serde_json::Value;

use crate::bucket::{Bucket, aimed_at};
use crate::{Origin, colleague, files_in, world};

/// A project, and a bucket that is to hold it.
struct Fleet {
    origin: Origin,
    first: World,
    bucket: Bucket,
}

impl Fleet {
    fn empty() -> Self {
        let origin = Origin::new();
        Self { first: origin.project(&[]), origin, bucket: Bucket::new(None) }
    }

    fn filled() -> Self {
        let fleet = Self::empty();
        fleet.machine().run(["sync", "--remote-write"]).success().never_says("warning");
        fleet.bucket.server.take_requests();
        fleet.origin.server.take_requests();
        fleet
    }

    fn machine(&self) -> World {
        self.machine_for(&self.bucket.server)
    }

    fn machine_for(&self, storage: &Server) -> World {
        aimed_at(colleague(&self.first), &storage.url(""), &self.origin.server)
    }
}

fn audited(world: &World) -> Vec<Value> {
    world.read("audit").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn a_locked_sync_needs_one_request_a_tree_and_no_origin() {
    let fleet = Fleet::filled();
    fleet.origin.server.stop();
    let machine = fleet.machine();
    for expected in ["GET GET", ""] {
        machine.run(["sync", "--locked"]).success().never_says("warning");
        fleet.origin.assert_synced(&machine);
        assert_eq!(fleet.bucket.take_methods(), expected);
    }
    machine.run(["store", "verify"]).success();
}

#[test]
fn it_is_written_only_on_request_also_from_hits_and_never_twice() {
    let fleet = Fleet::empty();
    let machine = fleet.machine();
    for (flag, expected) in [
        ("--locked", "GET GET"),
        ("--remote-write", "HEAD HEAD PUT PUT"),
        ("--remote-write", "HEAD HEAD"),
    ] {
        machine.run(["sync", flag]).success().never_says("warning");
        assert_eq!(fleet.bucket.take_methods(), expected);
    }
    fleet.machine().run(["sync", "--remote-write"]).success();
    assert_eq!(fleet.bucket.take_methods(), "GET GET");
}

#[test]
fn without_a_lock_file_its_keys_count_only_on_trust() {
    let fleet = Fleet::filled();
    let source = fleet.origin.at("main");
    assert_eq!(fleet.machine().get(&source, "got").json()["cache"], "miss");
    assert_eq!(fleet.bucket.take_methods(), "");

    let (machine, packs) = (fleet.machine(), fleet.origin.server.fetches());
    assert_eq!(machine.get_with(&source, "got", &["--trust-keys"]).json()["cache"], "hit");
    machine.snapshot("got").assert_eq(&fleet.origin.tree());
    assert_eq!(fleet.bucket.take_methods(), "GET GET");
    assert_eq!(fleet.origin.server.fetches(), packs);
}

#[test]
fn a_corrupt_or_swapped_object_is_a_warning_and_a_writer_mends_it() {
    let fleet = Fleet::filled();
    let sound = fleet.bucket.objects.lock().unwrap().clone();
    let trees: Vec<_> = sound.iter().filter(|(path, _)| path.contains("/trees/")).collect();
    let (path, object) = trees[0];
    for wrong in [b"junk", &object[..object.len() - 9], trees[1].1] {
        fleet.bucket.objects.lock().unwrap().insert(path.clone(), wrong.into());
        let machine = fleet.machine();
        let synced = machine.run(["sync", "--locked", "--remote-write"]);
        synced.success().stderr_has("warning: cannot read from the remote cache s3://bucket/cache");
        fleet.origin.assert_synced(&machine);
        assert!(*fleet.bucket.objects.lock().unwrap() == sound);
    }
}

#[test]
fn one_that_is_down_or_slow_costs_one_warning_and_is_not_asked_again() {
    /// The start of a bundle, and then a frame to skip that comes a byte at a time.
    fn trickle() -> Reply {
        struct Drip;
        impl Read for Drip {
            fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
                thread::sleep(Duration::from_millis(20));
                (&[0][..]).read(buffer)
            }
        }
        let start = &b"cas bundle 1\n\x50\x2a\x4d\x18\xff\xff\xff\x00"[..];
        Reply::status(200).header("Content-Length", 1 << 24).stream(start.chain(Drip))
    }
    let fleet = Fleet::empty();
    let cases = [
        (Reply::stall as fn() -> Reply, "--remote-timeout"),
        (|| Reply::ok([0; 99]).stall_after(5), "--remote-timeout"),
        (trickle, "--remote-timeout"),
        (Reply::hang_up, "broke"),
        (|| Reply::status(500), "500"),
        (|| Reply::not_found().body("<Code>NoSuchBucket</Code>"), "NoSuchBucket"),
    ];
    for (reply, why) in cases {
        let storage = Server::http(move |_| reply());
        let machine = fleet.machine_for(&storage);
        let synced = machine.run(["sync", "--remote-write", "--remote-timeout=1s", "--jobs=1"]);
        synced.success().stderr_has(why);
        assert_eq!(synced.stderr.matches("warning").count(), 1, "{synced}");
        fleet.origin.assert_synced(&machine);
        let mut asked = storage.take_lines();
        asked.dedup();
        assert_eq!(asked.len(), 1);
    }
}

#[test]
fn a_refusal_is_a_warning_that_echoes_no_credential() {
    let fleet = Fleet::empty();
    let storage = Server::http(|request| {
        let token = request.header("x-amz-security-token").unwrap();
        Reply::status(403).body(format!("<Code>InvalidToken</Code><Token-0>{token}</Token-0>"))
    });
    let machine = fleet
        .machine_for(&storage)
        .with_env("AWS_ACCESS_KEY_ID", "id")
        .with_env("AWS_SECRET_ACCESS_KEY", "hunter2")
        .with_env("AWS_SESSION_TOKEN", "hunter2");
    let synced = machine.run(["sync", "-v", "--remote-write", "--audit-log=audit"]);
    synced.success().stderr_has("cannot write to").stderr_has("InvalidToken").never_says("hunter2");
    machine.assert_not_stored("hunter2", &[]);
    assert!(storage.requests()[0].header("authorization").unwrap().starts_with("AWS4-HMAC-SHA256"));
}

#[test]
fn offline_mode_and_policy_cover_it() {
    let fleet = Fleet::filled();
    let machine = fleet.machine();
    machine.run(["sync", "--offline", "--remote-write"]).failure(3);
    for rule in ["[sources]\nallow = []", "[network]\nallow-private = false"] {
        machine.write("narrow.toml", rule);
        machine.run(["sync", "--policy=narrow.toml"]).failure(4);
    }
    machine.write("narrow.toml", format!("[network]\nallow = ['{}']", fleet.origin.server.url("")));
    let synced = machine.run(["sync", "--policy=narrow.toml", "--audit-log=audit"]);
    synced.success().stderr_has("remote cache").stderr_has("network.allow");
    let first = &audited(&machine)[0];
    assert_eq!([&first["getter"], &first["decision"]], ["remote-cache", "denied"]);
    assert_eq!(fleet.bucket.server.requests().len(), 0);
}

#[test]
fn with_no_credentials_every_provider_sends_unsigned_requests_and_no_others() {
    let (fleet, ca) = (Fleet::empty(), Ca::new());
    for remote in ["s3://bucket", "gs://bucket/a/b", "az://container/a"] {
        let bucket = Bucket::new(Some(&ca));
        let machine = || fleet.machine_for(&bucket.server).trusting(&ca);
        for (machine, flag) in [(machine(), "--remote-write"), (machine(), "--locked")] {
            let packs = fleet.origin.server.fetches();
            let synced = machine.run(["sync", flag, "--remote", remote, "--audit-log=audit"]);
            synced.success().never_says("warning");
            assert_eq!(fleet.origin.server.fetches() == packs, flag == "--locked");
            assert!(audited(&machine).iter().all(|line| line["decision"] == "allowed"));
        }
        assert!(bucket.server.requests().iter().all(|it| it.header("authorization").is_none()));
    }
}

#[test]
fn tokens_in_the_usual_variables_are_sent() {
    let fleet = Fleet::empty();
    for (remote, variable) in [("gs://b", "GOOGLE_BEARER_TOKEN"), ("az://b", "AZURE_STORAGE_TOKEN")]
    {
        fleet.machine().with_env(variable, "token").run(["sync", "--remote", remote]).success();
        let requests = fleet.bucket.server.take_requests();
        assert_eq!(requests[0].header("authorization"), Some("Bearer token"));
    }
}

#[test]
fn a_signature_in_the_query_is_sent_and_never_shown() {
    let (fleet, storage) = (Fleet::empty(), Server::http(|_| Reply::status(500)));
    let machine = fleet.machine_for(&storage).with_env("AZURE_STORAGE_SAS_TOKEN", "sig=hunter2");
    let synced = machine.run(["sync", "-v", "--remote=az://b", "--audit-log=audit"]);
    synced.success().stderr_has("warning").never_says("hunter2");
    machine.assert_not_stored("hunter2", &[]);
    assert_eq!(storage.requests()[0].query(), "sig=hunter2");
}

#[test]
fn it_is_reached_through_the_proxy() {
    let fleet = Fleet::empty();
    let (storage, proxy) =
        (Server::http(|_| Reply::not_found()), Server::http(|_| Reply::not_found()));
    let machine = fleet.machine_for(&storage).with_env("http_proxy", proxy.url(""));
    machine.run(["sync"]).failure(1);
    assert!(
        proxy.take_lines()[0].starts_with(&format!("GET {}", storage.url("/bucket/cache/v1/")))
    );
    assert_eq!(storage.connections(), 0);
}

#[test]
fn a_directory_serves_as_one_even_offline() {
    let (origin, shared) = (Origin::new(), world());
    let remote = format!("--remote=file://{}", shared.path("a%20cache").display());
    let second = colleague(&origin.project(&[&remote, "--remote-write"]));
    assert_eq!(files_in(&shared.path("a cache/v1/trees")).len(), 2);
    second.run(["sync", "--locked", "--offline", &remote]).success();
    origin.assert_synced(&second);

    // It mends a damaged store too.
    fs::remove_file(crate::blob(&second, "shared")).unwrap();
    fs::remove_dir_all(second.path("part")).unwrap();
    second.run(["sync", "--locked", "--offline", &remote]).success();
    origin.assert_synced(&second);
}

#[test]
fn a_wrong_address_is_wrong_usage_and_is_not_echoed() {
    let world = world();
    for remote in
        ["bucket", "https://b", "s3://", "s3://me:hunter2@b", "az://b?sig=hunter2", "file://d"]
    {
        let refused = world.run(["store", "info", "--remote", remote]);
        refused.failure(2).stderr_has("s3://BUCKET/PREFIX").never_says("hunter2");
    }
    world.run(["store", "info", "--remote-write"]).failure(2);
}

#[test]
fn an_empty_variable_counts_as_unset() {
    let fleet = Fleet::empty();
    let variables = "AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN AWS_REGION \
        AWS_PROFILE GOOGLE_APPLICATION_CREDENTIALS GOOGLE_BEARER_TOKEN AZURE_STORAGE_ACCOUNT_KEY";
    for remote in ["s3://b", "gs://b", "az://b"] {
        let machine = variables.split(' ').fold(fleet.machine(), |it, name| it.with_env(name, ""));
        machine.run(["sync", "--remote", remote]).success().never_says("warning");
        let requests = fleet.bucket.server.take_requests();
        assert_eq!(requests[0].header("authorization"), None, "{remote}");
    }
}

#[test]
fn an_upload_in_parts_starts_with_a_post_that_gives_its_length() {
    let origin = Origin::new();
    origin.repo.write("large", cas_testkit::noise(3, 9 << 20)).commit("large");
    origin.repo.tag("v2");
    let storage =
        Server::http(|request| match (&*request.method, request.header("content-length")) {
            ("HEAD" | "GET", _) => Reply::not_found(),
            (_, None) => Reply::status(411),
            _ => Reply::ok("<R><UploadId>1</UploadId><ETag>1</ETag></R>").header("etag", "1"),
        });
    let machine = aimed_at(origin.project(&[]), &storage.url(""), &origin.server);
    machine.run(["sync", "--remote-write"]).success().never_says("warning");
    let requests = storage.requests();
    let start = requests.iter().find(|request| request.method == "POST").unwrap();
    assert_eq!(start.header("content-length"), Some("0"));
}

#[test]
fn it_logs_in_as_sources_do() {
    let fleet = Fleet::empty();
    let service = Server::http(|_| Reply::ok(r#"{"access_token": "earned", "expires_in": 3600}"#));
    let machine = fleet.machine();
    let origins = [&fleet.bucket.server, &fleet.origin.server, &service].map(|it| it.url(""));
    machine.write("policy.toml", format!("[network]\nallow = {origins:?}"));
    let account = serde_json::json!({
        "type": "external_account",
        "audience": "pool",
        "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
        "token_url": service.url("/token"),
        "credential_source": {"file": machine.write("jwt", "identity")},
    });
    let account = machine.write("account.json", account.to_string());
    let machine = machine.with_env("GOOGLE_APPLICATION_CREDENTIALS", account);
    machine.run(["sync", "--remote=gs://b"]).success().never_says("warning");
    let requests = fleet.bucket.server.take_requests();
    assert_eq!(requests[0].header("authorization"), Some("Bearer earned"));

    let machine = fleet.machine();
    let profile =
        "[default]\nregion = eu-west-1\naws_access_key_id = ID\naws_secret_access_key = s";
    machine.write("home/.aws/config", profile);
    machine.run(["sync"]).success().never_says("warning");
    let requests = fleet.bucket.server.take_requests();
    let signature = requests[0].header("authorization").unwrap();
    assert!(signature.contains("=ID/") && signature.contains("/eu-west-1/"), "{signature}");
}
