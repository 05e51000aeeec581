//! A real S3 server, and a filesystem that is really full.

use cas_testkit::{Outcome, Reply, Seaweed, Server, noise, tar};

use crate::bucket::aimed_at;
use crate::{Origin, colleague, world};

#[test]
#[ignore = "needs weed and curl: run cargo xtask interop"]
fn an_empty_store_syncs_a_lock_file_from_s3_with_the_origin_stopped() {
    let (origin, host) = (Origin::new(), world());
    // Large enough to be uploaded in parts.
    origin.repo.write("large", noise(3, 9 << 20)).commit("large");
    origin.repo.tag("v2");
    let (first, weed) = (origin.project(&[]), Seaweed::start(&host));
    let machine = |secret: &str| {
        aimed_at(colleague(&first), &weed.url(), &origin.server)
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
