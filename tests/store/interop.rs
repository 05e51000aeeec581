//! A real S3 server, and a filesystem that is really full.

use std::thread;
use std::time::Duration;

use cas_testkit::{Daemon, Outcome, Reply, Server, World, free_port, noise, tar};
use serde_json::json;

use crate::bucket::aimed_at;
use crate::{Origin, colleague, world};

/// SeaweedFS on loopback, with one user and an empty bucket.
fn seaweedfs(host: &World) -> Daemon {
    let credentials = [json!({"accessKey": "id", "secretKey": "secret"})];
    let user =
        json!({"name": "ci", "credentials": credentials, "actions": ["Admin", "Read", "Write"]});
    host.write("s3.json", json!({"identities": [user]}).to_string());
    let daemon = Daemon::start(|port| {
        let mut weed = host.command("weed");
        weed.args(["server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3"]);
        weed.args(["-master.telemetry=false", "-master.volumeSizeLimitMB=64", "-volume.max=20"]);
        weed.args(["-s3.config=s3.json", "-s3.port.iceberg=0", &format!("-s3.port={port}")]);
        for part in ["master.port", "volume.port", "filer.port"] {
            weed.arg(format!("-{part}={}", free_port()));
        }
        for part in ["master", "volume", "filer", "s3"] {
            weed.arg(format!("-{part}.port.grpc={}", free_port()));
        }
        weed
    });
    // The second request succeeds only once there is a volume to write to.
    for path in ["bucket", "bucket/ready"] {
        let mut curl = host.command("curl");
        curl.args(["-sSf", "-XPUT", "--aws-sigv4", "aws:amz:us-east-1:s3", "-u", "id:secret"]);
        curl.args(["-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]);
        curl.args(path.contains('/').then_some("-dready"));
        curl.arg(format!("http://{}/{path}", daemon.authority()));
        let is_ready = (0..120).any(|_| {
            thread::sleep(Duration::from_millis(250));
            Outcome::of(&mut curl).code == 0
        });
        assert!(is_ready, "{}", Outcome::of(&mut curl));
    }
    daemon
}

#[test]
#[ignore = "needs weed and curl: run cargo xtask interop"]
fn an_empty_store_syncs_a_lock_file_from_s3_with_the_origin_stopped() {
    let (origin, host) = (Origin::new(), world());
    // Large enough to be uploaded in parts.
    origin.repo.write("large", noise(3, 9 << 20)).commit("large");
    origin.repo.tag("v2");
    let (first, weed) = (origin.project(&[]), seaweedfs(&host));
    let machine = |secret: &str| {
        aimed_at(colleague(&first), &format!("http://{}", weed.authority()), &origin.server)
            .with_env("AWS_ACCESS_KEY_ID", "id")
            .with_env("AWS_SECRET_ACCESS_KEY", secret)
            .with_env("CAS_REMOTE_TIMEOUT", "1m")
    };
    machine("secret").run(["sync", "--remote-write"]).success().never_says("warning");
    origin.server.stop();

    let second = machine("secret");
    second.run(["sync", "--locked"]).success().never_says("warning");
    origin.assert_synced(&second);
    let pinned = origin.at(&origin.repo.rev_parse("v2"));
    machine("secret").get_with(&pinned, "got", &["--trust-keys"]).success();
    machine("wrong").run(["sync"]).failure(1).stderr_has("SignatureDoesNotMatch");
}

#[test]
#[ignore = "needs unshare and mount: run cargo xtask interop"]
fn a_full_disk_is_a_clear_error_and_the_next_run_with_space_succeeds() {
    /// Mounts a small tmpfs that only this script sees, and leaves `$2` KiB of it free.
    const SCRIPT: &str = r#"
        mkdir disk && mount -t tmpfs -o size=2m tmpfs disk || exit
        export CAS_STORE="$PWD/disk/store"
        head -c $(((2048 - $2) * 1024)) /dev/zero >disk/ballast
        "$0" get "$1" disk/target 2>first; echo "first: $?"
        rm disk/ballast
        "$0" get "$1" disk/target && "$0" store verify && cp -a disk/target target
    "#;
    let origin = Origin::new();
    let archive = tar::gzip(&tar::pack(origin.repo.path(), &["--exclude=.git"]));
    let server = Server::http(move |_| Reply::ok(archive.clone()));
    for source in [origin.at("v2"), server.url("/a.tar.gz")] {
        for free in ["0", "8", "60", "104"] {
            let world = world();
            let mut unshare = world.command("unshare");
            unshare.args(["--map-root-user", "--mount", "sh", "-c", SCRIPT]);
            let ran = Outcome::of(unshare.args([env!("CARGO_BIN_EXE_cas"), &source, free]));
            ran.success().stdout_has("first: 1");
            let said = world.read("first");
            let (_, error) = said.split_once("error: ").unwrap();
            assert!(error.contains("No space left") && error.contains("free some space"), "{said}");
            world.snapshot("target").assert_eq(&origin.tree());
        }
    }
}
