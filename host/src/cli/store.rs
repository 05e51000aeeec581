//! `cas store`.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use bytesize::ByteSize;
use cas::{
    BundleInfo, Cas, DamageKind, ExportOptions, GcOptions, GcReport, Project, StoreInfo,
    VerifyReport,
};
use clap::Subcommand;

use crate::console::{Console, abbreviate, count};
use crate::exit::Exit;

#[derive(Subcommand)]
pub enum StoreCommand {
    /// Show the store's size, its largest sources, and the space that sharing saves
    Info,
    /// Rehash everything, and exit with 5 if there is damage
    Verify {
        /// Drop what is damaged, so that the next fetch mends it
        #[arg(long)]
        repair: bool,
    },
    /// Free space, least recently used first
    Gc {
        /// Keep no more than this, as in 10GiB
        #[arg(long, value_name = "SIZE")]
        max_size: Option<ByteSize>,
        /// Keep only what was used within this time, as in 30d
        #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
        max_age: Option<Duration>,
        /// Keep only what this project's cas.lock places
        #[arg(long)]
        keep_locked: bool,
        /// Only say what would be removed
        #[arg(long)]
        dry_run: bool,
    },
    /// Write what cas.lock needs to one file; outside a project, the whole store
    Export {
        /// The bundle to write, or - for standard output
        file: PathBuf,
        /// Export the whole store, even in a project
        #[arg(long)]
        all: bool,
        /// Only what cas.lock places, which is all that `cas sync --locked` needs
        #[arg(long, conflicts_with = "all")]
        locked_only: bool,
        /// Of that, only what an older cas.lock did not place
        #[arg(long, value_name = "OLD_LOCK", conflicts_with = "all")]
        since: Option<PathBuf>,
    },
    /// Verify a bundle and store its trees; with --trust-keys, its keys and probes too
    Import {
        /// The bundle to read, or - for standard input
        file: PathBuf,
    },
}

pub async fn run(cas: &Cas, command: StoreCommand, console: &Console) -> Result<Exit> {
    match command {
        StoreCommand::Info => {
            let info = cas.store_info().await?;
            console.answer(&info, describe_store(&info))?;
        }
        StoreCommand::Verify { repair } => {
            let report = if repair { cas.repair().await? } else { cas.verify().await? };
            return verified(&report, repair, console);
        }
        StoreCommand::Gc { max_size, max_age, keep_locked, dry_run } => {
            let options = GcOptions::new().max_size(max_size.map(|size| size.0)).max_age(max_age);
            let report = match keep_locked {
                true => cas.gc_keeping(&Project::find(".")?, options.dry_run(dry_run)).await?,
                false => cas.gc(options.dry_run(dry_run)).await?,
            };
            match dry_run {
                true => console.answer(&report, describe_gc("would remove", &report))?,
                false => console.done(&report, describe_gc("removed", &report))?,
            }
        }
        StoreCommand::Export { file, all, locked_only, since } => {
            let is_of_project =
                locked_only || since.is_some() || !all && Project::locate(".").is_some();
            let options = ExportOptions::new().locked_only(locked_only).since(since);
            let (bundle, what) = match is_of_project {
                true => (cas.bundle(&Project::find(".")?, &options).await?, "cas.lock's sources"),
                false => (cas.bundle_all().await?, "the whole store"),
            };
            if is_stream(&file, io::stdout()) {
                let contents = describe_bundle(&bundle.write(io::stdout()).await?);
                console.note(format_args!("exported {what}: {contents}"));
            } else {
                let info = bundle.save(&file).await?;
                let (file, contents) = (file.display(), describe_bundle(&info));
                console.done(&info, format_args!("exported {what} to {file}: {contents}"))?;
            }
        }
        StoreCommand::Import { file } => {
            let info = match is_stream(&file, io::stdin()) {
                true => cas.import_from(io::stdin()).await?,
                false => cas.import(file).await?,
            };
            console.done(&info, format_args!("imported {}", describe_bundle(&info)))?;
            if info.ignored_records > 0 {
                console.note(
                    "keys and probes were left out: `cas sync --locked` does without them, but `cas get --offline` needs an import with --trust-keys",
                );
            }
        }
    }
    Ok(Exit::Done)
}

