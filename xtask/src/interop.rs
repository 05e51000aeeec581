//! The tests that need real servers and peers.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::plugins::TARGET;
use crate::tools::Registry::{CondaForge, Debian, Npm, PyPi};
use crate::tools::{self, Tool};
use crate::{cargo, output, run};

const TOOLS: &[Tool] = &[
    ("7z", Debian, "p7zip-full"),
    ("bzip2", Debian, "bzip2"),
    ("clang", Debian, "clang"),
    ("curl", Debian, "curl"),
    ("docker-registry", Debian, "docker-registry"),
    ("git-lfs", Debian, "git-lfs"),
    ("htpasswd", Debian, "apache2-utils"),
    ("jq", Debian, "jq"),
    ("lowntfs-3g", Debian, "ntfs-3g"),
    ("make", Debian, "make"),
    ("microsocks", Debian, "microsocks"),
    ("mkfs.ext4", Debian, "e2fsprogs"),
    ("nginx", Debian, "nginx"),
    ("openssl", Debian, "openssl"),
    ("pigz", Debian, "pigz"),
    ("ssh", Debian, "openssh-client"),
    ("sshd", Debian, "openssh-server"),
    ("tinyproxy", Debian, "tinyproxy-bin"),
    ("unzip", Debian, "unzip"),
    ("wasm-ld", Debian, "lld"),
    ("xfs_io", Debian, "xfsprogs"),
    ("xz", Debian, "xz-utils"),
    ("zip", Debian, "zip"),
    ("zstd", Debian, "zstd"),
    ("terragrunt", CondaForge, "terragrunt"),
    ("helm", CondaForge, "kubernetes-helm"),
    ("oras", CondaForge, "oras"),
    ("terraform", CondaForge, "terraform"),
    ("tofu", CondaForge, "opentofu>=1.10"),
    ("weed", CondaForge, "seaweedfs"),
    ("rclone", CondaForge, "rclone"),
    ("gcp-storage-emulator", PyPi, "gcp-storage-emulator"),
    ("componentize-py", PyPi, "componentize-py==0.25.*"),
    ("jco", Npm, "@bytecodealliance/jco@1.42"),
];

/// Runs every ignored test in a module named `interop`. `options` go to `cargo test`.
pub fn test(options: &[&str]) -> Result<()> {
    let path = tools::provide(TOOLS)?;
    prepare_template()?;
    if !Path::new("/usr/lib/wasm32-wasi/libc.a").exists() {
        ["libclang-rt-dev-wasm32", "wasi-libc"].into_iter().try_for_each(tools::install_debian)?;
    }
    let mut cargo = cargo();
    cargo.args(["test", "--no-fail-fast"]).args(options).args(["--", "--ignored", "interop"]);
    run(cargo.env("PATH", path))
}

/// Tests build the Rust getter that `cas plugin new` writes, and do so offline.
fn prepare_template() -> Result<()> {
    let mut rustc = Command::new("rustc");
    let printed = output(rustc.args(["--print", "target-libdir", "--target", TARGET]))?;
    if !Path::new(printed.trim_end()).is_dir() {
        run(Command::new("rustup").args(["target", "add", TARGET]))
            .with_context(|| format!("install Rust's {TARGET} target, and run this again"))?;
    }
    run(cargo().args(["fetch", "--locked"]))
}
