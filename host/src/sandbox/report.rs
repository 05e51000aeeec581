//! The `report` import.

use std::time::{Duration, Instant};

use super::bindings::{guest_text, report};
use super::instance::State;
use crate::error::ErrorKind;
use crate::event::{Event, Events};

const MOST_WARNINGS: u32 = 100;
const PROGRESS_EVERY: Duration = Duration::from_millis(50);

/// Passes a getter's words on as events. The default drops them.
#[derive(Default)]
pub(crate) struct Reporter {
    events: Events,
    source: String,
    /// The fetch that progress belongs to.
    id: Option<u64>,
    warnings: u32,
    last_progress: Option<Instant>,
}

impl Reporter {
    pub(crate) fn new(events: &Events, source: String, id: Option<u64>) -> Self {
        Self { events: events.clone(), source, id, ..Self::default() }
    }
}

impl report::Host for State {
    fn progress(&mut self, phase: String, done: u64, total: Option<u64>) -> wasmtime::Result<()> {
        let reporter = &mut self.reporter;
        let is_due = reporter.last_progress.is_none_or(|last| last.elapsed() >= PROGRESS_EVERY);
        if let (Some(id), true) = (reporter.id, is_due) {
            reporter.last_progress = Some(Instant::now());
            reporter.events.send(Event::Progress { id, phase: guest_text(&phase), done, total });
        }
        Ok(())
    }

    fn warn(&mut self, message: String) -> wasmtime::Result<()> {
        let reporter = &mut self.reporter;
        reporter.warnings += 1;
        if reporter.warnings > MOST_WARNINGS {
            let flood = ErrorKind::Refused.error(format!(
                "the getter flooded its log with more than {MOST_WARNINGS} warnings"
            ));
            return Err(self.verdict.fail(flood).into());
        }
        reporter.events.warn(format_args!("{}: {}", reporter.source, guest_text(&message)));
        Ok(())
    }
}
