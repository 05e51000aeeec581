//! `s3::` and `gcs::` sources, against buckets and token services on loopback.

mod aws;
mod google;
mod interop;
mod objects;
mod prefixes;
mod projects;

use cas_testkit::{Exchange, Reply, Request, Server, Storage, World};

/// Found nowhere but where a test puts it.
const SECRET: &str = "hunter2-91c4";

#[derive(Clone, Copy, PartialEq)]
enum Service {
    S3,
    Gcs,
}

const SERVICES: [Service; 2] = [Service::S3, Service::Gcs];

/// A machine whose policy allows nothing but loopback, so that not even a fault in `cas` could lead
/// to a real service.
fn world() -> World {
    let world = World::new(env!("CARGO_BIN_EXE_cas"));
    let policy = world.write("policy.toml", "[network]\nallow = ['http://127.0.0.1:*']");
    world.with_env("CAS_POLICY", policy)
}

/// A bucket whose listings have three objects a page.
struct Site {
    bucket: Storage,
    server: Server,
}

impl Site {
    fn new() -> Self {
        Self::with(|_, _| None)
    }

    /// `hook` sees each request first, and may answer it.
    fn with(hook: impl Fn(&Storage, &Request) -> Option<Reply> + Send + Sync + 'static) -> Self {
        let bucket = Storage::new(3);
        let served = bucket.clone();
        let handler = move |request: &Request| {
            hook(&served, request).unwrap_or_else(|| served.handle(request))
        };
        Self { bucket, server: Server::http(handler) }
    }

    /// One that holds `m/a`, and turns away whoever does not log in.
    fn private() -> Self {
        let site = Self::with(|_, request| {
            request.header("authorization").is_none().then(|| Reply::status(403))
        });
        site.bucket.put("m/a", "a");
        site
    }

    fn source(&self, service: Service, rest: &str) -> String {
        match service {
            Service::S3 => format!("s3::{}/{rest}", self.server.url("/bucket")),
            Service::Gcs => format!("gcs::{}/{rest}", self.server.url("/storage/v1/bucket")),
        }
    }

    /// How many objects were asked for since the last call.
    fn take_downloads(&self) -> usize {
        self.server.take_requests().iter().filter(|request| is_download(request)).count()
    }

    fn last_request(&self) -> Exchange {
        self.server.take_requests().pop().unwrap()
    }
}

fn is_download(request: &Request) -> bool {
    request.header("if-match").is_some() || request.query().contains("alt=media")
}
