//! Every public item of the library, used as a program could. Much of this test is that it compiles.

use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::mpsc;
use std::time::Duration;
use std::{fs, io};

use cas::{
    Builder, BundleInfo, Cache, Cas, CheckoutOptions, Damage, DamageKind, Digest, Drift, Error,
    ErrorKind, Event, Failed, Finding, GcOptions, GcReport, GetterInfo, LinkMode, Placed, Policy,
    Probe, Project, Source, SourceSize, StoreInfo, SyncOptions, SyncReport, TargetStatus,
    TouchedTarget, VerifyReport,
};
use cas_testkit::{Reply, Server, World};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{frozen_getter, world};

/// Compiles if each type has these traits, and those that all have.
macro_rules! implements {
    ($($($type:ty),+ => [$($bounds:tt)*];)+) => {$(
        const _: () = {
            const fn check<T: Debug + Send + Sync + Unpin + 'static + $($bounds)*>() {}
            $(check::<$type>();)+
        };
    )+};
}

implements! {
    Project => [];
    Builder => [Default];
    Cas, Failed => [Clone];
    CheckoutOptions, GcOptions, SyncOptions => [Copy + Default];
    SyncReport => [Clone + Default];
    Policy => [Clone + Default + FromStr<Err = Error>];
    Source => [Clone + Display + FromStr<Err = Error>];
    Error => [Clone + std::error::Error + From<io::Error>];
    ErrorKind => [Copy + Eq + Hash];
    LinkMode => [Copy + Default + Eq + Hash];
    Event => [Clone + Eq];
    Digest => [Copy + Ord + Hash + Display + Serialize + DeserializeOwned];
    Digest => [FromStr<Err = Error> + TryFrom<String, Error = Error> + From<blake3::Hash> + Into<String>];
    BundleInfo, GcReport, Placed, Probe, SourceSize, StoreInfo => [Clone + Serialize];
    TargetStatus, TouchedTarget, VerifyReport => [Clone + Serialize];
    Cache, Drift => [Copy + Eq + Serialize];
    DamageKind => [Copy + Ord + Serialize];
    Damage => [Clone + Ord + Serialize];
    Finding => [Clone + Eq + Serialize];
    GetterInfo => [Clone + Eq + Serialize + DeserializeOwned];
}

/// Compiles if each struct or variant has these fields, of these types.
macro_rules! has_fields {
    ($($type:ident $(::$variant:ident)? { $($field:ident: $of:ty),+ $(,)? })+) => {$(
        const _: fn($type) -> Option<($($of,)+)> = |value| match Some(value) {
            Some($type $(::$variant)? { $($field,)+ .. }) => Some(($($field,)+)),
            _ => None,
        };
    )+};
}

has_fields! {
    BundleInfo { trees: u64, blobs: u64, bytes: u64, records: u64, ignored_records: u64 }
    Damage { path: PathBuf, kind: DamageKind }
    Event::FetchStarted { id: u64, source: String }
    Event::Progress { id: u64, phase: String, done: u64, total: Option<u64> }
    Event::FetchEnded { id: u64 }
    Event::Waiting { reason: String }
    Event::Warning { message: String }
    Failed { dest: PathBuf, error: Error }
    Finding { rule: &'static str, statement: &'static str, fault: Option<String> }
    GcReport {
        trees: u64, blobs: u64, states: u64, leftovers: u64,
        bytes: u64, linked_bytes: u64, kept_bytes: u64,
    }
    GetterInfo {
        name: String, version: String, digest: Option<Digest>, schemes: Vec<String>,
        origins: Vec<String>, services: Vec<String>, credentials: Vec<String>, methods: Vec<String>,
    }
    Placed {
        source: String, dest: PathBuf, getter: String, revision: Option<String>,
        tree: Digest, cache: Cache, files: u64, bytes: u64,
    }
    Probe { source: String, getter: String, revision: Option<String>, redirect: Option<String> }
    SourceSize { source: String, revision: Option<String>, files: u64, bytes: u64 }
    StoreInfo {
        path: PathBuf, bytes: u64, blobs: u64, blob_bytes: u64, trees: u64, keys: u64, probes: u64,
        states: u64, state_bytes: u64, saved_by_sharing: u64, saved_by_linking: u64,
        largest: Vec<SourceSize>,
    }
    SyncReport { placed: Vec<Placed>, removed: Vec<PathBuf>, failed: Vec<Failed> }
    TargetStatus { dest: PathBuf, status: Drift, paths: Vec<String> }
    TouchedTarget { dest: PathBuf, paths: Vec<String> }
    VerifyReport {
        blobs: u64, bytes: u64, trees: u64, damage: Vec<Damage>, targets: Vec<TouchedTarget>,
    }
}

/// `Cache` is exhaustive, so it may not gain a variant.
const _: fn(Cache) = |(Cache::Hit | Cache::Miss)| {};

/// `Result` takes another error type.
const _: cas::Result<(), u8> = Ok(());

/// Compiles if a future gives a `T` and may move between threads.
fn sendable<T>(
    future: impl Future<Output = cas::Result<T>> + Send,
) -> impl Future<Output = Result<T, Error>> + Send {
    future
}

fn builder(world: &World) -> Builder {
    let config = world.write("config.toml", "");
    Cas::builder().store(world.store()).state_dir(world.path("state")).config_file(config)
}

fn serve_a_file() -> (Server, Source) {
    let server = Server::http(|_| Reply::ok("content").header("etag", "\"1\""));
    let source = server.url("/file").parse().unwrap();
    (server, source)
}

