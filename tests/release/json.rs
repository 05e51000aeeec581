//! The keys in JSON output, with the types of their values.

use std::collections::BTreeSet;
use std::fs;

use cas_testkit::{Reply, Server, World};
use serde_json::Value;

use crate::{fixture, frozen_getter, world};

/// The keys whose values are fixed words, on which scripts depend too.
const WORDS: [&str; 6] = ["cache", "decision", "getter", "kind", "rule", "status"];

/// Runs commands, and keeps a line such as `get: .files is a number` for each value printed.
struct Transcript {
    world: World,
    facts: BTreeSet<String>,
}

impl Transcript {
    #[track_caller]
    fn run(&mut self, code: i32, command: &str, arguments: &[&str]) {
        let words = command.split(' ').chain(arguments.iter().copied()).chain(["--json"]);
        for line in self.world.run(words).failure(code).json_lines() {
            self.note(&format!("{command}: "), &line);
        }
    }

    fn note(&mut self, path: &str, value: &Value) {
        let shape = match value {
            Value::Object(fields) => {
                return fields
                    .iter()
                    .for_each(|(key, value)| self.note(&format!("{path}.{key}"), value));
            }
            Value::Array(items) => {
                items.iter().for_each(|item| self.note(&format!("{path}[]"), item));
                "a list".into()
            }
            Value::String(_) if WORDS.iter().any(|key| path.ends_with(&format!(".{key}"))) => {
                value.to_string()
            }
            Value::String(text) if text.starts_with("blake3:") => "a digest".into(),
            Value::String(_) => "a string".into(),
            Value::Number(_) => "a number".into(),
            Value::Bool(_) => "a boolean".into(),
            Value::Null => "null".into(),
        };
        self.facts.insert(format!("{path} is {shape}"));
    }

    fn sources(&mut self, server: &Server) {
        let (file, moved) = (server.url("/file"), server.url("/moved/"));
        self.world.write("nothing.toml", "network.allow = []");
        self.run(4, "get", &[&file, "got", "--audit-log=audit", "--policy=nothing.toml"]);
        self.run(0, "get", &[&file, "got", "--audit-log=audit"]);
        self.run(0, "get", &[&file, "got"]);
        self.run(0, "get", &["./source", "local"]);
        self.run(0, "probe", &[&file]);
        self.run(0, "probe", &[&moved]);
        for line in self.world.read("audit").lines() {
            self.note("--audit-log: ", &serde_json::from_str(line).unwrap());
        }
    }

    fn project(&mut self) {
        let manifest = |targets: &[&str]| {
            targets.iter().map(|name| format!("sources.{name} = './source'\n")).collect::<String>()
        };
        self.world.write("cas.toml", manifest(&["changed", "dropped", "missing"]));
        self.run(0, "sync", &[]);
        self.run(0, "update", &[]);
        self.run(0, "store export", &["bundle"]);
        self.world.write("cas.toml", manifest(&["changed", "missing", "unlocked"]));
        fs::remove_file(self.world.path("changed/a")).unwrap();
        fs::remove_dir_all(self.world.path("missing")).unwrap();
        self.run(1, "status", &[]);
        fs::remove_dir_all(self.world.path("home/.local/state")).unwrap();
        self.run(1, "status", &["--store=other-store"]);
    }

    fn store(&mut self) {
        self.run(0, "store info", &[]);
        self.run(0, "store export", &["bundle", "--all"]);
        self.run(0, "store import", &["bundle"]);
        self.run(0, "get", &["./source", "touched"]);
        let blob = |content: &str| {
            let hex = blake3::hash(content.as_bytes()).to_hex();
            self.world.store().join("blobs").join(&hex[..2]).join(&hex[2..])
        };
        fs::remove_file(blob("second")).unwrap();
        fs::remove_file(blob("first")).unwrap();
        fs::write(blob("first"), "FIRST").unwrap();
        self.run(5, "store verify", &[]);
        self.run(0, "store verify", &["--repair"]);
        self.run(0, "store gc", &["--max-size=0"]);
    }

    fn getters(&mut self, server: &Server) {
        let getter = frozen_getter().display().to_string();
        self.run(0, "plugin add", &[&getter]);
        self.run(0, "plugin list", &[]);
        self.run(0, "plugin check", &[&getter, &format!("frozen::{}", server.url("/file"))]);
        self.run(1, "plugin check", &[&getter, &format!("frozen::{}", server.url("/unsteady"))]);
    }
}

#[test]
fn every_key_is_still_printed_with_its_type() {
    let server = Server::http(|request| match request.path() {
        "/file" => Reply::ok("content").header("etag", "\"1\""),
        "/unsteady" => Reply::ok("content").header("etag", &request.method),
        "/moved/" => Reply::status(204).header("x-terraform-get", "../file"),
        _ => Reply::not_found(),
    });
    let mut transcript = Transcript { world: world(), facts: BTreeSet::new() };
    transcript.world.write("source/a", "first");
    transcript.world.write("source/b", "second");
    transcript.sources(&server);
    transcript.project();
    transcript.store();
    transcript.getters(&server);

    let released = fs::read_to_string(fixture("json.txt")).unwrap();
    let lost: Vec<_> = released.lines().filter(|&fact| !transcript.facts.contains(fact)).collect();
    assert!(lost.is_empty(), "no longer true: {lost:#?}\nfound: {:#?}", transcript.facts);
}
