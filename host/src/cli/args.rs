//! The command line's grammar.

use std::ffi::OsStr;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::time::Duration;

use cas::{Builder, Cas, CheckoutOptions, LinkMode, Policy, Source};
use clap::builder::FalseyValueParser;
use clap::parser::ValueSource;
use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum};

use crate::plugin::PluginCommand;
use crate::policy::PolicyCommand;
use crate::project::ProjectCommand;
use crate::store::StoreCommand;

/// Fetches sources into a content-addressed store, and hard-links them into directories.
#[derive(Parser)]
#[command(name = "cas", version, max_term_width = 100)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub fetching: Fetching,
    #[command(flatten)]
    pub targets: Targets,
    #[command(flatten)]
    pub sharing: Sharing,
    #[command(flatten)]
    pub output: Output,
}

// Addresses are strings here because clap would echo one that does not parse, secrets and all.
#[derive(Subcommand)]
pub enum Command {
    /// Fetch one source into a directory
    Get {
        /// An address, in go-getter's syntax
        source: String,
        /// The directory to fill or update
        dest: PathBuf,
    },
    /// Print what a source points at now
    Probe {
        /// An address, in go-getter's syntax
        source: String,
    },
    #[command(flatten)]
    Project(ProjectCommand),
    /// Measure, verify, shrink, export or import the store
    #[command(subcommand)]
    Store(StoreCommand),
    /// Manage getters
    #[command(subcommand)]
    Plugin(PluginCommand),
    /// Test sources against the policy, or show its rules
    #[command(subcommand)]
    Policy(PolicyCommand),
    /// Print a completion script for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Write the man pages, for whoever packages cas
    #[command(hide = true)]
    Manual {
        /// A directory that exists
        #[arg(id = "pages")]
        directory: PathBuf,
    },
}

#[derive(Args)]
#[command(next_help_heading = "Fetching")]
pub struct Fetching {
    /// Run as if started in this directory
    #[arg(short = 'C', global = true, value_name = "DIR")]
    pub directory: Option<PathBuf>,
    /// The store [default: cas/store in the cache directory]
    #[arg(long, global = true, env = "CAS_STORE", value_name = "DIR")]
    store: Option<PathBuf>,
    /// Make no connection, and take recorded probes of any age
    #[arg(long, global = true, env = "CAS_OFFLINE", alias = "cas-offline", value_parser = FalseyValueParser::new())]
    offline: bool,
    /// Ignore recorded probes
    #[arg(long, global = true, env = "CAS_REFRESH", value_parser = FalseyValueParser::new())]
    refresh: bool,
    /// Trust recorded probes for this long, as in 90s or 24h
    #[arg(long, global = true, env = "CAS_PROBE_TTL", value_name = "DURATION", value_parser = humantime::parse_duration)]
    probe_ttl: Option<Duration>,
    /// Commits of history to fetch, or -1 for all [default: 1]
    #[arg(long, global = true, env = "CAS_CLONE_DEPTH", alias = "cas-clone-depth", value_name = "N", allow_negative_numbers = true, value_parser = depth)]
    clone_depth: Option<Depth>,
    /// Fetch only what a git source's //subdirectory needs
    #[arg(long, global = true, env = "CAS_SPARSE", value_parser = FalseyValueParser::new())]
    sparse: bool,
    /// How long to wait for another process's fetch [default: 5m]
    #[arg(long, global = true, env = "CAS_LOCK_TIMEOUT", value_name = "DURATION", value_parser = humantime::parse_duration)]
    lock_timeout: Option<Duration>,
    /// How many sources to work on at a time [default: 8]
    #[arg(long, short, global = true, env = "CAS_JOBS", value_name = "N", value_parser = jobs)]
    jobs: Option<NonZeroUsize>,
    /// A policy file, which narrows /etc/cas/policy.toml
    #[arg(long, global = true, env = "CAS_POLICY", value_name = "FILE")]
    policy: Option<PathBuf>,
    /// Tokens, mirrors and network settings [default: cas/config.toml in the config directory]
    #[arg(long, global = true, env = "CAS_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// Append a JSON line for each connection and each source, allowed or denied
    #[arg(long, global = true, env = "CAS_AUDIT_LOG", value_name = "FILE")]
    audit_log: Option<PathBuf>,
}

#[derive(Args)]
#[command(next_help_heading = "Targets")]
pub struct Targets {
    /// How files get from the store into a target
    #[arg(
        long,
        global = true,
        env = "CAS_LINK_MODE",
        value_name = "MODE",
        default_value = "hardlink"
    )]
    link_mode: Mode,
    /// Make files writable: reflink where the filesystem can, else copy
    #[arg(long, global = true, env = "CAS_MUTABLE", value_parser = FalseyValueParser::new())]
    mutable: bool,
    /// Overwrite changed and foreign files that are in the way
    #[arg(long, global = true)]
    force: bool,
    /// Accept symlinks that point outside the source
    #[arg(long, global = true, env = "CAS_ALLOW_ESCAPING_LINKS", value_parser = FalseyValueParser::new())]
    allow_escaping_links: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Sharing")]
