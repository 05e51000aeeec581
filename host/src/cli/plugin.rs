//! `cas plugin`.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::Result;
use cas::{Builder, Cas, Digest, Finding, GetterInfo, GetterOffer, Language, Project};
use clap::{Subcommand, ValueEnum};

use crate::console::{Console, count};
use crate::exit::Exit;

#[derive(Subcommand)]
pub enum PluginCommand {
    /// List the getters, with what each may use
    List,
    /// Add a getter, pinned by its digest, and grant what it asks for
    Add {
        /// A .wasm file, or the address of a source that holds one
        source: PathBuf,
        /// The digest that it must have, as in blake3:5f1d...
        #[arg(long)]
        digest: Option<Digest>,
        /// Let it take another getter's name or scheme
        #[arg(long)]
        replace: bool,
        /// Only show its digest and what it asks for
        #[arg(long)]
        dry_run: bool,
    },
    /// Grant a getter in cas.toml what it asks for, in this project alone
    Trust {
        /// Its name in cas.toml
        name: String,
        /// Take that back
        #[arg(long)]
        revoke: bool,
    },
    /// Remove a getter that was added
    Remove {
        /// Its name
        name: String,
    },
    /// Try a getter on a source, in a throw-away store, and say which rules it breaks
    Check {
        /// A WebAssembly component
        file: PathBuf,
        /// An address that it serves, which does not change meanwhile
        source: String,
        /// Grant the origins, services and credentials that it asks for
        #[arg(long)]
        trust: bool,
    },
    /// Write a small getter to start from
    New {
        /// A new or empty directory, whose name the getter takes
        dir: PathBuf,
        /// The language to write it in
        #[arg(long, default_value = "rust")]
        lang: Lang,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Lang {
    Rust,
    Python,
    Js,
    C,
}

pub async fn run(builder: Builder, command: PluginCommand, console: &Console) -> Result<Exit> {
    match command {
        PluginCommand::List => builder
            .build()?
            .getters()
            .await?
            .iter()
            .try_for_each(|getter| console.answer(getter, describe(getter, None)))?,
        PluginCommand::Add { source, digest, replace, dry_run } => {
            let cas = builder.build()?;
            let offer = offer(&cas, &source, digest).await?;
            let text = describe(&offer.getter, offer.replaces.as_ref());
            if dry_run {
                console.answer(&offer, text)?;
            } else {
                // Whoever is told to pass --replace should see what that would grant.
                cas.accept_getter(&offer, replace).await.inspect_err(|_| console.note(&text))?;
                console.done(&offer, format_args!("added {text}"))?;
            }
        }
        PluginCommand::Trust { name, revoke: false } => {
            let trusted = builder.build()?.trust_getter(&Project::find(".")?, &name).await?;
            let text = describe(&trusted.getter, trusted.replaces.as_ref());
            console.done(&trusted, format_args!("trusted {text}"))?;
        }
        PluginCommand::Trust { name, revoke: true } => {
            builder.build()?.distrust_getter(&Project::find(".")?, &name).await?;
            console.note(format_args!("{name} is no longer trusted in this project"));
        }
        PluginCommand::Remove { name } => {
            builder.build()?.remove_getter(&name).await?;
            console.note(format_args!("removed {name}"));
        }
        PluginCommand::Check { file, source, trust } => {
            if !trust {
                console
                    .note("without --trust, the getter has its source's origin and nothing more");
            }
            return report(&builder.check_getter(file, &source.parse()?, trust).await?, console);
        }
        PluginCommand::New { dir, lang } => {
            let language = match lang {
                Lang::Rust => Language::Rust,
                Lang::Python => Language::Python,
                Lang::Js => Language::JavaScript,
                Lang::C => Language::C,
            };
            cas::new_getter_in(&dir, language)?;
            console
                .note(format_args!("wrote {}; its README.md says how to build it", dir.display()));
        }
    }
    Ok(Exit::Done)
}

/// A file needs no `./` here, and its name need not read as an address.
async fn offer(cas: &Cas, source: &Path, digest: Option<Digest>) -> cas::Result<GetterOffer> {
    let text = source.to_string_lossy();
    let address = if source.exists() {
        let is_packed = source.is_dir() || source.is_file() && !is_wasm(source);
        is_packed.then(|| Path::new(".").join(source).to_string_lossy().parse()).transpose()?
    } else if text.contains("//") || text.contains(':') {
        Some(text.parse()?)
    } else {
        text.parse().ok()
    };
    match address {
        Some(address) => cas.fetch_getter(&address, digest).await,
        None => cas.read_getter(source, digest).await,
    }
}

fn is_wasm(file: &Path) -> bool {
    let mut magic = [0; 4];
    let read = File::open(file).and_then(|mut file| file.read_exact(&mut magic));
    read.is_err() || magic == *b"\0asm" || file.extension().is_some_and(|it| it == "wasm")
}

fn report(findings: &[Finding], console: &Console) -> Result<Exit> {
    for finding @ Finding { rule, statement, fault, .. } in findings {
        match fault {
            None => console.done(finding, format_args!("ok      {rule}"))?,
            Some(fault) => console
                .answer(finding, format_args!("BROKEN  {rule}: {statement}\n        {fault}"))?,
        }
    }
    match findings.iter().filter(|finding| finding.fault.is_some()).count() {
        0 => Ok(Exit::Done),
        broken => {
            console.summary(format_args!("the getter breaks {}", count(broken as u64, "rule")));
            Ok(Exit::Failed)
        }
    }
}

/// What a getter asks for, with all that an `earlier` version did not ask for marked.
fn describe(getter: &GetterInfo, earlier: Option<&GetterInfo>) -> String {
    let mut text = title(getter);
    let mut asks_more = false;
    for (list, words) in getter.requests().filter(|(_, words)| !words.is_empty()) {
        let before = earlier.and_then(|it| it.requests().find(|(other, _)| *other == list));
        let is_new = |word: &String| before.is_some_and(|(_, before)| !before.contains(word));
        asks_more |= words.iter().any(is_new);
        let mark = |word| if is_new(word) { format!("{word} (new)") } else { String::clone(word) };
        text += &format!("\n  {list:<12} {}", Vec::from_iter(words.iter().map(mark)).join(", "));
    }
    if let Some(earlier) = earlier {
        let remark = if asks_more { "" } else { ", and asks for nothing new" };
        text += &format!("\n  {:<12} {}{remark}", "replaces", title(earlier));
    }
    text
}

fn title(getter: &GetterInfo) -> String {
    let pin = getter.digest.map_or("built in".into(), |digest| digest.to_string());
    format!("{} {} ({pin})", getter.name, getter.version)
}