/// Whether `file` stands for `stream`, which a bundle cannot pass through if it is a terminal.
fn is_stream(file: &Path, stream: impl IsTerminal) -> bool {
    if file == "-" && stream.is_terminal() {
        let message = "a bundle is not text\nhelp: use a pipe, or name a file\n";
        crate::exit::usage(clap::Error::raw(clap::error::ErrorKind::ValueValidation, message));
    }
    file == "-"
}

fn verified(report: &VerifyReport, repaired: bool, console: &Console) -> Result<Exit> {
    let (blobs, trees) = (count(report.blobs, "blob"), count(report.trees, "tree"));
    let checked = format!("checked {blobs} ({}) and {trees}", ByteSize(report.bytes));
    if report.damage.is_empty() {
        return console.done(report, format_args!("{checked}: no damage")).map(|()| Exit::Done);
    }
    let mut lines = vec![checked];
    lines.extend(report.damage.iter().map(|damage| {
        let kind = if damage.kind == DamageKind::Missing { "missing" } else { "corrupt" };
        format!("{kind}: {}", damage.path.display())
    }));
    for target in &report.targets {
        lines.push(format!("touches {}:", target.dest.display()));
        lines.extend(target.paths.iter().map(|path| format!("  {path}")));
    }
    console.answer(report, lines.join("\n"))?;

    let files = count(report.damage.len() as u64, "damaged file");
    if !repaired {
        console
            .summary(format_args!("the store has {files}\nhelp: run `cas store verify --repair`"));
        return Ok(Exit::Mismatch);
    }
    console.note(format_args!("dropped {files}; the next fetch brings back what is needed"));
    if !report.targets.is_empty() {
        console.note("a hard link shares its blob's damage: fetch those targets with --force");
    }
    Ok(Exit::Done)
}

fn describe_store(info: &StoreInfo) -> String {
    let [size, blobs, states, sharing, linking] = [
        info.bytes,
        info.blob_bytes,
        info.state_bytes,
        info.saved_by_sharing,
        info.saved_by_linking,
    ]
    .map(ByteSize);
    let (keys, probes) = (count(info.keys, "key"), count(info.probes, "probe"));
    let mut lines = vec![
        format!("store    {}", info.path.display()),
        format!("size     {size}"),
        format!("blobs    {} ({blobs})", info.blobs),
        format!("trees    {} ({keys}, {probes})", info.trees),
        format!("state    {} ({states})", count(info.states, "remote")),
        format!("saved    {sharing} by sharing files, {linking} by linking targets"),
    ];
    lines.extend(info.largest.iter().enumerate().map(|(rank, source)| {
        let label = if rank == 0 { "largest" } else { "" };
        let at = source.revision.as_deref().map(|id| format!(" at {}", abbreviate(id)));
        let size = ByteSize(source.bytes).to_string();
        format!("{label:<8} {size:<10} {}{}", source.source, at.unwrap_or_default())
    }));
    lines.join("\n")
}

fn describe_gc(verb: &str, report: &GcReport) -> String {
    let parts = [
        count(report.trees, "tree"),
        count(report.blobs, "blob"),
        count(report.states, "remote"),
        count(report.leftovers, "leftover"),
    ];
    let (removed, kept) = (ByteSize(report.bytes), ByteSize(report.kept_bytes));
    let mut text = format!("{verb} {removed} ({}), leaving {kept}", parts.join(", "));
    if report.linked_bytes > 0 {
        text += &format!("\n{} of that stays on disk in targets", ByteSize(report.linked_bytes));
    }
    text
}

fn describe_bundle(info: &BundleInfo) -> String {
    let (trees, blobs) = (count(info.trees, "tree"), count(info.blobs, "blob"));
    format!("{trees}, {blobs} ({}), {}", ByteSize(info.bytes), count(info.records, "record"))
}