#[test]
fn variants_keep_their_numbers() {
    macro_rules! in_order {
        ($type:ident: $($variant:ident),+) => {
            for (number, variant) in [$($type::$variant),+].into_iter().enumerate() {
                assert_eq!(variant as usize, number, "{variant:?}");
            }
        };
    }
    in_order!(Cache: Hit, Miss);
    in_order!(DamageKind: Corrupt, Missing);
    in_order!(Drift: Unlocked, Missing, Changed, Unknown, Dropped);
    in_order!(ErrorKind: Invalid, NotFound, Unauthorized, Unavailable, Offline, Refused, Mismatch, Conflict, Io, Other);
    in_order!(LinkMode: Hardlink, Reflink, Copy, Mutable);
    assert_eq!(LinkMode::default(), LinkMode::Hardlink);
}

#[tokio::test]
async fn a_source_is_probed_and_fetched_with_every_setting() -> cas::Result<()> {
    let (world, (_server, source), (sender, events)) = (world(), serve_a_file(), mpsc::channel());
    let policy = Policy::from_file(world.write("policy.toml", "limits.files = 10"))?;
    fs::create_dir(world.path("bucket"))?;
    let cas: Cas = builder(&world)
        .audit_log(world.path("audit"))
        .policy(policy.and("getters.allow = ['http']".parse()?))
        .on_event(move |event: Event| drop(sender.send(event)))
        .offline(false)
        .refresh(true)
        .probe_ttl(Duration::from_secs(60))
        .lock_timeout(Duration::from_secs(60))
        .clone_depth(NonZeroU32::new(1))
        .jobs(NonZeroUsize::MIN)
        .remote(format!("file://{}", world.path("bucket").display()))
        .remote_write(true)
        .remote_timeout(Duration::from_secs(60))
        .remote_instance_credentials(false)
        .trust_keys(true)
        .build()?;
    let options =
        CheckoutOptions::new().link_mode(LinkMode::Copy).force(true).allow_escaping_links(false);

    let probe = sendable::<Probe>(cas.probe(&source)).await?;
    let placed = sendable::<Placed>(cas.get(&source, world.path("out"), options)).await?;
    assert_eq!((placed.cache, placed.revision), (Cache::Miss, probe.revision));
    assert_eq!(world.read("out/file"), "content");
    assert_eq!(String::from(placed.tree).parse::<Digest>()?, placed.tree);
    assert!(events.try_iter().any(|event| matches!(event, Event::FetchEnded { .. })));
    Ok(())
}

#[test]
fn an_error_has_a_kind_and_help() {
    let error: Error = "not an address".parse::<Source>().unwrap_err();
    let (kind, help): (ErrorKind, Option<&str>) = (error.kind(), error.help());
    assert_eq!((kind, help.is_some()), (ErrorKind::Invalid, true));
}

#[tokio::test]
async fn a_project_is_synced_and_its_store_looked_after() -> cas::Result<()> {
    let (world, (_server, source)) = (world(), serve_a_file());
    world.write("cas.toml", format!("sources.out = '{source}'"));
    let (cas, project) = (builder(&world).build()?, Project::find(world.home())?);
    let (located, root): (Option<PathBuf>, &Path) = (Project::locate(world.home()), project.root());
    assert_eq!(located.as_deref(), Some(root));
    assert_eq!(project.targets().collect::<Vec<&Path>>(), ["out"].map(Path::new));

    let options = SyncOptions::new().checkout(CheckoutOptions::new()).locked(false);
    assert_eq!(
        sendable::<Vec<TargetStatus>>(cas.status(&project)).await?[0].status,
        Drift::Unlocked
    );
    assert_eq!(sendable::<SyncReport>(cas.sync(&project, options)).await?.placed.len(), 1);
    assert_eq!(
        sendable::<SyncReport>(cas.update(&project, ["out"], options)).await?.placed.len(),
        1
    );

    let bundle = world.path("bundle");
    assert_eq!(sendable::<BundleInfo>(cas.export(&project, &bundle)).await?.blobs, 1);
    assert_eq!(sendable::<BundleInfo>(cas.export_all(&bundle)).await?.blobs, 1);
    assert_eq!(sendable::<BundleInfo>(cas.import(&bundle)).await?.blobs, 1);
    assert_eq!(sendable::<StoreInfo>(cas.store_info()).await?.blobs, 1);
    assert_eq!(sendable::<VerifyReport>(cas.verify()).await?.damage, []);
    assert_eq!(sendable::<VerifyReport>(cas.repair()).await?.blobs, 1);
    let options = GcOptions::new().max_size(Some(0)).max_age(Some(Duration::ZERO)).dry_run(true);
    assert_eq!(sendable::<GcReport>(cas.gc(options)).await?.trees, 1);
    Ok(())
}

#[tokio::test]
async fn getters_are_listed_and_written() -> cas::Result<()> {
    let (world, (_server, source)) = (world(), serve_a_file());
    let cas = builder(&world).build()?;
    let getters = sendable::<Vec<GetterInfo>>(cas.getters()).await?;
    for name in ["file", "git", "http", "oci", "tfr"] {
        assert!(getters.iter().any(|getter| getter.name == name), "{name}");
    }
    cas::new_getter(world.path("mine"))?;
    assert!(world.path("mine/src/lib.rs").is_file());

    // These would write to the developer's own directories, so they are never polled. The tests of
    // `cas plugin` run them.
    drop(sendable::<GetterInfo>(cas.inspect_getter(frozen_getter())));
    drop(sendable::<GetterInfo>(cas.add_getter(frozen_getter(), false)));
    drop(sendable::<()>(cas.remove_getter("frozen")));
    drop(sendable::<Vec<Finding>>(builder(&world).check_getter(frozen_getter(), &source, false)));
    Ok(())
}
