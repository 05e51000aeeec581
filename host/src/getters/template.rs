//! A new getter's directory. It carries the SDK and the WIT package, which no registry has.

use std::path::Path;

use super::manifest::check_word;
use crate::error::{ErrorKind, Result};
use crate::files::{self, Flush};

macro_rules! sdk {
    ($($file:literal),+) => {
        [
            ("sdk/Cargo.toml", include_str!("../../template/sdk.toml")),
            ("sdk/wit/getter.wit", include_str!("../../wit/getter.wit")),
            ("sdk/wit/extras/extras.wit", include_str!("../../wit/extras/extras.wit")),
            $((concat!("sdk/src/", $file), include_str!(concat!("../../template/sdk/", $file)))),+
        ]
    };
}

/// Written as they are.
const SDK: &[(&str, &str)] = &sdk!(
    "batch.rs",
    "chunks.rs",
    "error.rs",
    "http.rs",
    "lib.rs",
    "pipe.rs",
    "sink.rs",
    "source.rs",
    "sparse.rs",
    "url.rs"
);

/// Written with their placeholders filled in.
const OWN: &[(&str, &str)] = &[
    (".gitignore", "/target\n"),
    ("Cargo.toml", include_str!("../../template/getter.toml")),
    ("README.md", include_str!("../../template/getter.md")),
    ("src/lib.rs", include_str!("../../template/getter.rs")),
];

/// Writes a Rust getter into a new or empty directory, whose name it takes.
pub fn new_getter(directory: impl AsRef<Path>) -> Result<()> {
    let directory = directory.as_ref();
    let whole = files::canonical(directory);
    let name = whole.file_name().unwrap_or_default().to_string_lossy();
    check_word("name", &name, "-").map_err(|error| {
        error.with_help("the getter takes its directory's name: choose another")
    })?;
    fs_err::create_dir_all(directory)?;
    if fs_err::read_dir(directory)?.next().is_some() {
        let error = ErrorKind::Conflict.error(format!("{} is not empty", directory.display()));
        return Err(error.with_help("choose a new or empty directory"));
    }

    let component =
        format!("target/wasm32-wasip2/release/cas_getter_{}.wasm", name.replace('-', "_"));
    let placeholders = [
        ("NAME", &*name),
        ("COMPONENT", &component),
        ("SDK_VERSION", env!("CARGO_PKG_VERSION")),
        ("RUST_VERSION", env!("CARGO_PKG_RUST_VERSION")),
        ("LICENSE", env!("CARGO_PKG_LICENSE")),
    ];
    let write =
        |path, text: &str| files::publish(&directory.join(path), text.as_bytes(), Flush::Now);
    SDK.iter().try_for_each(|(path, text)| write(path, text))?;
    OWN.iter().try_for_each(|(path, text)| {
        let fill =
            |text: String, (placeholder, value): &(&str, &str)| text.replace(placeholder, value);
        write(path, &placeholders.iter().fold(text.to_string(), fill))
    })
}
