//! Fetches sources into a content-addressed store, and hard-links them into directories.
//!
//! A [`Source`] is an address in go-getter's syntax: a git repository, an archive over HTTP, a
//! module in a registry, an OCI artifact or a local path. A [`Cas`] fetches each once, keeps each
//! distinct file once, and links it wherever it is wanted. All that speaks a remote protocol or
//! unpacks remote bytes runs in a WebAssembly sandbox.
//!
//! ```
//! use cas::{Cache, Cas, CheckoutOptions, Event};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let temp = tempfile::tempdir()?;
//! # let dir = temp.path();
//! # std::fs::create_dir(dir.join("module"))?;
//! # std::fs::write(dir.join("module/main.tf"), "variable \"name\" {}")?;
//! # let address = dir.join("module").display().to_string();
//! let cas = Cas::builder()
//!     .store(dir.join("store"))
//! #   .state_dir(dir.join("state"))
//!     .on_event(|event| {
//!         if let Event::Warning { message, .. } = event {
//!             eprintln!("warning: {message}");
//!         }
//!     })
//!     .build()?;
//!
//! let source = address.parse()?;
//! let first = cas.get(&source, dir.join("dev"), CheckoutOptions::new()).await?;
//! let second = cas.get(&source, dir.join("prod"), CheckoutOptions::new()).await?;
//! assert_eq!((first.cache, second.cache), (Cache::Miss, Cache::Hit));
//! assert_eq!(first.tree, second.tree);
//! # Ok(()) }
//! ```
//!
//! The default feature `cli` builds the `cas` command; a library user can turn it off.

mod audit;
mod bundle;
mod checkout;
mod config;
mod digest;
mod dirs;
mod error;
mod event;
mod files;
#[cfg(fuzzing)]
pub mod fuzzing;
mod getters;
mod handle;
mod install;
mod limits;
mod modules;
mod net;
mod once;
mod os;
mod policy;
mod project;
mod remote_cache;
mod resolve;
mod rule;
mod sandbox;
mod source;
mod store;
mod task;
mod text;
mod toml_file;
mod upkeep;

pub use self::bundle::{Bundle, BundleInfo};
pub use self::checkout::{Change, CheckoutOptions, Edition, LinkMode};
pub use self::digest::Digest;
pub use self::error::{Error, ErrorKind, Result};
pub use self::event::Event;
pub use self::getters::{GetterInfo, GetterOffer, Language, new_getter, new_getter_in};
pub use self::handle::{Builder, Cas};
pub use self::install::{Cache, Placed};
pub use self::modules::Tool;
pub use self::policy::Policy;
pub use self::project::{
    Drift, ExportOptions, Failed, OutdatedReport, PinChange, Project, RootReport, Standing,
    SyncOptions, SyncReport, TargetStatus, TrustedGetter,
};
pub use self::resolve::{Finding, Probe, Ruling};
pub use self::rule::Rule;
pub use self::source::Source;
pub use self::upkeep::{
    Damage, DamageKind, GcOptions, GcReport, SourceSize, StoreInfo, TouchedTarget, VerifyReport,
};
