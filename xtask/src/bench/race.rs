//! Running contenders in turn, and measuring them.

use std::cell::Cell;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use cas_testkit::{GitBackend, Reply, Request, Server, Storage, write_executable};
use tempfile::TempDir;

use super::peers::Home;
use super::workloads;
use crate::tools::Registry::{CondaForge, Debian};
use crate::{run, target_dir, tools};

/// Stands in for ssh: it notes a login in the run's directory, and runs the command here.
const SSH: &str = r#"#!/bin/sh
echo >> "$HOME/logins"
for command; do :; done
exec sh -c "$command"
"#;

/// The server, the programs, and a directory in which nothing is deleted until the end, since
/// freeing inodes slows the next writer.
pub struct Track {
    pub server: Server,
    /// What the server has under `/bucket`.
    pub bucket: Storage,
    pub binary: PathBuf,
    delay_ms: Arc<AtomicU64>,
    path: OsString,
    scratch: TempDir,
    directories: Cell<usize>,
}

/// Given a new directory, does what is not timed and returns the command that is.
type Prepare<'a> = Box<dyn Fn(&Path) -> Result<Command> + 'a>;

pub struct Contender<'a> {
    name: String,
    prepare: Prepare<'a>,
    /// A directory that the command makes, and the one that it must equal.
    check: Option<(&'a str, &'a Path)>,
    /// Whether it runs once before anything is measured, to fill its cache.
    warms_up: bool,
}

pub struct Measure {
    pub name: String,
    /// Sorted; empty for a peer that is missing.
    pub times: Vec<Duration>,
    pub peak_memory: u64,
    /// User and system time, with that of the programs that it starts.
    pub processor: Duration,
    pub transferred: u64,
    pub requests: usize,
    pub logins: usize,
    pub disk: u64,
}

impl<'a> Contender<'a> {
    pub fn new(name: &str, prepare: impl Fn(&Path) -> Result<Command> + 'a) -> Self {
        Self { name: name.into(), prepare: Box::new(prepare), check: None, warms_up: false }
    }

    pub fn at(self, home: Home<'_>) -> Self {
        Self { warms_up: matches!(home, Home::Kept(_)), ..self }
    }

    pub fn with_variable(self, name: &'a str, value: &'a str) -> Self {
        let inner = self.prepare;
        let prepare = Box::new(move |directory: &Path| {
            let mut command = inner(directory)?;
            command.env(name, value);
            Ok(command)
        });
        Self { prepare, ..self }
    }

    pub fn making(self, made: &'a str, reference: &'a Path) -> Self {
        Self { check: Some((made, reference)), ..self }
    }
}

impl Measure {
    /// In milliseconds; not a number for a peer that is missing.
    pub fn median(&self) -> f64 {
        self.times.get(self.times.len() / 2).map_or(f64::NAN, |time| time.as_secs_f64() * 1e3)
    }
}

impl Track {
    pub fn new(binary: PathBuf) -> Result<Self> {
        let needed = [("curl", Debian, "curl"), ("time", Debian, "time")];
        let optional = [
            ("tofu", CondaForge, "opentofu"),
            ("terragrunt", CondaForge, "terragrunt"),
            ("s5cmd", CondaForge, "s5cmd"),
            ("rclone", CondaForge, "rclone"),
        ];
        let path = tools::provide(&needed)?;
        let path = tools::provide(&optional)
            .inspect_err(|error| eprintln!("warning: {error}"))
            .unwrap_or(path);

        let delay_ms = Arc::new(AtomicU64::new(0));
        let (delay, backend) = (delay_ms.clone(), GitBackend::new(workloads::root()));
        let bucket = Storage::new(1000);
        let served = bucket.clone();
        let server = Server::http(move |request| {
            std::thread::sleep(Duration::from_millis(delay.load(Relaxed)));
            if request.path().ends_with(".tar.gz") {
                serve_file(request)
            } else if request.path().starts_with("/bucket") {
                served.handle(request)
            } else {
                backend.handle(request)
            }
        });
        fs::create_dir_all(workloads::root())?;
        let scratch = TempDir::with_prefix_in("run-", target_dir().join("bench"))?;
        write_executable(scratch.path().join("ssh"), SSH);
        Ok(Self { server, bucket, binary, delay_ms, path, scratch, directories: Cell::new(0) })
    }

    /// Makes the server wait this long before each answer.
    pub fn set_delay(&self, milliseconds: u64) {
        self.delay_ms.store(milliseconds, Relaxed);
    }

    pub fn directory(&self) -> Result<PathBuf> {
        let directory = self
            .scratch
            .path()
            .join(self.directories.replace(self.directories.get() + 1).to_string());
        fs::create_dir(&directory)?;
        Ok(directory)
    }

