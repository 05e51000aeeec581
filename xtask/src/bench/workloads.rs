//! The trees that are fetched. They are made once, from the Linux sources that Debian packages, and
//! kept in `target/bench/workloads`. Each is a git repository whose work tree is the reference.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use cas_testkit::{Repo, noise, write};

use crate::{output, run, target_dir, tools};

const LINUX_TARBALL: &str = "/usr/src/linux-source-6.1.tar.xz";

/// The module's tags are `v1.0.0` and up.
pub const TAGS: usize = 10;

/// How many tags [`releases`] has, and how many commits [`history`].
pub const RELEASES: usize = 40;
pub const COMMITS: usize = 100;

pub struct Workload {
    pub name: String,
    pub path: PathBuf,
}

pub fn root() -> PathBuf {
    target_dir().join("bench/workloads")
}

impl Workload {
    pub fn commit(&self, name: &str) -> Result<String> {
        Ok(output(cas_testkit::git(&self.path).args(["rev-parse", name]))?.trim().to_owned())
    }
}

/// The size of a typical infrastructure module, with ten releases that each change three files.
pub fn module() -> Result<Workload> {
    module_with("module", TAGS)
}

/// The same with more releases.
pub fn releases() -> Result<Workload> {
    module_with("releases", RELEASES)
}

fn module_with(name: &str, tags: usize) -> Result<Workload> {
    workload(name, |repo| {
        write_configuration(repo);
        let files = lay_out(repo, 108, 30, 7_100)?;
        for tag in 0..tags {
            amend(repo, &files[tag * 3 % files.len()..][..3])?;
            repo.tag(&format!("v1.0.{tag}"));
        }
        Ok(())
    })
}

/// A module of the same size that has `calls` in it. Each index gives other files.
pub fn called(index: usize, calls: &str) -> Result<Workload> {
    workload(&format!("called-{index}"), |repo| {
        write_configuration(repo);
        let mut files = lay_out(repo, 107, 30, 7_100)?;
        files.extend(["main.tf", "variables.tf", "outputs.tf"].map(|name| repo.path().join(name)));
        for file in files {
            fs::write(
                &file,
                [fs::read(&file)?, format!("/* module {index} */\n").into()].concat(),
            )?;
        }
        repo.write("calls.tf", calls).commit("first");
        repo.tag("v1.0.0");
        Ok(())
    })
}

/// Many small files in many directories. `main` is one commit past `previous`, in ten files.
pub fn repository() -> Result<Workload> {
    workload("repository", |repo| {
        let files = lay_out(repo, 5_666, 2_555, 4_060)?;
        repo.commit("first");
        repo.git(&["branch", "previous"]);
        amend(repo, &files.into_iter().step_by(567).collect::<Vec<_>>())
    })
}

pub fn linux() -> Result<Workload> {
    workload("linux", |repo| {
        if !Path::new(LINUX_TARBALL).exists() {
            tools::install_debian("linux-source-6.1")?;
        }
        run(Command::new("tar")
            .args(["-xf", LINUX_TARBALL, "--strip-components=1", "-C"])
            .arg(repo.path()))?;
        repo.git(&["add", "--force", "."]);
        repo.commit("Linux 6.1");
        Ok(())
    })
}

/// `files` files of `size` random bytes, and `refs` tags.
pub fn synthetic(files: usize, size: usize, refs: usize) -> Result<Workload> {
    workload(&format!("synthetic-{files}-{size}-{refs}"), |repo| {
        for file in 0..files {
            repo.write(format!("{}/{file}", file / 20), noise(file as u64, size));
        }
        let commit = repo.commit("first");
        let tags: String = (0..refs).map(|tag| format!("{commit} refs/tags/t{tag}\n")).collect();
        Ok(fs::write(repo.path().join(".git/packed-refs"), tags)?)
    })
}

/// A workload's files as `<name>.tar.gz`, beside it.
pub fn tarball(workload: &Workload) -> Result<String> {
    let name = format!("{}.tar.gz", workload.name);
    once(&name, |path| {
        run(Command::new("tar")
            .arg("-czf")
            .arg(path)
            .args(["--exclude=.git", "-C"])
            .arg(&workload.path)
            .arg("."))
    })?;
    Ok(name)
}

/// One file of 2 GiB, which git stores whole.
pub fn large_file() -> Result<Workload> {
    workload("large-file", |repo| {
        let mut file = fs::File::create(repo.path().join("large"))?;
        for mebibyte in 0..2048 {
            std::io::Write::write_all(&mut file, &noise(mebibyte, 1 << 10).repeat(1 << 10))?;
        }
        repo.commit("first");
        Ok(())
    })
}

/// One file of 400 MiB, of which `main` has ten bytes other than `previous`.
pub fn large_delta() -> Result<Workload> {
    workload("large-delta", |repo| {
        let pieces = (0..400 * 16).flat_map(|piece| noise(piece, 4 << 10).repeat(16));
        let mut content = Vec::from_iter(pieces);
        repo.write("large", &content).commit("first");
        repo.git(&["branch", "previous"]);
        content[200 << 20..][..10].fill(0);
        repo.write("large", &content).commit("second");
        Ok(())
    })
}

