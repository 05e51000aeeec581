//! The engine's settings. The build script shares them, since compiled code must match.

pub(crate) fn config() -> wasmtime::Config {
    let mut config = wasmtime::Config::new();
    config.epoch_interruption(true);
    // Nothing unwinds or is debugged through guest frames, and registering the tables takes time.
    config.native_unwind_info(false).generate_address_map(false);
    config
}
