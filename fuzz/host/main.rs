//! Fuzz targets for the host's parsers.

#![no_main]

mod address;
mod bundle;
mod lock;
mod tree;

const TARGETS: &[cas_fuzz::Target] = &[address::TARGET, bundle::TARGET, lock::TARGET, tree::TARGET];

libfuzzer_sys::fuzz_target!(init: cas_fuzz::start(TARGETS), |input: &[u8]| cas_fuzz::check(input));
