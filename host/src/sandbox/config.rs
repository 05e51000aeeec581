//! The engine's settings. The build script shares them, since compiled code must match.

pub(crate) fn config(is_for_windows: bool) -> wasmtime::Config {
    let mut config = wasmtime::Config::new();
    config.epoch_interruption(true);
    // Nothing unwinds or is debugged through guest frames, and registering the tables takes time.
    // Windows demands them all the same.
    config.native_unwind_info(is_for_windows).generate_address_map(false);
    config
}
