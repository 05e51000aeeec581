//! What the fuzz targets share. `host/` has those for the host's parsers, and `getters/` those for
//! the getters'. Each is one libFuzzer program, in which `FUZZ_TARGET` chooses the target.

use std::env;
use std::path::Path;
use std::sync::OnceLock;

/// One parser under test.
pub struct Target {
    /// Its name in `cargo xtask fuzz`.
    pub name: &'static str,
    /// Makes inputs that the parser accepts.
    pub seeds: fn() -> Vec<Vec<u8>>,
    /// Says whether the parser accepts an input, and panics if a property does not hold.
    pub check: fn(&[u8]) -> bool,
}

static CHOSEN: OnceLock<&Target> = OnceLock::new();

/// Chooses the target, and writes its seeds to the directory `FUZZ_SEEDS` if that is set.
pub fn start(targets: &'static [Target]) {
    let name = env::var("FUZZ_TARGET").expect("FUZZ_TARGET names a target");
    let target = targets.iter().find(|target| target.name == name).expect("the target exists");
    CHOSEN.get_or_init(|| target);
    let Some(directory) = env::var_os("FUZZ_SEEDS") else { return };
    for (index, seed) in (target.seeds)().iter().enumerate() {
        // From seeds that are turned away, a run would prove little.
        assert!((target.check)(seed), "seed {index} is not accepted: {}", seed.escape_ascii());
        cas_testkit::write(Path::new(&directory).join(format!("seed-{index}")), seed);
    }
}

/// Gives one input to the chosen target.
pub fn check(input: &[u8]) {
    (CHOSEN.get().expect("`start` came first").check)(input);
}

/// Splits an input into parts, each a kind, a 16-bit length and a body. A target adds the checksums
/// and compression that a mutation would never get right.
pub fn parts(mut input: &[u8]) -> impl Iterator<Item = (u8, &[u8])> {
    std::iter::from_fn(move || {
        let (&[kind, low, high], rest) = input.split_first_chunk()?;
        let body;
        (body, input) = rest.split_at(rest.len().min(u16::from_le_bytes([low, high]).into()));
        Some((kind, body))
    })
}

/// One part, as [`parts`] reads it.
pub fn part(kind: u8, body: &[u8]) -> Vec<u8> {
    let length = u16::try_from(body.len()).expect("seeds are small");
    [&[kind][..], &length.to_le_bytes(), body].concat()
}

/// Panics if a path could leave its tree or reach into `.git`.
pub fn assert_safe(path: &[u8]) {
    let is_unsafe =
        |name: &[u8]| matches!(name, b"" | b"." | b"..") || name.eq_ignore_ascii_case(b".git");
    assert!(!path.split(|&byte| byte == b'/').any(is_unsafe), "unsafe: {}", path.escape_ascii());
}
