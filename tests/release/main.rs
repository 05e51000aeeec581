//! All that version 0.1.0 offered or wrote still works.
//!
//! That version wrote what is in `fixtures/`, and the tables here describe it. Never make them anew,
//! and never change one to let a test pass.

mod commands;
mod exit_codes;
mod getter;
mod json;
mod library;
mod records;
mod remote_cache;
mod store;

use std::path::{Path, PathBuf};

use cas_testkit::{Outcome, World};

fn world() -> World {
    World::new(env!("CARGO_BIN_EXE_cas"))
}

/// A path beneath `fixtures/`.
fn fixture(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/release/fixtures").join(path)
}

/// Copies a file or a directory into a world. The copy has today's date.
fn copy(world: &World, from: impl AsRef<Path>, to: &str) {
    std::fs::create_dir_all(world.path(to).parent().unwrap()).unwrap();
    Outcome::of(world.command("cp").arg("-R").arg(from.as_ref()).arg(to)).success();
}

/// The component that was compiled against `cas:getter@0.1.0`.
fn frozen_getter() -> PathBuf {
    let files = fixture("getters").read_dir().unwrap().map(|entry| entry.unwrap().path());
    files.into_iter().find(|path| path.extension().is_some_and(|end| end == "wasm")).unwrap()
}