    /// A program that runs in `directory`, which is also its home.
    pub fn command(&self, program: impl AsRef<OsStr>, directory: &Path) -> Command {
        let mut command = Command::new(program);
        command.current_dir(directory).env_clear().env("PATH", &self.path).env("HOME", directory);
        command.env("GIT_CONFIG_NOSYSTEM", "1").env("CHECKPOINT_DISABLE", "1");
        command.env("AWS_EC2_METADATA_DISABLED", "true").env("NO_GCE_CHECK", "true");
        command.env("GIT_SSH", self.scratch.path().join("ssh"));
        command.stdin(Stdio::null()).stdout(Stdio::null());
        command
    }

    /// One round that warms caches and measures all but time, and then `rounds` that are timed.
    pub fn race<const N: usize>(
        &self,
        rounds: usize,
        contenders: [Contender<'_>; N],
    ) -> Result<[Measure; N]> {
        let mut measures = Vec::new();
        for contender in &contenders {
            measures.push(self.rehearse(contender).with_context(|| contender.name.clone())?);
        }
        for _ in 0..rounds {
            for (contender, measure) in
                contenders.iter().zip(&mut measures).filter(|(_, measure)| measure.peak_memory > 0)
            {
                let directory = self.directory()?;
                let command = (contender.prepare)(&directory)?;
                measure.times.push(
                    self.time(contender, command, &directory)
                        .with_context(|| contender.name.clone())?,
                );
                measure.times.sort();
            }
        }
        Ok(measures.try_into().unwrap_or_else(|_| unreachable!("there is one for each")))
    }

    fn rehearse(&self, contender: &Contender<'_>) -> Result<Measure> {
        let mut measure = Measure {
            name: contender.name.clone(),
            times: Vec::new(),
            peak_memory: 0,
            processor: Duration::ZERO,
            transferred: 0,
            requests: 0,
            logins: 0,
            disk: 0,
        };
        let directory = self.directory()?;
        let command = (contender.prepare)(&directory)?;
        if !std::env::split_paths(&self.path)
            .any(|place| place.join(command.get_program()).exists())
        {
            return Ok(measure);
        }
        if contender.warms_up {
            let spare = self.directory()?;
            self.time(contender, (contender.prepare)(&spare)?, &spare)?;
        }
        let usage_file = directory.with_extension("usage");
        let mut watched = self.command("time", &directory);
        watched
            .args(["--format=%M %U %S", "--output"])
            .arg(&usage_file)
            .arg(command.get_program())
            .args(command.get_args());
        watched.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));

        let disk_before = new_blocks(&directory);
        self.server.take_requests();
        self.time(contender, watched, &directory)?;
        measure.transferred = self.server.bytes_sent();
        measure.requests = self.server.take_requests().len();
        measure.logins = fs::read(directory.join("logins")).map_or(0, |lines| lines.len());
        let usage = fs::read_to_string(usage_file)?;
        let usage = usage.split_whitespace().map(str::parse).collect::<Result<Vec<f64>, _>>()?;
        let [kibibytes, user, system] = usage[..] else { bail!("`time` wrote {usage:?}") };
        measure.peak_memory = (kibibytes as u64) << 10;
        measure.processor = Duration::from_secs_f64(user + system);
        measure.disk = new_blocks(&directory).saturating_sub(disk_before);
        Ok(measure)
    }

    fn time(
        &self,
        contender: &Contender<'_>,
        mut command: Command,
        directory: &Path,
    ) -> Result<Duration> {
        // No run pays for writing back what the one before it left.
        run(Command::new("sync").arg("--file-system").arg(directory))?;
        let started = Instant::now();
        let output = command.output()?;
        let time = started.elapsed();
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        if let Some((made, reference)) = contender.check {
            let compare = r#"executables() { cd "$1" && find . -name .git -prune -o -type f -perm -u+x -print | sort; }
                diff -rq --no-dereference -x .git "$0" "$1" && [ "$(executables "$0")" = "$(executables "$1")" ]"#;
            run(Command::new("sh").args(["-c", compare]).arg(directory.join(made)).arg(reference))
                .context("the tree is wrong")?;
        }
        Ok(time)
    }
}

fn serve_file(request: &Request) -> Reply {
    let file = File::open(workloads::root().join(&request.path()[1..]))
        .expect("the workload is made first");
    let length = file.metadata().expect("it is open").len();
    Reply::status(200)
        .header("etag", format!("\"{length}\""))
        .header("content-length", length)
        .stream(file)
}

/// The bytes on disk of the inodes that have no link outside `directory`.
fn new_blocks(directory: &Path) -> u64 {
    use std::os::unix::fs::MetadataExt;
    let mut links_seen = std::collections::HashMap::new();
    let found =
        walkdir::WalkDir::new(directory).into_iter().flatten().flat_map(|entry| entry.metadata());
    let is_last_link = |found: &fs::Metadata| {
        found.is_dir()
            || *links_seen.entry(found.ino()).and_modify(|seen| *seen += 1).or_insert(1)
                == found.nlink()
    };
    found.filter(is_last_link).map(|found| found.blocks() * 512).sum()
}