pub struct Sharing {
    /// A cache to ask before the origin: s3://BUCKET/PREFIX, gs://, az:// or file://
    #[arg(long, global = true, env = "CAS_REMOTE", hide_env_values = true, value_name = "URL")]
    remote: Option<String>,
    /// Upload what the remote cache lacks
    #[arg(long, global = true, env = "CAS_REMOTE_WRITE", value_parser = FalseyValueParser::new())]
    remote_write: bool,
    /// How long the remote cache may keep a run waiting [default: 10s]
    #[arg(long, global = true, env = "CAS_REMOTE_TIMEOUT", value_name = "DURATION", value_parser = humantime::parse_duration)]
    remote_timeout: Option<Duration>,
    /// Let the remote cache's credentials come from the machine's metadata service
    #[arg(long, global = true, env = "CAS_REMOTE_INSTANCE_CREDENTIALS", value_parser = FalseyValueParser::new())]
    remote_instance_credentials: bool,
    /// Take a bundle's or the remote cache's word for which tree a revision has
    #[arg(long, global = true, env = "CAS_TRUST_KEYS", value_parser = FalseyValueParser::new())]
    trust_keys: bool,
}

#[derive(Args, Clone, Copy)]
#[command(next_help_heading = "Output")]
pub struct Output {
    /// Print results as JSON, one line each
    #[arg(long, global = true)]
    pub json: bool,
    /// Print only errors, and results that were asked for
    #[arg(long, short, global = true)]
    pub quiet: bool,
    /// Show where the time goes, and getters' logs
    #[arg(long, short, global = true)]
    pub verbose: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Mode {
    Hardlink,
    Reflink,
    Copy,
}

/// `None` for all history.
#[derive(Clone, Copy)]
struct Depth(Option<NonZeroU32>);

fn depth(text: &str) -> Result<Depth, &'static str> {
    match text {
        "-1" => Ok(Depth(None)),
        _ => text
            .parse()
            .map(|depth| Depth(Some(depth)))
            .map_err(|_| "expected 1 or more, or -1 for all"),
    }
}

fn jobs(text: &str) -> Result<NonZeroUsize, &'static str> {
    text.parse().map_err(|_| "expected 1 or more")
}

fn set<T>(builder: Builder, value: Option<T>, setter: fn(Builder, T) -> Builder) -> Builder {
    value.into_iter().fold(builder, setter)
}

impl Cli {
    /// An empty variable counts as unset, since CI templates pass those on.
    pub fn read() -> Result<Self, clap::Error> {
        let is_empty = |name: &OsStr| std::env::var_os(name).is_some_and(|value| value.is_empty());
        let command = crate::help::with_examples(Self::command())
            .mut_args(|arg| if arg.get_env().is_some_and(is_empty) { arg.env(None) } else { arg });
        let matches = command.try_get_matches()?;
        let mut cli = Self::from_arg_matches(&matches)?;
        let is_typed = |id| matches.value_source(id) == Some(ValueSource::CommandLine);
        // A flag wins over a variable, even over another setting's.
        cli.targets.mutable &= is_typed("mutable") || !is_typed("link_mode");
        Ok(cli)
    }
}

impl Fetching {
    pub fn builder(self) -> cas::Result<Builder> {
        let mut builder =
            Cas::builder().offline(self.offline).refresh(self.refresh).sparse(self.sparse);
        builder = set(builder, self.store, Builder::store);
        builder = set(builder, self.probe_ttl, Builder::probe_ttl);
        builder = set(builder, self.clone_depth.map(|depth| depth.0), Builder::clone_depth);
        builder = set(builder, self.lock_timeout, Builder::lock_timeout);
        builder = set(builder, self.jobs, Builder::jobs);
        builder = set(builder, self.policy.map(Policy::from_file).transpose()?, Builder::policy);
        builder = set(builder, self.config, Builder::config_file);
        Ok(set(builder, self.audit_log, Builder::audit_log))
    }
}

impl Sharing {
    pub fn apply(self, mut builder: Builder) -> Builder {
        builder = set(builder, self.remote, Builder::remote);
        builder = set(builder, self.remote_timeout, Builder::remote_timeout);
        builder
            .remote_write(self.remote_write)
            .remote_instance_credentials(self.remote_instance_credentials)
            .trust_keys(self.trust_keys)
    }
}

impl Targets {
    pub fn options(&self) -> CheckoutOptions {
        let link_mode = match self.link_mode {
            Mode::Hardlink if self.mutable => LinkMode::Mutable,
            Mode::Hardlink => LinkMode::Hardlink,
            Mode::Reflink => LinkMode::Reflink,
            Mode::Copy => LinkMode::Copy,
        };
        CheckoutOptions::new()
            .link_mode(link_mode)
            .force(self.force)
            .allow_escaping_links(self.allow_escaping_links)
    }
}

/// The source of `cas get`. If it is no address and the target is one, the two were swapped.
pub fn source_for(source: &str, dest: &Path) -> cas::Result<Source> {
    let dest = dest.to_string_lossy();
    let parsed = source.parse();
    if parsed.is_err() && !dest.starts_with(['.', '/']) && dest.parse::<Source>().is_ok() {
        let message = "the target is an address, and the source is not\n\
                       help: give the source first, and then the target\n";
        crate::exit::usage(clap::Error::raw(clap::error::ErrorKind::ValueValidation, message));
    }
    parsed
}
