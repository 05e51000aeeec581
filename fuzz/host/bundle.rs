//! Bundles: one that is refused adds nothing to the store, and one that is taken leaves a sound
//! store whose export holds the same.

use std::fs;
use std::sync::LazyLock;

use cas::Cas;
use cas_fuzz::{Target, part, parts};
use tempfile::TempDir;
use tokio::runtime::{self, Runtime};

use crate::tree::{file, listing};

pub const TARGET: Target = Target { name: "bundle", seeds, check };

/// A part that goes into the stream as it is. Any other is a section with that tag.
const RAW: u8 = b'r';

/// An input that starts so is the whole file.
const MAGIC: &[u8] = b"cas bundle ";

struct Machine {
    directory: TempDir,
    cas: Cas,
    runtime: Runtime,
}

static MACHINE: LazyLock<Machine> = LazyLock::new(|| {
    let directory = TempDir::new().unwrap();
    let path = |name| directory.path().join(name);
    fs::write(path("config"), "").unwrap();
    let builder = Cas::builder().store(path("store")).state_dir(path("state"));
    let cas = builder.config_file(path("config")).trust_keys(true).build().unwrap();
    let runtime = runtime::Builder::new_current_thread().enable_all().build().unwrap();
    Machine { directory, cas, runtime }
});

fn seeds() -> Vec<Vec<u8>> {
    let tree = listing(&[file("a", b'f', b"one"), file("b", b'x', b"one"), file("c", b'f', b"2")]);
    let key = format!(r#"{{"listing":"blake3:{}","remotes":["git://h/r"]}}"#, blake3::hash(&tree));
    let sections = [
        part(b't', &tree),
        part(b't', &listing(&[b"link\0la\0".into()])),
        part(b'b', b"one"),
        part(b'b', b"2"),
        part(b'k', key.as_bytes()),
        part(b'p', br#"{"at":1000,"revision":"1","stable":true,"redirect":{"address":"./a"}}"#),
    ];
    vec![sections[1].clone(), sections.concat(), assemble(&sections.concat())]
}

/// A bundle whose names, lengths and checksum are right.
fn assemble(input: &[u8]) -> Vec<u8> {
    let head = |tag, name: blake3::Hash, length: usize| {
        [&[tag][..], name.as_bytes(), &(length as u64).to_le_bytes()].concat()
    };
    let (mut stream, mut hasher) = (Vec::new(), blake3::Hasher::new());
    for (tag, body) in parts(input) {
        let head = if tag == RAW { Vec::new() } else { head(tag, blake3::hash(body), body.len()) };
        hasher.update(&head).update(if tag == b'b' { b"" } else { body });
        stream.extend(head.iter().chain(body));
    }
    stream.extend(head(b'e', hasher.finalize(), 0));
    [MAGIC, b"1\n", &zstd::bulk::compress(&stream, 1).unwrap()].concat()
}

fn check(input: &[u8]) -> bool {
    let Machine { directory, cas, runtime } = &*MACHINE;
    let (bundle, store) = (directory.path().join("bundle"), directory.path().join("store"));
    fs::write(&bundle, if input.starts_with(MAGIC) { input.into() } else { assemble(input) })
        .unwrap();
    runtime.block_on(async {
        let Ok(taken) = cas.import(&bundle).await else {
            let info = cas.store_info().await.unwrap();
            assert_eq!([info.trees, info.blobs, info.keys, info.probes], [0; 4]);
            return false;
        };
        assert_eq!(cas.verify().await.unwrap().damage, []);
        cas.export_all(&bundle).await.unwrap();
        fs::remove_dir_all(&store).unwrap();
        let again = cas.import(&bundle).await.unwrap();
        fs::remove_dir_all(&store).unwrap();
        assert_eq!(format!("{taken:?}"), format!("{again:?}"));
        true
    })
}
