//! The imports that `cas` serves. Outside WebAssembly, the test host stands in for this module.

pub(crate) mod wire;

pub use crate::bindings::cas::getter::{hash, report, sink};

pub(crate) fn state_dir() -> std::path::PathBuf {
    crate::STATE_DIR.into()
}
