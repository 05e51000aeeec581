//! A new getter's directory. It carries the WIT package and, for Rust, the SDK, which no registry has.

use std::path::Path;

use super::manifest::check_word;
use crate::error::{ErrorKind, Result};
use crate::files::{self, Flush};

/// A language that a new getter can be written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Language {
    /// Built with Cargo.
    Rust,
    /// Built with componentize-py.
    Python,
    /// Built with jco.
    JavaScript,
    /// Built with clang and jco.
    C,
}

/// Each file's path and text.
type Files = &'static [(&'static str, &'static str)];

/// The files of a directory in `template`, for the directory `$to`.
macro_rules! files {
    ($from:literal => $to:literal: $($file:literal)+) => {
        &[$((concat!($to, $file), include_str!(concat!("../../template/", $from, $file)))),+]
    };
}

const GETTER_WIT: &str = include_str!("../../wit/getter.wit");

/// Written as they are.
const CRATES: &[Files] = &[
    &[
        ("archive/Cargo.toml", include_str!("../../template/archive.toml")),
        ("sdk/Cargo.toml", include_str!("../../template/sdk.toml")),
        ("sdk/wit/getter.wit", GETTER_WIT),
        ("sdk/wit/extras/extras.wit", include_str!("../../wit/extras/extras.wit")),
    ],
    files!("sdk/" => "sdk/src/":
        "batch.rs" "chunks.rs" "error.rs" "host/mod.rs" "host/wire.rs" "http.rs" "lib.rs" "pipe.rs"
        "sink.rs" "source.rs" "sparse.rs" "testing/call.rs" "testing/imports.rs" "testing/mod.rs"
        "testing/outcome.rs" "testing/wire.rs" "url.rs"
    ),
    files!("archive/" => "archive/src/":
        "checksum.rs" "compression.rs" "download.rs" "entries.rs" "format.rs" "lib.rs" "limits.rs"
        "member.rs" "sparse.rs" "sums.rs" "tar.rs" "tee.rs" "unpack.rs" "watched.rs" "zip.rs"
    ),
];

/// JavaScript's `fetch` brings its own imports.
const PLAIN_WIT: &[Files] = &[&[("wit/getter.wit", GETTER_WIT)]];

const WIT_WITH_HTTP: &[Files] = &[
    &[("wit/deps/getter.wit", GETTER_WIT)],
    files!("wit/" => "wit/": "world.wit" "deps/http.wit" "deps/io.wit"),
];

impl Language {
    /// The files that are copied, and those whose placeholders are filled in.
    fn files(self) -> (&'static [Files], &'static [Files]) {
        match self {
            Self::Rust => (
                CRATES,
                &[
                    &[
                        (".gitignore", "/target\n"),
                        ("Cargo.toml", include_str!("../../template/rust/manifest.toml")),
                    ],
                    files!("rust/" => "": "README.md" "src/lib.rs" "tests/getter.rs"),
                ],
            ),
            Self::Python => (
                WIT_WITH_HTTP,
                &[
                    &[(".gitignore", "__pycache__\n/bindings\n/NAME.wasm\n")],
                    files!("python/" => "": "Makefile" "README.md" "app.py" "test_app.py" "web.py"),
                ],
            ),
            Self::JavaScript => (
                PLAIN_WIT,
                &[
                    &[(".gitignore", "/node_modules\n/NAME.wasm\n")],
                    files!("js/" => "": "README.md" "getter.js" "getter.test.js" "package.json"),
                ],
            ),
            Self::C => (
                WIT_WITH_HTTP,
                &[
                    &[(".gitignore", "/build\n/NAME.wasm\n")],
                    files!("c/" => "": "Makefile" "README.md" "cas.c" "cas.h" "getter.c" "test.c"),
                ],
            ),
        }
    }
}

/// Writes a Rust getter into a new or empty directory, whose name it takes.
pub fn new_getter(directory: impl AsRef<Path>) -> Result<()> {
    new_getter_in(directory, Language::Rust)
}

/// As [`new_getter`], in any language.
pub fn new_getter_in(directory: impl AsRef<Path>, language: Language) -> Result<()> {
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

    let library = format!("cas_getter_{}", name.replace('-', "_"));
    let component = format!("target/wasm32-wasip2/release/{library}.wasm");
    let placeholders = [
        ("NAME", &*name),
        ("COMPONENT", &component),
        ("LIBRARY", &library),
        ("SDK_VERSION", env!("CARGO_PKG_VERSION")),
        ("RUST_VERSION", env!("CARGO_PKG_RUST_VERSION")),
        ("LICENSE", env!("CARGO_PKG_LICENSE")),
    ];
    let write =
        |path, text: &str| files::publish(&directory.join(path), text.as_bytes(), Flush::Now);
    let (copied, own) = language.files();
    copied.iter().copied().flatten().try_for_each(|(path, text)| write(path, text))?;
    own.iter().copied().flatten().try_for_each(|(path, text)| {
        let fill =
            |text: String, (placeholder, value): &(&str, &str)| text.replace(placeholder, value);
        write(path, &placeholders.iter().fold(text.to_string(), fill))
    })
}