/// 2 MB that do not compress, and commits that each change one file. They are tagged `c1` and up.
pub fn history() -> Result<Workload> {
    workload("history", |repo| {
        let files =
            Vec::from_iter((0..COMMITS).map(|it| repo.path().join(format!("{}/{it}", it / 10))));
        files.iter().zip(0..).for_each(|(file, seed)| write(file, noise(seed, 20_000)));
        for (file, number) in files.chunks(1).zip(1..) {
            amend(repo, file)?;
            repo.tag(&format!("c{number}"));
        }
        Ok(())
    })
}

/// A workload's directories in order of name, each with the number of files beneath it.
pub fn directories(workload: &Workload) -> Result<Vec<(String, usize)>> {
    let listing = output(cas_testkit::git(&workload.path).arg("ls-files"))?;
    let mut counts = BTreeMap::<String, usize>::new();
    for file in listing.lines() {
        for (slash, _) in file.match_indices('/') {
            *counts.entry(file[..slash].into()).or_default() += 1;
        }
    }
    Ok(counts.into_iter().collect())
}

fn workload(name: &str, fill: impl FnOnce(&Repo) -> Result<()>) -> Result<Workload> {
    let path = once(name, |path| {
        let repo = Repo::init(path);
        repo.config("gc.auto", "0");
        fill(&repo)?;
        // As a forge keeps it, so that the server does not compress it anew for each clone.
        repo.git(&["gc", "--quiet"]);
        Ok(())
    })?;
    run(cas_testkit::git(&path).args(["config", "uploadpack.allowFilter", "true"]))?;
    Ok(Workload { name: name.into(), path })
}

fn once(name: &str, make: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let path = root().join(name);
    if !path.exists() {
        eprintln!("making the workload {name}");
        fs::create_dir_all(root())?;
        let unfinished = tempfile::tempdir_in(root())?;
        make(&unfinished.path().join(name))?;
        fs::rename(unfinished.path().join(name), &path)?;
    }
    Ok(path)
}

/// Spreads real source files, of `mean` bytes on average, over a random tree of directories.
fn lay_out(repo: &Repo, files: usize, directories: usize, mean: u64) -> Result<Vec<PathBuf>> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut places = vec![PathBuf::new()];
    while places.len() <= directories {
        let parent = places[random.usize(..places.len())].clone();
        if parent.components().count() < 6 {
            places.push(parent.join(format!("dir-{}", places.len())));
        }
    }

    let sources = walkdir::WalkDir::new(linux()?.path.join("drivers")).sort_by_file_name();
    let (mut made, mut total) = (Vec::new(), 0);
    for source in sources.into_iter().flatten().filter(|entry| entry.file_type().is_file()) {
        let size = source.metadata()?.len();
        let keeps_the_mean =
            (size < mean) == (total > mean * made.len() as u64) && size < mean * 16;
        if keeps_the_mean && made.len() < files {
            let place =
                places.get(made.len()).unwrap_or_else(|| &places[random.usize(..places.len())]);
            made.push(repo.path().join(place).join(format!(
                "{}-{}",
                made.len(),
                source.file_name().display()
            )));
            write(&made[made.len() - 1], fs::read(source.path())?);
            total += size;
        }
    }
    anyhow::ensure!(made.len() == files, "Linux has too few files of that size");
    Ok(made)
}

/// The three files, 130 KB together, that make a directory a large Terraform module. `tofu get`
/// reads a module's configuration as well as fetching it.
fn write_configuration(repo: &Repo) {
    let blocks = |count: usize, template: &str| -> String {
        (0..count).map(|number| template.replace('@', &number.to_string())).collect()
    };
    let variable = r#"variable "setting_@" {
  description = "Whether part @ of the network is made, and the tags and address ranges that it gets"
  type        = map(string)
  default     = {}
}

"#;
    let resource = r#"resource "terraform_data" "part_@" {
  count = length(var.setting_@) > 0 && lookup(var.setting_@, "create", "true") == "true" ? 1 : 0

  input = {
    name  = format("%s-part-@-%s", lookup(var.setting_@, "name", "main"), count.index)
    range = cidrsubnet(lookup(var.setting_@, "range", "10.0.0.0/16"), 8, count.index)
    zone  = element(concat(keys(var.setting_@), [""]), count.index)
    tags  = merge({ "Part" = "@" }, var.setting_@, { for key, value in var.setting_@ : lower(key) => value })
  }
}

"#;
    let output = r#"output "part_@" {
  description = "The identifiers of part @ of the network, if it was made"
  value       = try(terraform_data.part_@[*].id, null)
}

"#;
    repo.write("variables.tf", blocks(300, variable));
    repo.write("main.tf", blocks(110, resource));
    repo.write("outputs.tf", blocks(110, output));
}

/// Commits one more line in each of `files`.
fn amend(repo: &Repo, files: &[PathBuf]) -> Result<()> {
    for file in files {
        fs::write(file, [fs::read(file)?, b"/* amended */\n".to_vec()].concat())?;
    }
    repo.commit("amend");
    Ok(())
}
