//! Fuzz targets for the getters' parsers. They are compiled from the getters' own files, against an
//! SDK that plays the host in memory.

#![no_main]

mod archives;
mod checksums;
mod packs;
mod pkt_lines;

// The git getter is no library. These are its modules, of which the targets use a part.
#[allow(dead_code)]
#[path = "../../plugins/git/src/remote/advertisement.rs"]
mod advertisement;
#[allow(dead_code)]
#[path = "../../plugins/git/src/limits.rs"]
mod limits;
#[allow(dead_code)]
#[path = "../../plugins/git/src/pack/mod.rs"]
mod pack;
#[allow(dead_code)]
#[path = "../../plugins/git/src/remote/packet.rs"]
mod packet;
#[allow(dead_code, unused_imports)]
#[path = "../../plugins/git/src/repo/mod.rs"]
mod repo;

use cas_getter::Source;

const TARGETS: &[cas_fuzz::Target] =
    &[archives::TARGET, checksums::TARGET, packs::TARGET, pkt_lines::TARGET];

libfuzzer_sys::fuzz_target!(init: cas_fuzz::start(TARGETS), |input: &[u8]| cas_fuzz::check(input));

/// A source with limits that keep one input quick.
fn source(url: &str) -> Source {
    let limits = [("max-bytes", cas_getter::memory::MAX_BYTES), ("max-files", 1000)];
    let settings = limits.map(|(name, value)| (name.into(), value.to_string())).into();
    Source { url: url.into(), settings }
}
