//! A real S3 server and a GCS emulator, with `tofu get` as the oracle.

use cas_testkit::{Daemon, Outcome, Seaweed, Snapshot, World, noise, tar};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;

use crate::google::{assert_logs_in, token_service, trusting};
use crate::{Site, world};

/// Lays out in `upload/` the prefix `m`, its neighbour `n2`, and an archive. Gives their keys.
fn lay_out(world: &World) -> Vec<&'static str> {
    let texts = ["m/main.tf", "m/sub/main.tf", "m/a b+c&d=é%41.txt", "n/main.tf", "n2/main.tf"];
    for key in texts {
        world.write(format!("upload/{key}"), format!("# {key}"));
    }
    world.write("upload/m/large", noise(1, 6 << 20));
    world.write("upload/v1.tar.gz", tar::tarball(&[("sub/main.tf", "# packed"), ("top", "")]));
    texts.into_iter().chain(["m/large", "v1.tar.gz"]).collect()
}

/// What `tofu get` installs for `source`. It is sent to `proxy` if it tries any other host.
fn oracle(world: &World, source: &str, proxy: &str) -> Snapshot {
    world.sh("rm -rf root");
    world.write("root/main.tf", format!("module \"m\" {{ source = \"{source}\" }}"));
    let mut tofu = world.command("tofu");
    tofu.args(["-chdir=root", "get"]).env("HTTPS_PROXY", proxy).env("HTTP_PROXY", proxy);
    Outcome::of(&mut tofu).success();
    world.snapshot("root/.terraform/modules/m")
}

#[test]
#[ignore = "needs weed, rclone, tofu and curl: run cargo xtask interop"]
fn an_s3_server_takes_the_signatures_and_gives_what_tofu_gets() {
    let (host, world) = (world(), world());
    let weed = Seaweed::start(&host);
    let url = weed.url();
    lay_out(&host);
    (0..1001).for_each(|index| _ = host.write(format!("upload/paged/{index}"), ""));
    // The large file goes up in parts, which gives it another kind of ETag.
    host.sh(&format!(
        "rclone copy upload :s3:bucket --s3-provider=SeaweedFS --s3-endpoint={url} --transfers=16 \
         --s3-access-key-id=id --s3-secret-access-key=secret --s3-upload-cutoff=5M --s3-no-head"
    ));
    let source = |rest: &str, secret: &str| {
        format!("s3::{url}/bucket/{rest}aws_access_key_id=id&aws_access_key_secret={secret}")
    };
    // Only a variable makes tofu speak plain HTTP.
    let tofu = crate::world()
        .with_env("AWS_ENDPOINT_URL", &url)
        .with_env("AWS_ACCESS_KEY_ID", "id")
        .with_env("AWS_SECRET_ACCESS_KEY", "secret");
    for (key, to) in [("m", "m"), ("v1.tar.gz", "packed")] {
        world.get(&source(&format!("{key}?"), "secret"), to).success().never_says("warning");
        let at_amazon = format!("s3::https://s3.amazonaws.com/bucket/{key}");
        world.snapshot(to).assert_eq(&oracle(&tofu, &at_amazon, &url));
    }
    for name in ["n", "paged"] {
        world.get(&source(&format!("{name}?"), "secret"), name).success();
        world.snapshot(name).assert_eq(&host.snapshot(format!("upload/{name}")));
    }
    world.get(&source("m?", "wrong"), "no").failure(1).stderr_has("SignatureDoesNotMatch");
    world.get(&format!("s3::{url}/bucket/m"), "no").failure(1).stderr_has("no AWS credentials");

    let versioning =
        "-d<VersioningConfiguration><Status>Enabled</Status></VersioningConfiguration>";
    weed.put(&host, "bucket?versioning=", &[versioning]).success();
    weed.put(&host, "bucket/f", &["-done"]).success();
    let first = world.get(&source("f?", "secret"), "f").json();
    let version = first["revision"].as_str().unwrap().strip_prefix("version:").unwrap();
    weed.put(&host, "bucket/f", &["-dtwo"]).success();
    world.get(&source("f?", "secret"), "f").success();
    world.get(&source(&format!("f?version={version}&"), "secret"), "old").success();
    assert_eq!([world.read("f/f"), world.read("old/f")], ["two", "one"]);
}

#[test]
#[ignore = "needs gcp-storage-emulator, tofu and curl: run cargo xtask interop"]
fn a_gcs_emulator_gives_what_tofu_gets() {
    let mut world = world();
    let emulator = Daemon::start(|port| {
        let mut command = world.command("gcp-storage-emulator");
        command.args(["start", "--in-memory", "--host=127.0.0.1", "--default-bucket=bucket"]);
        command.arg(format!("--port={port}"));
        command
    });
    let url = format!("http://{}", emulator.authority());
    world.set_env("STORAGE_EMULATOR_HOST", &url).set_env("GCE_METADATA_HOST", emulator.authority());
    for key in lay_out(&world) {
        let name = utf8_percent_encode(key, NON_ALPHANUMERIC);
        world.sh(&format!(
            "curl -sSf -H 'Content-Type: application/octet-stream' --data-binary '@upload/{key}' \
             '{url}/upload/storage/v1/b/bucket/o?uploadType=media&name={name}'"
        ));
    }
    for name in ["m", "n"] {
        world.get(&format!("gcs::{url}/storage/v1/bucket/{name}"), name).success();
        world.snapshot(name).assert_eq(&world.snapshot(format!("upload/{name}")));
    }
    for name in ["v1.tar.gz", "m/sub"] {
        let to = format!("got/{name}");
        world.get(&format!("gcs::{url}/storage/v1/bucket/{name}"), &to).success();
        let source = format!("gcs::https://www.googleapis.com/storage/v1/bucket/{name}");
        world.snapshot(to).assert_eq(&oracle(&world, &source, &url));
    }
}

#[test]
#[ignore = "needs openssl and basenc: run cargo xtask interop"]
fn a_service_account_signs_as_openssl_verifies() {
    let (site, service) = (Site::private(), token_service());
    let world = trusting(&site).with_env("GOOGLE_APPLICATION_CREDENTIALS", "account.json");
    world.sh("openssl genpkey -algorithm RSA -out key.pem");
    let account = json!({
        "type": "service_account", "client_email": "ci@example.com",
        "private_key": world.read("key.pem"), "token_uri": service.url("/token"),
    });
    world.write("account.json", account.to_string());
    assert_logs_in(&site, &world);

    let form = String::from_utf8(service.requests()[0].body.clone()).unwrap();
    let jwt = form.split('&').find_map(|pair| pair.strip_prefix("assertion=")).unwrap();
    let (signed, signature) = jwt.rsplit_once('.').unwrap();
    world.write("signed", signed);
    world.write("signature", format!("{signature}=="));
    world.sh("basenc -d --base64url signature >raw
        openssl dgst -sha256 -prverify key.pem -signature raw signed");
}
