//! Where OpenTofu and Terraform keep their configuration and their helpers.

use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::dirs;

/// The tools whose files are read.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::net) enum Whose {
    Both,
    Terraform,
}

/// Each file outranks those before it. Some may not exist.
pub(super) fn configuration(whose: Whose) -> Vec<PathBuf> {
    if let Some(only) = variable("TF_CLI_CONFIG_FILE").or_else(|| variable("TERRAFORM_CONFIG")) {
        return vec![only];
    }
    let of_tofu = |path: Option<PathBuf>| path.filter(|_| whose == Whose::Both);
    let xdg = of_tofu(variable("XDG_CONFIG_HOME").map(|base| base.join("opentofu")));
    let main = [
        xdg.as_ref().map(|xdg| xdg.join("tofurc")),
        own(".terraformrc", "terraform.rc"),
        of_tofu(own(".tofurc", "tofu.rc")),
    ];
    let directories = [xdg, own(".terraform.d", "terraform.d")].into_iter().flatten();
    let further = directories.flat_map(|directory| {
        list(&directory, |name| name.ends_with(".tfrc") || name.ends_with(".tfrc.json"))
    });
    main.into_iter().flatten().chain(further).collect()
}

/// The newest `terraform-credentials-NAME`, whose file may end in a version as `_v1.2.3`.
pub(in crate::net) fn helper_program(name: &str) -> Option<PathBuf> {
    let stem = format!("terraform-credentials-{name}");
    let version = |file: &str| -> Option<Vec<u64>> {
        let file = file.strip_suffix(env::consts::EXE_SUFFIX).unwrap_or(file);
        match file.strip_prefix(&stem)? {
            "" => Some(Vec::new()),
            rest => {
                let numbers = rest.strip_prefix("_v")?.split(['.', '_', '-']);
                Some(numbers.map_while(|number| number.parse().ok()).collect())
            }
        }
    };
    let homes = [
        own(".terraform.d", "terraform.d"),
        variable("XDG_DATA_HOME").map(|base| base.join("opentofu")),
    ];
    let plugins = homes.into_iter().flatten().map(|home| home.join("plugins"));
    plugins
        .flat_map(|plugins| [plugins.join(platform()), plugins])
        .flat_map(|directory| list(&directory, |file| version(file).is_some()))
        .max_by_key(|path| version(path.file_name()?.to_str()?))
}

/// This machine, as Go names it.
fn platform() -> String {
    let system = match env::consts::OS {
        "macos" => "darwin",
        other => other,
    };
    let processor = match env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        "x86" => "386",
        other => other,
    };
    format!("{system}_{processor}")
}

/// In the order of their names.
fn list(directory: &Path, is_wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    let wanted = entries.filter(|entry| entry.file_name().to_str().is_some_and(&is_wanted));
    let mut paths: Vec<_> = wanted.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

fn own(in_home: &str, on_windows: &str) -> Option<PathBuf> {
    Some(if cfg!(windows) {
        dirs::roaming()?.join(on_windows)
    } else {
        dirs::home()?.join(in_home)
    })
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}
