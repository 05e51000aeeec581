//! Results go to stdout; progress, warnings and errors go to stderr.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::Arc;

use anyhow::{Context, Result};
use bytesize::ByteSize;
use cas::{Cache, Event, Placed, Probe};
use serde::Serialize;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::FmtSpan;
use tracing_subscriber::prelude::*;

use crate::args::Output;
use crate::exit::Exit;
use crate::progress::Progress;

pub struct Console {
    output: Output,
    progress: Arc<Progress>,
}

impl Console {
    pub fn new(output: Output) -> Self {
        if output.verbose {
            // Only this crate's: others log URLs whole.
            let spans = tracing_subscriber::fmt::layer()
                .with_writer(io::stderr)
                .with_span_events(FmtSpan::CLOSE);
            let spans = spans
                .with_timer(tracing_subscriber::fmt::time::uptime())
                .with_target(false)
                .with_level(false);
            tracing_subscriber::registry()
                .with(spans)
                .with(Targets::new().with_target("cas", LevelFilter::DEBUG))
                .init();
        }
        Self { output, progress: Arc::new(Progress::new(!output.verbose)) }
    }

    pub fn listener(&self) -> impl Fn(Event) + use<> {
        let (progress, quiet) = (self.progress.clone(), self.output.quiet);
        move |event| {
            if !quiet {
                progress.show(event);
            }
        }
    }

    pub fn spinner(&self) -> impl Fn(usize) + use<> {
        let (progress, quiet) = (self.progress.clone(), self.output.quiet);
        move |pending| progress.spin(if quiet { 0 } else { pending })
    }

    /// What clears the terminal of progress when the command is interrupted.
    pub fn eraser(&self) -> impl FnOnce() + use<> {
        let progress = self.progress.clone();
        move || progress.erase()
    }

    pub fn is_json(&self) -> bool {
        self.output.json
    }

    /// Something that the user asked to see, as JSON or as `text`.
    pub fn answer(&self, value: &impl Serialize, text: impl Display) -> Result<()> {
        if self.output.json { self.print(serde_json::to_string(value)?) } else { self.print(text) }
    }

    /// Something that was done. `--quiet` leaves it out, unless it is JSON.
    pub fn done(&self, value: &impl Serialize, text: impl Display) -> Result<()> {
        if self.output.quiet && !self.output.json { Ok(()) } else { self.answer(value, text) }
    }

    /// A remark on stderr, unless `--quiet` is given.
    pub fn note(&self, text: impl Display) {
        if !self.output.quiet {
            self.progress.line(text);
        }
    }

    /// A remark on stderr that nobody should miss, even with `--quiet`.
    pub fn notice(&self, text: impl Display) {
        self.progress.line(text);
    }

    /// A reader that has seen enough, such as `head`, is no failure.
    pub fn print(&self, text: impl Display) -> Result<()> {
        match writeln!(io::stdout(), "{text}") {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            written => written.context("cannot write to standard output"),
        }
    }

    pub fn placed(&self, placed: &Placed) -> Result<()> {
        self.done(placed, describe(placed))
    }

    pub fn probed(&self, probe: &Probe) -> Result<()> {
        let text = match (&probe.revision, &probe.redirect) {
            (Some(revision), None) => revision.clone(),
            (Some(revision), Some(redirect)) => format!("{revision} -> {redirect}"),
            (None, Some(redirect)) => format!("-> {redirect}"),
            (None, None) => "unknown".into(),
        };
        self.answer(probe, text)
    }

    pub fn fail(&self, error: &anyhow::Error) -> Exit {
        match error.downcast_ref() {
            Some(error) => self.error(None, error),
            None => {
                self.progress.line(format_args!("error: {error:#}"));
                Exit::Failed
            }
        }
    }

    pub fn error(&self, subject: Option<&dyn Display>, error: &cas::Error) -> Exit {
        let subject = subject.map(|subject| format!("{subject}: ")).unwrap_or_default();
        let help = error.help().map(|help| format!("\nhelp: {help}")).unwrap_or_default();
        self.progress.line(format_args!("error: {subject}{error}{help}"));
        error.kind().into()
    }

    /// The last word on a command that partly failed. `--quiet` does not hide it.
    pub fn summary(&self, text: impl Display) {
        self.progress.line(format_args!("error: {text}"));
    }
}

pub fn describe(placed: &Placed) -> String {
    let how = if placed.cache == Cache::Hit { "cached" } else { "fetched" };
    let at = placed.revision.as_ref().map(|revision| format!(" at {}", abbreviate(revision)));
    let (dest, files, bytes) =
        (placed.dest.display(), count(placed.files, "file"), ByteSize(placed.bytes));
    format!("{dest}: {files}, {bytes}{} ({how})", at.unwrap_or_default())
}

pub fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Shortens a commit id as git would, alone or in `TAG@COMMIT`.
pub fn abbreviate(revision: &str) -> &str {
    let id = revision.rsplit('@').next().unwrap_or(revision);
    let is_commit = id.len() >= 40 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    if is_commit { &revision[..revision.len() - id.len() + 12] } else { revision }
}
