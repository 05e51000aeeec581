//! The library, as a program uses it.

use std::sync::{Arc, Mutex};

use cas::{Builder, Cas, CheckoutOptions, ErrorKind, Event, Placed, Source};
use cas_testkit::{Gate, Reply, Server, World};
use tokio::sync::mpsc;

/// A server whose answers to one method wait at a gate.
struct Slow {
    world: World,
    server: Server,
    gate: Gate,
}

impl Slow {
    fn new(slow_method: &'static str) -> Self {
        let gate = Gate::new();
        let held = gate.clone();
        let server = Server::http(move |request| {
            let reply = Reply::ok("content").header("etag", "\"1\"");
            if request.method == slow_method { reply.held(&held) } else { reply }
        });
        Self { world: World::new(env!("CARGO_BIN_EXE_cas")), server, gate }
    }

    fn builder(&self) -> Builder {
        let config = self.world.write("config.toml", "");
        Cas::builder().store(self.world.store()).state_dir(self.world.home()).config_file(config)
    }

    fn get(
        &self,
        cas: &Cas,
        dest: &str,
    ) -> impl Future<Output = cas::Result<Placed>> + Send + use<> {
        let (cas, dest) = (cas.clone(), self.world.path(dest));
        let source: Source = self.server.url("/file").parse().unwrap();
        async move { cas.get(&source, dest, CheckoutOptions::new()).await }
    }

    async fn request_is_held(&self) {
        let gate = self.gate.clone();
        tokio::task::spawn_blocking(move || gate.wait_for(1)).await.unwrap();
    }
}

#[tokio::test]
async fn requests_made_together_share_a_probe_and_a_later_one_probes_again() {
    let slow = Slow::new("HEAD");
    // One that is too late to join the probe takes its record, so the count is exact.
    let cas = slow.builder().probe_ttl(std::time::Duration::from_secs(3600)).build().unwrap();

    let requests: Vec<_> =
        (0..8).map(|index| tokio::spawn(slow.get(&cas, &format!("out-{index}")))).collect();
    slow.request_is_held().await;
    slow.gate.open();
    for request in requests {
        request.await.unwrap().unwrap();
    }
    assert_eq!(slow.server.take_lines(), ["HEAD /file", "GET /file"]);

    slow.get(&slow.builder().build().unwrap(), "later").await.unwrap();
    assert_eq!(slow.server.take_lines(), ["HEAD /file"]);
}

#[tokio::test]
async fn dropping_the_only_request_stops_its_fetch_and_frees_the_remote() {
    let slow = Slow::new("GET");
    let (sender, mut events) = mpsc::unbounded_channel();
    let cas = slow.builder().on_event(move |event| drop(sender.send(event))).build().unwrap();
    let request = tokio::spawn(slow.get(&cas, "cancelled"));
    slow.request_is_held().await;
    request.abort();
    assert!(matches!(events.recv().await, Some(Event::FetchStarted { .. })));
    assert!(matches!(events.recv().await, Some(Event::FetchEnded { .. })));

    // The first download is still held, so a second can start only if that fetch is over.
    let (again, gate) = (tokio::spawn(slow.get(&cas, "again")), slow.gate.clone());
    tokio::task::spawn_blocking(move || gate.wait_for(2)).await.unwrap();
    slow.gate.open();
    assert_eq!(again.await.unwrap().unwrap().files, 1);
    assert!(!slow.world.path("cancelled").exists());
}

#[tokio::test]
async fn errors_are_typed_and_policy_is_a_value() {
    let slow = Slow::new("GET");
    let events = Arc::new(Mutex::new(Vec::new()));
    let seen = events.clone();
    let strict = slow
        .builder()
        .policy("sources.allow = []".parse().unwrap())
        .on_event(move |event| seen.lock().unwrap().push(event));
    for (builder, kind) in
        [(strict, ErrorKind::Refused), (slow.builder().offline(true), ErrorKind::Offline)]
    {
        let error = slow.get(&builder.build().unwrap(), "out").await.unwrap_err();
        assert_eq!((error.kind(), error.help().is_some()), (kind, true), "{error}");
    }
    assert!(slow.server.requests().is_empty() && events.lock().unwrap().is_empty());
}

/// Checked by the compiler: these futures can be spawned.
const _: fn(&Cas, &cas::Project, &Source) = |cas, project, source| {
    fn is_send(_: impl Send) {}
    is_send(cas.probe(source));
    is_send(cas.sync(project, cas::SyncOptions::new()));
    is_send(cas.status(project));
    is_send(cas.status_exact(project));
    is_send(cas.outdated(project));
    is_send(cas.add(project, "./x", None, cas::SyncOptions::new()));
    is_send(cas.remove(project, ["x"], cas::SyncOptions::new()));
    is_send(cas.modules(Some(project), ["x"], cas::SyncOptions::new()));
    is_send(cas.bundle(project, &cas::ExportOptions::new()));
    is_send(cas.gc_keeping(project, cas::GcOptions::new()));
};
