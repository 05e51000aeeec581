//! Native code for a component: cached, or compiled now.
//!
//! The cache is the user's own and lies outside the store, because stores are shared and restored
//! from CI caches, and whoever can write native code is not held by the sandbox.

#![allow(unsafe_code)]

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use wasmtime::component::Component;

use super::engine::ENGINE;
use crate::digest::Digest;
use crate::error::{ErrorKind, Result};
use crate::event::{Event, Events};
use crate::files::{self, Flush};
use crate::{dirs, os};

/// How long compiling may take before the user is told of it.
const SILENCE: Duration = Duration::from_secs(1);

pub(super) fn load(wasm: &[u8], events: &Events) -> Result<Component> {
    let cached = cache_path(wasm);
    if let Some(path) = &cached
        // SAFETY: only this user can write to the directory, and `save` puts only whole files there.
        && let Ok(component) = unsafe { Component::deserialize_file(&ENGINE, path) }
    {
        return Ok(component);
    }
    let component =
        tracing::info_span!("compile").in_scope(|| compile(wasm, events)).map_err(|cause| {
            let cause = cause.root_cause().to_string();
            ErrorKind::Invalid
                .error(format!(
                    "it is not a WebAssembly component: {}",
                    cause.lines().next().unwrap_or_default()
                ))
                .with_help("build it for WASI 0.2, as with `cargo build --target wasm32-wasip2`")
        })?;
    if let Some(Err(error)) = cached.map(|path| save(&component, &path)) {
        tracing::debug!(%error, "the compiled code is not cached");
    }
    Ok(component)
}

fn compile(wasm: &[u8], events: &Events) -> wasmtime::Result<Component> {
    thread::scope(|scope| {
        let (_compiling, ended) = mpsc::channel::<()>();
        // With no thread to spare, it compiles in silence.
        let _ = thread::Builder::new().spawn_scoped(scope, move || {
            if ended.recv_timeout(SILENCE) == Err(RecvTimeoutError::Timeout) {
                events.send(Event::Compiling { bytes: wasm.len() as u64 });
            }
        });
        Component::new(&ENGINE, wasm)
    })
}

/// `None` if there is no directory that only this user can write to.
fn cache_path(wasm: &[u8]) -> Option<PathBuf> {
    let directory = dirs::cache()?.join("code");
    std::fs::create_dir_all(directory.parent()?).ok()?;
    let is_private = os::make_private_dir(&files::canonical(&directory));

    let mut engine = DefaultHasher::new();
    ENGINE.precompile_compatibility_hash().hash(&mut engine);
    is_private
        .then(|| directory.join(format!("{}-{:016x}", Digest::of(wasm).hex(), engine.finish())))
}

/// Synced before it is named, since nothing could tell torn code from whole.
fn save(component: &Component, path: &Path) -> Result<()> {
    let code = component.serialize().map_err(|cause| ErrorKind::Other.error(cause))?;
    files::publish(path, &code, Flush::Now)
}
