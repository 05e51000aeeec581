//! Just enough of object storage, which is the same for S3, GCS and Azure.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use cas_testkit::{Ca, Reply, Request, Server, World};

pub struct Bucket {
    pub server: Server,
    pub objects: Arc<Mutex<BTreeMap<String, Vec<u8>>>>,
}

impl Bucket {
    pub fn new(ca: Option<&Ca>) -> Self {
        let objects = Arc::new(Mutex::new(BTreeMap::new()));
        let served = objects.clone();
        let handler = move |request: &Request| {
            let (mut objects, path) = (served.lock().unwrap(), request.path().replace("%2F", "/"));
            if request.method == "PUT" {
                objects.insert(path.clone(), request.body.clone());
            }
            let reply = match objects.get(&path) {
                Some(_) if request.method == "PUT" => Reply::status(200),
                Some(object) => Reply::ok(object.clone()),
                None => Reply::not_found(),
            };
            reply.header("ETag", "\"1\"").header("Last-Modified", "Wed, 01 Jan 2020 00:00:00 GMT")
        };
        let server = match ca {
            Some(ca) => Server::https(ca, handler),
            None => Server::http(handler),
        };
        Self { server, objects }
    }

    /// The methods of the requests since the last call, in alphabetical order.
    pub fn take_methods(&self) -> String {
        let requests = self.server.take_requests();
        let mut methods: Vec<_> = requests.iter().map(|request| request.method.as_str()).collect();
        methods.sort();
        methods.join(" ")
    }
}

/// Sends every provider's requests to `endpoint`, with no credentials. Policy allows nothing but
/// loopback, so not even a fault in `cas` could lead to a metadata service.
pub fn aimed_at(world: World, endpoint: &str, origin: &Server) -> World {
    let allow = format!("[network]\nallow = ['{endpoint}', '{}']", origin.url(""));
    let policy = world.write("policy.toml", allow);
    world
        .with_env("CAS_POLICY", policy)
        .with_env("CAS_REMOTE", "s3://bucket/cache")
        .with_env("AWS_ENDPOINT_URL", endpoint)
        .with_env("GOOGLE_BASE_URL", endpoint)
        .with_env("AZURE_STORAGE_ENDPOINT", endpoint)
        .with_env("AZURE_STORAGE_ACCOUNT_NAME", "account")
}
