//! The lock file: what is written of one that was read reads back equal, and an error steers no
//! terminal.

use std::fs;
use std::sync::LazyLock;

use cas_fuzz::Target;
use tempfile::TempDir;

pub const TARGET: Target = Target { name: "lock", seeds, check };

static DIRECTORY: LazyLock<TempDir> = LazyLock::new(|| TempDir::new().unwrap());

fn seeds() -> Vec<Vec<u8>> {
    let digest = format!("'blake3:{}'", blake3::hash(b""));
    let target = |name: &str| {
        format!(
            "[targets.{name}]\nsource = 'git::https://h/r.git'\ngetter = 'git'\ntree = {digest}\n"
        )
    };
    let pinned = format!("revision = \"\\\"1\\\"\"\nsource-digest = {digest}\n");
    let via = "[[targets.a.via]]\nat = 'lib'\nsource = './x'\ngetter = 'file'\nrevision = '1'\n";
    let bodies = [
        String::new(),
        target("a") + &pinned + via,
        target("'./v/../b/'") + &target("\"e\\u0301\""),
    ];
    bodies.map(|body| format!("version = 1\n{body}").into()).into()
}

fn check(input: &[u8]) -> bool {
    let path = DIRECTORY.path().join("cas.lock");
    fs::write(&path, input).unwrap();
    match cas::fuzzing::rewrite_lock(&path) {
        Ok(first) => {
            let again = cas::fuzzing::rewrite_lock(&path).expect("what was written can be read");
            assert_eq!(first, again);
            true
        }
        Err(error) => {
            assert!(
                !error.to_string().contains(|c: char| c.is_control() && c != '\n'),
                "{error:?}"
            );
            false
        }
    }
}
