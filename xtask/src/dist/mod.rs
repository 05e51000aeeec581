//! The archives that users download.

mod notices;
pub mod target;

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use cas_testkit::getters::workspace;

use self::target::{System, Target};
use crate::tools::{self, Registry::Debian};
use crate::{cargo, output, run, target_dir};

const CHECKSUMS: &str = "SHA256SUMS";

/// Each shell, and the name that it looks for.
const COMPLETIONS: [(&str, &str); 4] =
    [("bash", "cas.bash"), ("fish", "cas.fish"), ("powershell", "_cas.ps1"), ("zsh", "_cas")];

/// Packs the named targets. With none it packs all that this system can link, and names the others.
pub fn dist(names: &[&str]) -> Result<()> {
    let named = names.iter().map(|name| Target::named(name)).collect::<Result<Vec<_>>>()?;
    let out = target_dir().join("dist");
    for target in if named.is_empty() { &Target::ALL[..] } else { &named } {
        match target.obstacle() {
            None => pack(*target, &out)?,
            Some(why) => {
                let advice = format!("cannot link {target}: {why}");
                ensure!(named.is_empty(), advice);
                println!("{advice}");
            }
        }
    }
    write_checksums(&out)
}

fn pack(target: Target, out: &Path) -> Result<()> {
    let binary = target.build("shipped")?;
    let (name, scratch) =
        (format!("cas-{}-{target}", env!("CARGO_PKG_VERSION")), tempfile::tempdir()?);
    let folder = scratch.path().join(&name);
    write_manual(&folder)?;
    fs::copy(&binary, folder.join(target.program()))?;
    for file in ["README.md", "LICENSE-APACHE", "LICENSE-MIT"] {
        fs::copy(workspace().join(file), folder.join(file))?;
    }
    fs::write(folder.join("THIRD-PARTY.txt"), notices::of(target)?)?;

    let (mut packer, ending) = match target.system {
        System::Windows => {
            let mut zip = Command::new("zip");
            zip.env("PATH", tools::provide(&[("zip", Debian, "zip")])?).arg("-9qrX");
            (zip, "zip")
        }
        System::Linux | System::MacOs => {
            let mut tar = Command::new("tar");
            // Or else macOS would add a `._` file for each extended attribute.
            tar.env("COPYFILE_DISABLE", "1").args(["--owner=root:0", "--group=root:0", "-czf"]);
            (tar, "tar.gz")
        }
    };
    let archive = format!("{name}.{ending}");
    run(packer.current_dir(&scratch).args([&archive, &name]))?;
    fs::create_dir_all(out)?;
    let packed = fs::copy(scratch.path().join(&archive), out.join(&archive))?;
    let megabytes = |bytes| bytes as f64 / 1e6;
    let unpacked = binary.metadata()?.len();
    println!(
        "{archive}: {:.1} MB, with a binary of {:.1} MB",
        megabytes(packed),
        megabytes(unpacked)
    );
    Ok(())
}

/// A build for this machine writes the man pages and completions, since the target's may not run here.
fn write_manual(folder: &Path) -> Result<()> {
    let cas = || {
        let mut command = cargo();
        command.args(["run", "--quiet", "--locked", "--"]);
        command
    };
    let [pages, completions] = ["man", "completions"].map(|name| folder.join(name));
    [&pages, &completions].into_iter().try_for_each(fs::create_dir_all)?;
    run(cas().arg("manual").arg(pages))?;
    for (shell, name) in COMPLETIONS {
        fs::write(completions.join(name), output(cas().args(["completions", shell]))?)?;
    }
    Ok(())
}

/// It lists archives that were copied here from another system too.
fn write_checksums(out: &Path) -> Result<()> {
    let entries = fs::read_dir(out).context("no archive was made")?;
    let mut archives: Vec<_> = entries.flatten().map(|entry| entry.file_name()).collect();
    archives.retain(|name| name.as_encoded_bytes().starts_with(b"cas-"));
    archives.sort();
    let mut hasher = Command::new(if cfg!(target_os = "macos") { "shasum" } else { "sha256sum" });
    if cfg!(target_os = "macos") {
        hasher.args(["-a", "256"]);
    }
    Ok(fs::write(out.join(CHECKSUMS), output(hasher.current_dir(out).args(archives))?)?)
}
