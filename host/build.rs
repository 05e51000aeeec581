//! Compiles the built-in getters to native code, so that the first run on a fresh machine is as
//! fast as any other.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs};

#[path = "src/sandbox/config.rs"]
mod config;

/// x86-64-v3, which servers have had since 2015. An older CPU compiles the getters on first use.
const X86_FEATURES: &[&str] = &[
    "has_sse3",
    "has_ssse3",
    "has_sse41",
    "has_sse42",
    "has_popcnt",
    "has_avx",
    "has_avx2",
    "has_bmi1",
    "has_bmi2",
    "has_lzcnt",
];

fn main() -> wasmtime::Result<()> {
    println!("cargo::rerun-if-changed=builtin");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    // A check runs nothing, and so needs no code.
    let engine = if cfg!(clippy) { None } else { engine(&env::var("TARGET")?).ok() };
    for entry in fs::read_dir("builtin")? {
        let wasm = entry?.path();
        if wasm.extension().is_some_and(|extension| extension == "wasm") {
            let code = out.join(wasm.file_name().unwrap_or_default()).with_extension("cwasm");
            match &engine {
                Some(engine) => compile(engine, &wasm, &code)?,
                // Without the feature `cross`, Cranelift knows this machine's processor only.
                None => fs::write(code, [])?,
            }
        }
    }
    Ok(())
}

fn engine(target: &str) -> wasmtime::Result<wasmtime::Engine> {
    let mut config = config::config(target.contains("windows"));
    config.target(target)?;
    for feature in X86_FEATURES.iter().filter(|_| target.starts_with("x86_64")) {
        // SAFETY: wasmtime refuses to load code that needs a feature which the CPU lacks.
        #[allow(unsafe_code)]
        unsafe {
            config.cranelift_flag_enable(feature);
        }
    }
    wasmtime::Engine::new(&config)
}

/// Skips a getter if neither it nor this script, with wasmtime in it, has changed.
fn compile(engine: &wasmtime::Engine, wasm: &Path, code: &Path) -> wasmtime::Result<()> {
    let wasm = fs::read(wasm)?;
    let mut hasher = DefaultHasher::new();
    (&wasm, env::current_exe()?.metadata()?.modified()?).hash(&mut hasher);
    let (stamp, stamp_file) = (hasher.finish().to_le_bytes(), code.with_extension("stamp"));
    if !fs::read(&stamp_file).is_ok_and(|last| last == stamp) {
        fs::write(code, engine.precompile_component(&wasm)?)?;
        fs::write(stamp_file, stamp)?;
    }
    Ok(())
}
