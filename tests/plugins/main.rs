//! Other people's getters: adding and checking them, and how the sandbox and policy hold them in.

mod addresses;
mod check;
mod floods;
mod interop;
mod manage;
mod new;
mod policy;
mod project;
mod public;
mod restricted;
mod sandbox;
mod terminal;
mod trust;
mod withheld;

use std::path::Path;
use std::sync::Once;

use cas_testkit::{Node, Outcome, Reply, Request, Server, Snapshot, World};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

const CAS: &str = env!("CARGO_BIN_EXE_cas");

/// Built from `tests/getters/rogue`, which explains its addresses.
const ROGUE: &[u8] = include_bytes!("../getters/rogue.wasm");

/// Found nowhere but where a test puts it.
const SECRET: &str = "hunter2-91c4";

/// A world with `rogue.wasm` in it. All share one cache of compiled code.
fn world() -> World {
    static COMPILED: Once = Once::new();
    let new = || {
        let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("plugins");
        let world = World::new(CAS).with_env("XDG_CACHE_HOME", cache);
        world.write("rogue.wasm", ROGUE);
        world
    };
    COMPILED.call_once(|| _ = add(&new(), "rogue.wasm").success());
    new()
}

/// A world in which the rogue getter has all that it asks for.
fn with_rogue() -> World {
    let world = world();
    add(&world, "rogue.wasm").success();
    world
}

fn add(world: &World, file: &str) -> Outcome {
    world.run(["plugin", "add", file])
}

/// The rogue getter under another name and scheme.
fn disguised(name: &str, scheme: &str) -> Vec<u8> {
    let identity = |name, scheme| format!("{:32}", format!("identity: {name} {scheme}"));
    let (old, new) = (identity("rogue", "rogue"), identity(name, scheme));
    let at = ROGUE.windows(old.len()).position(|bytes| bytes == old.as_bytes()).unwrap();
    [&ROGUE[..at], new.as_bytes(), &ROGUE[at + old.len()..]].concat()
}

fn digest(wasm: &[u8]) -> String {
    format!("blake3:{}", blake3::hash(wasm))
}

/// The address of a trick whose source has no origin.
fn trick(name: &str, arguments: &[(&str, &str)]) -> String {
    let pair = |(key, value): &(&str, &str)| {
        format!("{key}={}", utf8_percent_encode(value, NON_ALPHANUMERIC))
    };
    let query = arguments.iter().map(pair).collect::<Vec<_>>().join("&");
    format!("rogue:///{name}?{query}").trim_end_matches('?').into()
}

/// The address of a trick whose source's origin is `server`.
fn trick_at(server: &Server, name: &str, arguments: &[(&str, &str)]) -> String {
    trick(name, arguments).replace("rogue://", &format!("rogue::{}", server.url("")))
}

/// The same server on an origin that the rogue getter's manifest lists.
fn listed(server: &Server, path: &str) -> String {
    format!("http://localhost:{}{path}", server.port())
}

fn file(_: &Request) -> Reply {
    Reply::ok("the content").header("ETag", "\"1\"")
}

/// Makes `rules` the policy of every later command.
fn set_policy(world: &mut World, rules: &str) {
    let file = world.write("policy.toml", rules);
    world.set_env("CAS_POLICY", file);
}

/// Fetches `source` over a filled target, and asserts that this fails and changes nothing.
#[track_caller]
fn stopped(world: &World, source: &str, code: i32, message: &str) {
    let content = || {
        let Snapshot(mut store) = world.snapshot("store");
        // Probes and locks are made before a fetch, and a state directory is the getter's own.
        store.retain(|path, node| {
            *node != Node::EmptyDirectory
                && !["probes", "locks", "plugins"].iter().any(|area| path.starts_with(area))
        });
        [Snapshot(store), world.snapshot("out")]
    };
    world.write("good/kept", "kept");
    world.get("./good", "out").success();
    let before = content();
    world.get(source, "out").failure(code).stderr_has(message).never_says(SECRET);
    content().iter().zip(&before).for_each(|(after, before)| after.assert_eq(before));
}
