//! SeaweedFS: a real S3 server, which checks signatures.

use std::thread;
use std::time::Duration;

use serde_json::json;

use crate::{Daemon, Outcome, World, free_port};

/// A server on loopback with the bucket `bucket`, and the user `id` whose key is `secret`.
pub struct Seaweed(Daemon);

impl Seaweed {
    /// Runs `weed`, with its files in `host`.
    pub fn start(host: &World) -> Self {
        let credentials = [json!({"accessKey": "id", "secretKey": "secret"})];
        let user = json!({"name": "ci", "credentials": credentials, "actions": ["Admin", "Read", "Write"]});
        host.write("s3.json", json!({"identities": [user]}).to_string());
        let daemon = Daemon::start(|port| {
            let mut weed = host.command("weed");
            weed.args(["server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3"]);
            weed.args([
                "-master.telemetry=false",
                "-master.volumeSizeLimitMB=64",
                "-volume.max=20",
            ]);
            weed.args(["-s3.config=s3.json", "-s3.port.iceberg=0", &format!("-s3.port={port}")]);
            for part in ["master.port", "volume.port", "filer.port"] {
                weed.arg(format!("-{part}={}", free_port()));
            }
            for part in ["master", "volume", "filer", "s3"] {
                weed.arg(format!("-{part}.port.grpc={}", free_port()));
            }
            weed
        });
        let weed = Self(daemon);
        // The second request succeeds only once there is a volume to write to.
        for (path, arguments) in [("bucket", &[][..]), ("bucket/ready", &["-dready"])] {
            let is_ready = (0..120).any(|_| {
                thread::sleep(Duration::from_millis(250));
                weed.put(host, path, arguments).code == 0
            });
            assert!(is_ready, "{}", weed.put(host, path, arguments));
        }
        weed
    }

    /// Its origin.
    pub fn url(&self) -> String {
        format!("http://{}", self.0.authority())
    }

    /// Has curl send a signed PUT, with these further arguments.
    pub fn put(&self, host: &World, path: &str, arguments: &[&str]) -> Outcome {
        let mut curl = host.command("curl");
        curl.args(["-sSf", "-XPUT", "--aws-sigv4", "aws:amz:us-east-1:s3", "-u", "id:secret"]);
        curl.args(["-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]).args(arguments);
        Outcome::of(curl.arg(format!("{}/{path}", self.url())))
    }
}
